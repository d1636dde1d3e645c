package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

// Packer stores a struct as its difference from a base value. It is for what there are millions of: beside CBOR
// it takes a fraction of the room and of the time, and unpacking copies no text.
//
// A struct is its differing fields in the order of their declaration, and then a zero. A field is its number,
// which is the one in its cbor tag or else its position from 1, and then its value:
//
//	bool       nothing, since it can differ in only one way
//	integer    a varint
//	string     its length, and its bytes
//	slice      its length, and each item as its difference from zero
//	pointer    what it points to, as its difference from zero
//
// So the base is part of the stored format. A field that is added must be zero in it.
type Packer[T any] struct {
	base T
	form form
}

// form is how the values of one type are packed over one base.
type form struct {
	kind reflect.Kind
	// The base, if it is of such a kind.
	on     bool
	number uint64
	text   string

	fields   []packedField
	byNumber []*packedField
	item     *form
}

type packedField struct {
	number uint64
	index  int
	form
}

// NewPacker prepares the packing of T. It panics on a type that it cannot pack, which is a programming error.
func NewPacker[T any](base T) *Packer[T] { return &Packer[T]{base, formOf(reflect.ValueOf(base))} }

func formOf(base reflect.Value) form {
	f := form{kind: base.Kind()}
	switch {
	case f.kind == reflect.Bool:
		f.on = base.Bool()
	case base.CanInt():
		f.kind, f.number = reflect.Int, uint64(base.Int())
	case base.CanUint():
		f.kind, f.number = reflect.Uint, base.Uint()
	case f.kind == reflect.String:
		f.text = base.String()
	case (f.kind == reflect.Slice || f.kind == reflect.Pointer) && base.IsNil():
		f.item = new(formOf(reflect.Zero(base.Type().Elem())))
	case f.kind == reflect.Struct:
		f.addFields(base)
	default:
		panic(fmt.Sprintf("codec: cannot pack over this %s", base.Type()))
	}
	return f
}

func (f *form) addFields(base reflect.Value) {
	for field, value := range base.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("cbor"), ",")
		if !field.IsExported() || key == "-" {
			continue
		}
		number := uint64(len(f.fields) + 1)
		if key != "" {
			number = must(strconv.ParseUint(key, 10, 16))
		}
		f.fields = append(f.fields, packedField{number, field.Index[0], formOf(value)})
	}
	for i, field := range f.fields {
		for uint64(len(f.byNumber)) <= field.number {
			f.byNumber = append(f.byNumber, nil)
		}
		f.byNumber[field.number] = &f.fields[i]
	}
}

// Append adds the packed value to dst. Equal values give equal bytes.
func (p *Packer[T]) Append(dst []byte, value *T) []byte {
	return p.form.append(dst, reflect.ValueOf(value).Elem())
}

func (f *form) append(dst []byte, v reflect.Value) []byte {
	switch f.kind {
	case reflect.Bool: // It is an item, since a field of this kind has no value.
		if v.Bool() {
			return append(dst, 1)
		}
		return append(dst, 0)
	case reflect.Int:
		return binary.AppendVarint(dst, v.Int())
	case reflect.Uint:
		return binary.AppendUvarint(dst, v.Uint())
	case reflect.String:
		return append(binary.AppendUvarint(dst, uint64(v.Len())), v.String()...)
	case reflect.Pointer:
		return f.item.append(dst, v.Elem())
	case reflect.Slice:
		dst = binary.AppendUvarint(dst, uint64(v.Len()))
		for i := range v.Len() {
			dst = f.item.append(dst, v.Index(i))
		}
		return dst
	}
	return f.appendStruct(dst, v)
}

func (f *form) appendStruct(dst []byte, v reflect.Value) []byte {
	for i := range f.fields {
		field := &f.fields[i]
		value := v.Field(field.index)
		if field.isBase(value) {
			continue
		}
		before := len(dst)
		if dst = binary.AppendUvarint(dst, field.number); field.kind == reflect.Bool {
			continue
		}
		named := len(dst)
		if dst = field.append(dst, value); field.kind == reflect.Struct && len(dst) == named+1 {
			dst = dst[:before] // None of its own fields differs.
		}
	}
	return append(dst, 0)
}

// isBase is false for any struct, whose fields are compared as they are packed.
func (f *form) isBase(v reflect.Value) bool {
	switch f.kind {
	case reflect.Bool:
		return v.Bool() == f.on
	case reflect.Int:
		return uint64(v.Int()) == f.number
	case reflect.Uint:
		return v.Uint() == f.number
	case reflect.String:
		return v.String() == f.text
	}
	return f.kind != reflect.Struct && v.IsNil()
}

var errDamaged = errors.New("a packed value is damaged, or has a field that needs a newer carillon")

// Unpack fills into from the start of packed, and returns what follows. The strings in the value are parts of
// packed, and so keep all of it in memory. An unknown field is an error, as it is for [Decode].
func (p *Packer[T]) Unpack(packed string, into *T) (rest string, err error) {
	return p.unpack(unpacker{rest: packed}, into)
}

// UnpackCopy is Unpack for a value whose strings may outlive the rest of packed.
func (p *Packer[T]) UnpackCopy(packed string, into *T) (rest string, err error) {
	return p.unpack(unpacker{rest: packed, copies: true}, into)
}

func (p *Packer[T]) unpack(u unpacker, into *T) (rest string, err error) {
	*into = p.base
	if u.value(&p.form, reflect.ValueOf(into).Elem()); u.damaged {
		return "", errDamaged
	}
	return u.rest, nil
}

// unpacker reads packed values. Once it has met damage, it reads only zeros.
type unpacker struct {
	rest    string
	copies  bool
	damaged bool
}

func (u *unpacker) failIf(damaged bool) {
	if damaged {
		u.rest, u.damaged = "", true
	}
}

func (u *unpacker) uvarint() uint64 {
	n, size := binary.Uvarint([]byte(u.rest[:min(len(u.rest), binary.MaxVarintLen64)]))
	u.rest = u.rest[max(size, 0):]
	u.failIf(size <= 0)
	return n
}

// length reads the number of things that follow, each of which takes a byte at least.
func (u *unpacker) length() int {
	n := u.uvarint()
	u.failIf(n > uint64(len(u.rest)))
	return int(min(n, uint64(len(u.rest))))
}

func (u *unpacker) value(f *form, v reflect.Value) {
	switch f.kind {
	case reflect.Bool:
		v.SetBool(u.uvarint() != 0)
	case reflect.Int:
		zigzag := u.uvarint()
		n := int64(zigzag>>1) ^ -int64(zigzag&1)
		u.failIf(v.OverflowInt(n))
		v.SetInt(n)
	case reflect.Uint:
		n := u.uvarint()
		u.failIf(v.OverflowUint(n))
		v.SetUint(n)
	case reflect.String:
		n := u.length()
		if u.copies {
			v.SetString(strings.Clone(u.rest[:n]))
		} else {
			v.SetString(u.rest[:n])
		}
		u.rest = u.rest[n:]
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		u.value(f.item, v.Elem())
	case reflect.Slice:
		n := u.length()
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		for i := range n {
			u.value(f.item, v.Index(i))
		}
	default:
		u.fields(f, v)
	}
}

func (u *unpacker) fields(f *form, v reflect.Value) {
	for number := u.uvarint(); number != 0; number = u.uvarint() {
		if u.failIf(number >= uint64(len(f.byNumber)) || f.byNumber[number] == nil); u.damaged {
			return
		}
		if field := f.byNumber[number]; field.kind == reflect.Bool {
			v.Field(field.index).SetBool(!field.on)
		} else {
			u.value(&field.form, v.Field(field.index))
		}
	}
}
