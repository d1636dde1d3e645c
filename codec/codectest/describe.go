package codectest

import (
	"cmp"
	"encoding"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/fxamacker/cbor/v2"

	"carillon/codec"
)

// schema lists the fields of each struct, by its name. The roots are the fields of a made-up one.
type schema map[string][]field

const rootsName = "roots"

type field struct {
	// key is the field's number, or for an array its position in brackets.
	key, name string
	// shape is its encoded form, with the names of structs in braces, such as []{fsm.Put}.
	shape string
	since int
	// always is set if it is written even when zero.
	always bool
}

func describe(roots []Root) schema {
	s := schema{}
	for _, root := range roots {
		shape := s.shapeOf(root.Type)
		s[rootsName] = append(s[rootsName], field{key: root.Key, name: "-", shape: shape, since: root.Since})
	}
	return s
}

// shapeOf also adds the structs that t holds to the schema.
func (s schema) shapeOf(t reflect.Type) string {
	switch pointer := reflect.PointerTo(t); {
	case t == reflect.TypeFor[codec.Raw]():
		return "raw"
	case pointer.Implements(reflect.TypeFor[encoding.BinaryMarshaler]()),
		pointer.Implements(reflect.TypeFor[cbor.Marshaler]()) && t.Kind() != reflect.Struct:
		return "(" + t.String() + ")"
	}
	switch t.Kind() {
	case reflect.Pointer:
		return "*" + s.shapeOf(t.Elem())
	case reflect.Slice:
		return "[]" + s.shapeOf(t.Elem())
	case reflect.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), s.shapeOf(t.Elem()))
	case reflect.Map:
		return fmt.Sprintf("map[%s]%s", s.shapeOf(t.Key()), s.shapeOf(t.Elem()))
	case reflect.Struct:
		name := strings.ReplaceAll(t.String(), "struct {}", "empty")
		if _, seen := s[name]; !seen {
			s[name] = nil
			s[name] = s.fieldsOf(t)
		}
		return "{" + name + "}"
	}
	return t.Kind().String()
}

func (s schema) fieldsOf(t reflect.Type) (fields []field) {
	marker, _ := t.FieldByName("_")
	fixedArray := strings.Contains(marker.Tag.Get("cbor"), "toarray")
	tuple := reflect.PointerTo(t).Implements(reflect.TypeFor[cbor.Marshaler]())
	for f := range t.Fields() {
		tag := f.Tag.Get("cbor")
		switch {
		case f.Anonymous && tag == "" && f.Type.Kind() == reflect.Struct: // The library lifts its fields into t.
			fields = append(fields, s.fieldsOf(f.Type)...)
		case f.IsExported() && tag != "-":
			key, _, _ := strings.Cut(tag, ",")
			always := !strings.Contains(tag, "omit")
			if fixedArray || tuple {
				key, always = fmt.Sprintf("[%d]", len(fields)), fixedArray || codec.Since(f) == 1
			}
			fields = append(fields, field{cmp.Or(key, f.Name), f.Name, s.shapeOf(f.Type), codec.Since(f), always})
		}
	}
	return fields
}

func (s schema) String() string {
	var out strings.Builder
	for _, name := range slices.Sorted(maps.Keys(s)) {
		fmt.Fprintln(&out, name)
		for _, f := range s[name] {
			fmt.Fprintf(&out, "\t%s %s %s", f.key, f.name, f.shape)
			if f.since > 1 {
				fmt.Fprintf(&out, " since %d", f.since)
			}
			if f.always {
				fmt.Fprint(&out, " always")
			}
			fmt.Fprintln(&out)
		}
	}
	return out.String()
}

var fieldLine = regexp.MustCompile(`^\t(\S+) (\S+) (\S+)(?: since (\d+))?( always)?$`)

// parse reads what String wrote.
func parse(text string) schema {
	s, name := schema{}, ""
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		parts := fieldLine.FindStringSubmatch(line)
		if parts == nil {
			name = line
			continue
		}
		since, _ := strconv.Atoi(parts[4]) // It is digits or empty.
		s[name] = append(s[name], field{parts[1], parts[2], parts[3], max(since, 1), parts[5] != ""})
	}
	return s
}
