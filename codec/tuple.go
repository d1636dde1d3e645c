package codec

import (
	"fmt"
	"reflect"
)

// Tuple stores a struct as a bare array of its fields, which is smaller than numbering them. Unlike the
// library's own arrays it can grow: newer fields go at the end with a since tag, and are left off
// while they are zero. T's MarshalCBOR and UnmarshalCBOR call the two methods.
type Tuple[T any] struct {
	// least is the number of fields that version 1 has.
	least int
	// prefixes[n] is a struct type with just the first n fields of T. It is laid out in memory as T
	// begins, so the library can read and write a T through it.
	prefixes []reflect.Type
}

// NewTuple prepares the encoding of T, all of whose fields must be exported.
func NewTuple[T any]() *Tuple[T] {
	t := new(Tuple[T])
	fields := []reflect.StructField{{Name: "_", PkgPath: "codec", Type: reflect.TypeFor[struct{}](), Tag: `cbor:",toarray"`}}
	t.prefixes = append(t.prefixes, reflect.StructOf(fields))
	for field := range reflect.TypeFor[T]().Fields() {
		fields = append(fields, reflect.StructField{Name: field.Name, Type: field.Type})
		t.prefixes = append(t.prefixes, reflect.StructOf(fields))
		if Since(field) == 1 {
			t.least = len(fields) - 1
		}
	}
	return t
}

// Encode writes the fields of version 1, and the newer ones up to the last that is set.
func (t *Tuple[T]) Encode(value *T) ([]byte, error) {
	v, n := reflect.ValueOf(value), len(t.prefixes)-1
	for n > t.least && v.Elem().Field(n-1).IsZero() {
		n--
	}
	return encoding.Marshal(reflect.NewAt(t.prefixes[n], v.UnsafePointer()).Interface())
}

// Decode reads an array from this version or an older one. A longer one is an error, as an unknown field is.
func (t *Tuple[T]) Decode(data []byte, into *T) error {
	// The first byte of an array with fewer than 24 items is this plus their number.
	const emptyArray = 0x80
	n := int(data[0]) - emptyArray
	if n < t.least || n >= len(t.prefixes) {
		return fmt.Errorf("a %T is not an array of %d to %d items", *into, t.least, len(t.prefixes)-1)
	}
	*into = *new(T)
	return strict.Unmarshal(data, reflect.NewAt(t.prefixes[n], reflect.ValueOf(into).UnsafePointer()).Interface())
}
