package jobsfile

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"carillon/job"
)

// KeyOf is the file's key for a member of the REST API, or else that member's own name.
func KeyOf(member string) string {
	if s := job.SettingOf(member); s != nil && s.Key != "" {
		return s.Key
	}
	if member == "renamedFrom" {
		return "renamed_from"
	}
	return cmp.Or(thingKeys[member], member)
}

// plainKey is a key that is read as its row in job.Settings says.
type plainKey struct {
	// field is a pointer, so that a key that is left out can be told from one that is zero.
	field reflect.StructField
	store func(given reflect.Value, j *job.Job) error
}

// plainKeys are all the keys that entry does not have.
var plainKeys = func() (keys []plainKey) {
	byHand := reflect.VisibleFields(reflect.TypeFor[entry]())
	for _, s := range job.Settings {
		if s.Key != "" && !slices.ContainsFunc(byHand, func(f reflect.StructField) bool { return f.Tag.Get("toml") == s.Key }) {
			keys = append(keys, plainKeyOf(s))
		}
	}
	return keys
}()

func plainKeyOf(s *job.Setting) plainKey {
	switch v := s.Value.(type) {
	case *job.Text:
		return typedKey(s, v.Set)
	case *job.Switch:
		return typedKey(s, v.Set)
	case *job.Number:
		return typedKey(s, v.Set)
	case *job.Span:
		return typedKey(s, func(j *job.Job, span Span) error { return v.Set(j, job.Seconds(span)) })
	case *job.Choice:
		return typedKey(s, func(j *job.Job, name string) error { return v.Set(j, strings.ToLower(strings.TrimSpace(name))) })
	case *job.Names:
		return typedKey(s, v.Set)
	}
	panic("jobsfile: " + s.Key + " is not plain, so it needs a field in entry")
}

func typedKey[T any](s *job.Setting, set func(*job.Job, T) error) plainKey {
	return plainKey{
		field: reflect.StructField{Name: strings.ToUpper(s.Key), Type: reflect.TypeFor[*T](), Tag: reflect.StructTag(fmt.Sprintf("toml:%q", s.Key))},
		store: func(given reflect.Value, j *job.Job) error {
			if err := set(j, *given.Interface().(*T)); err != nil {
				return job.Invalid(s.Key, "%v", err)
			}
			return nil
		},
	}
}

// tableType is what one [[job]] is decoded into: a field for each of plainKeys, and then an embedded entry.
// With a struct, unlike a map, the decoder itself refuses a wrong value and gives its line.
var tableType = func() reflect.Type {
	var fields []reflect.StructField
	for _, key := range plainKeys {
		fields = append(fields, key.field)
	}
	return reflect.StructOf(append(fields, reflect.StructField{Name: "Entry", Type: reflect.TypeFor[entry](), Anonymous: true}))
}()

// store stores one of the plain keys in j, if the table has it.
func (t table) store(j *job.Job, key string) error {
	if !t.has(key) {
		return nil
	}
	return plainKeys[jobKeys[key].Index[0]].store(t.key(key), j)
}

// storeAll stores the plain keys in j. It goes on after an error, so that j has its name.
func (t table) storeAll(j *job.Job) (err error) {
	for i, key := range plainKeys {
		if given := t.Field(i); !given.IsNil() {
			err = job.First(err, key.store(given, j))
		}
	}
	return err
}

// head is the part of a file whose type can be written down.
type head struct {
	Version int32   `toml:"version"`
	Set     *string `toml:"set"`
	things
}

var documentType = reflect.StructOf([]reflect.StructField{
	{Name: "Head", Type: reflect.TypeFor[head](), Anonymous: true},
	{Name: "Defaults", Type: tableType, Tag: `toml:"defaults"`},
	{Name: "Jobs", Type: reflect.SliceOf(tableType), Tag: `toml:"job"`},
})

// document is a file as the decoder fills it.
type document struct{ reflect.Value }

// newDocument has room for the given number of jobs. The decoder would copy them again and again as it made more.
func newDocument(jobs int) document {
	d := document{reflect.New(documentType).Elem()}
	d.Field(2).Grow(jobs)
	return d
}

func (d document) head() *head         { return d.Field(0).Addr().Interface().(*head) }
func (d document) defaults() table     { return table{d.Field(1)} }
func (d document) jobs() int           { return d.Field(2).Len() }
func (d document) job(index int) table { return table{d.Field(2).Index(index)} }
