package fsm

import (
	"fmt"

	"carillon/codec"
)

// Every node reads each claim and each report, which together have two items for every run. So from format version 2
// on the body of such a command is packed, and is a CBOR byte string in place of a map.
const packedVersion = 2

var (
	claimPacker  = codec.NewPacker(Claim{})
	reportPacker = codec.NewPacker(Report{})
)

// packable is an Op that has a packed form.
type packable interface{ pack() []byte }

// Guesses at the sizes, which save growing the result.
const packedFiring, packedRun = 32, 160

func (op Claim) pack() []byte {
	return claimPacker.Append(make([]byte, 0, packedFiring*(1+len(op.Firings)+len(op.Resume))), &op)
}

func (op Report) pack() []byte {
	return reportPacker.Append(make([]byte, 0, packedRun*len(op.Runs)), &op)
}

// bodyOf encodes op for a cluster of the given version, and says which version that encoding needs.
func bodyOf(op Op, cluster int) (body codec.Raw, version int) {
	if p, ok := op.(packable); ok && cluster >= packedVersion {
		return codec.Encode(p.pack()), packedVersion
	}
	return codec.Encode(op), 1
}

// decodeEither makes the decoder of an Op that may be packed.
func decodeEither[T Op](packer *codec.Packer[T]) func([]byte) (Op, error) {
	return func(body []byte) (Op, error) {
		if !codec.IsBytes(body) {
			return decode[T](body)
		}
		var op T
		var packed string
		if err := codec.Decode(body, &packed); err != nil {
			return op, err
		}
		// The state may keep a run or a name for days, and must not keep the whole command with it.
		rest, err := packer.UnpackCopy(packed, &op)
		if rest != "" {
			err = fmt.Errorf("%d bytes follow it", len(rest))
		}
		return op, err
	}
}
