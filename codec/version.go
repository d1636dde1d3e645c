package codec

import (
	"reflect"
	"strconv"
	"strings"
	"sync"
)

// Version is the newest format version that this binary knows. A release raises it by one at most.
const Version = 2

// Since is the format version that brought a stored field.
func Since(field reflect.StructField) int {
	tag, ok := field.Tag.Lookup("since")
	if !ok {
		return 1
	}
	return must(strconv.Atoi(tag))
}

// Needs is the oldest format version that can hold value: the newest among the fields that it sets,
// at any depth.
func Needs[T any](value T) int {
	v := reflect.ValueOf(value)
	if measure := gaugeFor(v.Type()); measure != nil {
		return measure(v)
	}
	return 1
}

// A gauge gives the version that a value of one type needs. It is nil for a type with no newer field
// at any depth, so that those parts of a value cost nothing.
type gauge func(reflect.Value) int

var gauges sync.Map // By reflect.Type.

func gaugeFor(t reflect.Type) gauge {
	known, ok := gauges.Load(t)
	if !ok {
		known, _ = gauges.LoadOrStore(t, newGauge(t))
	}
	return known.(gauge)
}

func newGauge(t reflect.Type) gauge {
	switch t.Kind() {
	case reflect.Struct:
		return structGauge(t)
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		if item := gaugeFor(t.Elem()); item != nil {
			return func(v reflect.Value) int { return newestItem(v, item) }
		}
	}
	return nil
}

func newestItem(v reflect.Value, item gauge) int {
	version := 1
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			version = item(v.Elem())
		}
	case reflect.Map:
		for entries := v.MapRange(); entries.Next(); {
			version = max(version, item(entries.Value()))
		}
	default:
		for i := 0; i < v.Len() && version < Version; i++ {
			version = max(version, item(v.Index(i)))
		}
	}
	return version
}

func structGauge(t reflect.Type) gauge {
	type watched struct {
		index, since int
		omitEmpty    bool
		inner        gauge
	}
	var fields []watched
	for field := range t.Fields() {
		tag := field.Tag.Get("cbor")
		if !field.IsExported() || tag == "-" {
			continue
		}
		w := watched{field.Index[0], Since(field), strings.Contains(tag, "omitempty"), gaugeFor(field.Type)}
		if w.since > 1 || w.inner != nil {
			fields = append(fields, w)
		}
	}
	if fields == nil {
		return nil
	}
	return func(v reflect.Value) int {
		version := 1
		for _, w := range fields {
			field := v.Field(w.index)
			if w.since > version && !field.IsZero() && (!w.omitEmpty || field.Len() > 0) {
				version = w.since
			}
			if w.inner != nil {
				version = max(version, w.inner(field))
			}
		}
		return version
	}
}
