// Package codec is the one encoding of Raft commands, snapshots and peer messages: CBOR, with
// numbered fields. A field's number is part of the stored format, so it is never changed or reused.
// The package knows no Carillon type.
package codec

import (
	"io"
	"math"

	"github.com/fxamacker/cbor/v2"
)

// Raw is a value that is already encoded.
type Raw = cbor.RawMessage

// Strings go as byte strings, since a target's answer need not be UTF-8. Map keys are sorted so
// that equal states encode to equal bytes.
var (
	encoding = must(cbor.EncOptions{String: cbor.StringToByteString, Sort: cbor.SortBytewiseLexical}.EncMode())
	decoding = must(cbor.DecOptions{
		ByteStringToString:  cbor.ByteStringToStringAllowed,
		FieldNameByteString: cbor.FieldNameByteStringAllowed,
		MaxArrayElements:    math.MaxInt32,
		MaxMapPairs:         math.MaxInt32,
	}.DecMode())
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Encode encodes value. It panics on a type that CBOR cannot express, which is a programming error.
func Encode[T any](value T) []byte { return must(encoding.Marshal(value)) }

// Decode fills into from data. Fields that it does not know are skipped.
func Decode[T any](data []byte, into *T) error { return decoding.Unmarshal(data, into) }

// NewEncoder writes a sequence of values to w.
func NewEncoder(w io.Writer) *cbor.Encoder { return encoding.NewEncoder(w) }

// NewDecoder reads a sequence of values from r.
func NewDecoder(r io.Reader) *cbor.Decoder { return decoding.NewDecoder(r) }
