package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"

	"carillon/job"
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
	patch, _ := json.Marshal(changedMembers(reflect.ValueOf(before).Elem(), reflect.ValueOf(after).Elem()))
	return patch // This package's types always encode.
}

func changedMembers(before, after reflect.Value) map[string]any {
	changed := map[string]any{}
	eachChange(before, after, nil, nil, func(path []string, index []int) {
		object := changed
		for _, name := range path[:len(path)-1] {
			if object[name] == nil {
				object[name] = map[string]any{}
			}
			object = object[name].(map[string]any)
		}
		object[path[len(path)-1]] = after.FieldByIndex(index).Interface()
	})
	return changed
}

// eachChange gives the JSON path and the field index of each member in which two structs differ.
func eachChange(before, after reflect.Value, path []string, index []int, found func(path []string, index []int)) {
	for i := range before.NumField() {
		a, b := before.Field(i), after.Field(i)
		if a.Comparable() && a.Equal(b) || reflect.DeepEqual(a.Interface(), b.Interface()) {
			continue
		}
		path, index := slices.Clip(path), append(slices.Clip(index), i)
		if name, _, _ := strings.Cut(before.Type().Field(i).Tag.Get("json"), ","); name != "" {
			path = append(path, name)
		}
		if a.Kind() == reflect.Struct {
			eachChange(a, b, path, index, found)
		} else {
			found(path, index)
		}
	}
}

// Decode is json.Unmarshal with an error that names the member at fault.
func Decode[T any](data []byte, value *T) error {
	err := json.Unmarshal(data, value)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return job.Invalid("body", "is not JSON: %v, at byte %d", syntax, syntax.Offset)
	}
	wrong, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return err
	}
	// The path also names embedded structs, which unlike members begin with a capital.
	path := slices.DeleteFunc(strings.Split(wrong.Field, "."), func(name string) bool { return name < "a" })
	if len(path) == 0 {
		path = []string{"body"}
	}
	if number, isNumber := strings.CutPrefix(wrong.Value, "number "); isNumber {
		return job.Invalid(strings.Join(path, "."), "%.30s is out of range, or not a whole number", number)
	}
	return job.Invalid(strings.Join(path, "."), "needs %s", kindOf(wrong.Type))
}

func kindOf(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Bool:
		return "true or false"
	case reflect.String:
		return "a string"
	case reflect.Slice:
		return "an array"
	case reflect.Struct, reflect.Map:
		return "an object"
	}
	return "a number"
}
