package api

import (
	"bytes"
	"encoding/json"
	"iter"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// Patch is some of the members of a T, as JSON. It is empty if it was not sent.
type Patch[T any] []byte

// MarshalJSON implements json.Marshaler.
func (p Patch[T]) MarshalJSON() ([]byte, error) { return json.RawMessage(p).MarshalJSON() }

// UnmarshalJSON implements json.Unmarshaler.
func (p *Patch[T]) UnmarshalJSON(data []byte) error {
	switch {
	case isNull(data):
	case data[0] != '{':
		return &json.UnmarshalTypeError{Type: reflect.TypeFor[T]()}
	default:
		*p = bytes.Clone(data)
	}
	return nil
}

func isNull(data []byte) bool { return string(data) == "null" }

// Onto overwrites the members that were sent, at any depth. Null counts as not sent.
func (p Patch[T]) Onto(value *T) error {
	if len(p) == 0 {
		return nil
	}
	return Decode(p, value)
}

// PatchOf is the patch that turns before into after.
func PatchOf[T any](before, after *T) Patch[T] {
	return patchOf(membersOf(before), membersOf(after))
}

func patchOf(before, after reflect.Value) []byte {
	return encodeMembers(after, changes(before, after))
}

// PatchOfMembers is the patch with the named members of value, such as "oauth2.scopes". The name of an object
// stands for all its members.
func PatchOfMembers[T any](value *T, names ...string) Patch[T] {
	whole := membersOf(value)
	named := slices.DeleteFunc(slices.Clone(leavesOf(whole.Type())), func(m leaf) bool {
		path := strings.Join(m.path, ".") + "."
		return !slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(path, name+".") })
	})
	return encodeMembers(whole, slices.Values(named))
}

// membersOf is a struct with a field for each member of value.
func membersOf[T any](value *T) reflect.Value {
	if d, ok := any(value).(*JobDetails); ok {
		return newWireValue().show(d).whole
	}
	return reflect.ValueOf(value).Elem()
}

func encodeMembers(whole reflect.Value, members iter.Seq[leaf]) []byte {
	top := map[string]any{}
	for m := range members {
		object := top
		for _, name := range m.path[:len(m.path)-1] {
			if object[name] == nil {
				object[name] = map[string]any{}
			}
			object = object[name].(map[string]any)
		}
		object[m.path[len(m.path)-1]] = whole.FieldByIndex(m.index).Interface()
	}
	patch, _ := json.Marshal(top)
	return patch // This package's types always encode.
}

// leaf is a member that is not an object: its path in JSON, and the index of its field.
type leaf struct {
	path  []string
	index []int
}

var leavesByType sync.Map // An apply compares thousands of structs of one type.

func leavesOf(t reflect.Type) []leaf {
	known, ok := leavesByType.Load(t)
	if !ok {
		known, _ = leavesByType.LoadOrStore(t, leavesBelow(t, leaf{}))
	}
	return known.([]leaf)
}

func leavesBelow(t reflect.Type, above leaf) (leaves []leaf) {
	for field := range t.Fields() {
		m := leaf{above.path, slices.Concat(above.index, field.Index)}
		if name := memberName(field); name != "" {
			m.path = append(slices.Clip(m.path), name)
		}
		if field.Type.Kind() == reflect.Struct {
			leaves = append(leaves, leavesBelow(field.Type, m)...)
		} else {
			leaves = append(leaves, m)
		}
	}
	return leaves
}

// changes gives each member in which two structs of one type differ.
func changes(before, after reflect.Value) iter.Seq[leaf] {
	return func(yield func(leaf) bool) {
		for _, m := range leavesOf(before.Type()) {
			if !same(before.FieldByIndex(m.index), after.FieldByIndex(m.index)) && !yield(m) {
				return
			}
		}
	}
}

func same(a, b reflect.Value) bool {
	switch a.Kind() {
	case reflect.Slice, reflect.Map:
		return a.Len() == 0 && b.Len() == 0 || reflect.DeepEqual(a.Interface(), b.Interface())
	case reflect.Pointer:
		return a.Equal(b) || reflect.DeepEqual(a.Interface(), b.Interface())
	}
	return a.Equal(b)
}
