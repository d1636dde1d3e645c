package fsm

import "carillon/codec"

// These types are stored as arrays, since there are many of them and their fields are mostly set.
var (
	firingTuple  = codec.NewTuple[Firing]()
	resumeTuple  = codec.NewTuple[Resume]()
	addressTuple = codec.NewTuple[Address]()
	queueTuple   = codec.NewTuple[QueueID]()
	shelfTuple   = codec.NewTuple[shelfID]()
)

// MarshalCBOR implements cbor.Marshaler.
func (f *Firing) MarshalCBOR() ([]byte, error) { return firingTuple.Encode(f) }

// UnmarshalCBOR implements cbor.Unmarshaler.
func (f *Firing) UnmarshalCBOR(data []byte) error { return firingTuple.Decode(data, f) }

// MarshalCBOR implements cbor.Marshaler.
func (r *Resume) MarshalCBOR() ([]byte, error) { return resumeTuple.Encode(r) }

// UnmarshalCBOR implements cbor.Unmarshaler.
func (r *Resume) UnmarshalCBOR(data []byte) error { return resumeTuple.Decode(data, r) }

// MarshalCBOR implements cbor.Marshaler.
func (a *Address) MarshalCBOR() ([]byte, error) { return addressTuple.Encode(a) }

// UnmarshalCBOR implements cbor.Unmarshaler.
func (a *Address) UnmarshalCBOR(data []byte) error { return addressTuple.Decode(data, a) }

// MarshalCBOR implements cbor.Marshaler.
func (q *QueueID) MarshalCBOR() ([]byte, error) { return queueTuple.Encode(q) }

// UnmarshalCBOR implements cbor.Unmarshaler.
func (q *QueueID) UnmarshalCBOR(data []byte) error { return queueTuple.Decode(data, q) }

// MarshalCBOR implements cbor.Marshaler.
func (s *shelfID) MarshalCBOR() ([]byte, error) { return shelfTuple.Encode(s) }

// UnmarshalCBOR implements cbor.Unmarshaler.
func (s *shelfID) UnmarshalCBOR(data []byte) error { return shelfTuple.Decode(data, s) }
