package job

import (
	"encoding/csv"
	"errors"
	"reflect"
	"slices"
	"strings"
)

// Names is a setting that lists other things by name.
type Names struct {
	// In is the field itself. The list is replaced, never changed in place.
	In   func(*Job) *[]string
	most int
	rule func(string) error
}

func names(f func(*Job) *[]string, most int, rule func(string) error) *Names {
	return &Names{In: f, most: most, rule: rule}
}

func (n *Names) addresses(j *Job) []reflect.Value { return []reflect.Value{reflect.ValueOf(n.In(j))} }

// Get implements Typed. The list is a copy, and is never nil.
func (n *Names) Get(j *Job) []string { return append([]string{}, *n.In(j)...) }

// Set implements Typed. It drops the blanks around each name.
func (n *Names) Set(j *Job, list []string) error {
	var tidy []string
	for _, name := range list {
		tidy = append(tidy, strings.TrimSpace(name))
	}
	*n.In(j) = tidy
	return nil
}

// Same implements Plain.
func (n *Names) Same(a, b *Job) bool { return slices.Equal(*n.In(a), *n.In(b)) }

// Copy implements Plain.
func (n *Names) Copy(to, from *Job) { *n.In(to) = *n.In(from) }

// Format implements Plain.
func (n *Names) Format(j *Job) string { return FormatNames(*n.In(j)) }

// FormatNames spells a list as ParseNames reads it.
func FormatNames(list []string) string {
	spelt := slices.Clone(list)
	for i, name := range list {
		if strings.ContainsAny(name, ",\"\r\n") {
			spelt[i] = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
		}
	}
	return strings.Join(spelt, ", ")
}

// ParseNames reads names with commas between them. One that holds a comma or a quote is quoted, as in CSV.
func ParseNames(text string) ([]string, error) {
	reader := csv.NewReader(strings.NewReader(strings.TrimSpace(text)))
	reader.TrimLeadingSpace, reader.FieldsPerRecord = true, -1
	lines, err := reader.ReadAll()
	if err != nil {
		return nil, errors.New("write names with commas between them, and double quotes around one that holds a comma")
	}
	return slices.Concat(lines...), nil
}

func (n *Names) size(j *Job) (size int) {
	for _, name := range *n.In(j) {
		size += fieldBytes + len(name)
	}
	return size
}

func (n *Names) check(j *Job, member string) error {
	list := *n.In(j)
	if len(list) > n.most {
		return Invalid(member, "has %d names; the limit is %d", len(list), n.most)
	}
	for i, name := range list {
		if err := n.rule(name); err != nil {
			return Invalid(member, "%.40q %s", name, AsError(err).Message)
		}
		if slices.Contains(list[:i], name) {
			return Invalid(member, "names %s twice", name)
		}
	}
	return nil
}

func checkJobName(name string) error {
	if name == "" {
		return Invalid("", "is empty")
	}
	return CheckText("", name, MaxName)
}
