package api

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"carillon/job"
)

// CheckMembers refuses a member, at any depth, that a T does not have. It leaves all other faults to
// decoding, and the patches in a list to their own call.
func CheckMembers[T any](data []byte) error { return checkMembers(data, reflect.TypeFor[T](), "") }

// partial is any Patch.
type partial interface{ whole() reflect.Type }

func (Patch[T]) whole() reflect.Type { return reflect.TypeFor[T]() }

func checkMembers(data []byte, t reflect.Type, above string) error {
	if t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct {
		var items []json.RawMessage
		_ = json.Unmarshal(data, &items) // Anything but a list has no items.
		for _, item := range items {
			if err := checkMembers(item, t.Elem(), above); err != nil {
				return err
			}
		}
	}
	known := objectOf(t)
	var sent map[string]json.RawMessage
	if isObject := known != nil && json.Unmarshal(data, &sent) == nil; !isObject {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(sent)) {
		inner, ok := known[strings.ToLower(name)] // encoding/json ignores case.
		if !ok {
			return job.Invalid(above+job.Clip(name, job.MaxName), "there is no such member; /openapi.json lists them")
		}
		path := above + name + "."
		if inner.Implements(reflect.TypeFor[partial]()) {
			path = "" // As in all other errors, its members are named from there.
		}
		if err := checkMembers(sent[name], inner, path); err != nil {
			return err
		}
	}
	return nil
}

// object is the types of an object's members, by their names in lower case.
type object map[string]reflect.Type

var objectsByType sync.Map // An apply checks thousands of jobs.

// objectOf is nil for a type that is no object with fixed members.
func objectOf(t reflect.Type) object {
	if known, ok := objectsByType.Load(t); ok {
		return known.(object)
	}
	var members object
	switch patch, isPatch := reflect.TypeAssert[partial](reflect.Zero(t)); {
	case t.Kind() == reflect.Pointer:
		members = objectOf(t.Elem())
	case isPatch:
		members = objectOf(patch.whole())
	case t == reflect.TypeFor[JobDetails]():
		members = objectOf(wire.whole)
	case t.Kind() == reflect.Struct:
		members = object{}
		for _, field := range reflect.VisibleFields(t) {
			if name := memberName(field); name != "" && name != "-" {
				members[strings.ToLower(name)] = field.Type
			}
		}
	}
	objectsByType.Store(t, members)
	return members
}
