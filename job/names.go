package job

import (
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

// Format spells the list for people.
func (n *Names) Format(j *Job) string { return strings.Join(*n.In(j), ", ") }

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
