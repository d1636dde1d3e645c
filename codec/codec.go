// Package codec is the one encoding of Raft commands, snapshots, history and peer messages: CBOR, with
// numbered fields. The package knows no Carillon type.
//
// A field's number is part of the stored format, so it is never changed or reused. A field that came
// after version 1 says so in a tag, and is left out while it is zero:
//
//	Grace Seconds `cbor:"30,keyasint,omitzero" since:"2"`
//
// So a value that sets no newer field has the same bytes as it had before, and [Needs] can tell which
// version a reader must know. Package codectest holds each stored type to these rules.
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
	strict   = decoding(cbor.ExtraDecErrorUnknownField)
	lenient  = decoding(cbor.ExtraDecErrorNone)
)

func decoding(refuse cbor.ExtraDecErrorCond) cbor.DecMode {
	return must(cbor.DecOptions{
		ByteStringToString:  cbor.ByteStringToStringAllowed,
		FieldNameByteString: cbor.FieldNameByteStringAllowed,
		MaxArrayElements:    math.MaxInt32,
		MaxMapPairs:         math.MaxInt32,
		ExtraReturnErrors:   refuse,
	}.DecMode())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Encode encodes value. It panics on a type that CBOR cannot express, which is a programming error.
func Encode[T any](value T) []byte { return must(encoding.Marshal(value)) }

// Decode fills into from data. A field that it does not know is an error, since a replica that
// skipped it would come to differ from the others unseen.
func Decode[T any](data []byte, into *T) error { return strict.Unmarshal(data, into) }

// DecodeKnown is Decode, but skips unknown fields. It is for messages that a newer peer may have
// added to, and never for what is stored.
func DecodeKnown[T any](data []byte, into *T) error { return lenient.Unmarshal(data, into) }

// IsBytes reports whether data is the encoding of a string or of bytes.
func IsBytes(data []byte) bool {
	const majorType = 2
	return len(data) > 0 && data[0]>>5 == majorType
}

// Encoder writes a sequence of values.
type Encoder = cbor.Encoder

// Decoder reads a sequence of values.
type Decoder = cbor.Decoder

// NewEncoder writes a sequence of values to w.
func NewEncoder(w io.Writer) *Encoder { return encoding.NewEncoder(w) }

// NewDecoder reads a sequence of values from r, as strictly as Decode.
func NewDecoder(r io.Reader) *Decoder { return strict.NewDecoder(r) }
