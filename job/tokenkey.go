package job

// TokenKey is a P-256 key with which the cluster signs its jobs' tokens. A TokenKey reached through a pointer
// is shared and must not be changed.
type TokenKey struct {
	ID      string `cbor:"1,keyasint,omitzero" since:"2"`
	Public  []byte `cbor:"2,keyasint,omitzero" since:"2"` // An uncompressed point.
	Private []byte `cbor:"3,keyasint,omitzero" since:"2"` // The scalar. It is dropped when the key is retired.
	// FirstID is the id of the cluster's first key. It names the cluster through rotations and restores.
	FirstID  string   `cbor:"4,keyasint,omitzero" since:"2"`
	Retired  int64    `cbor:"5,keyasint,omitzero" since:"2"` // When another took its place, in Unix seconds.
	Revision Revision `cbor:"6,keyasint,omitzero" since:"2"`
	// Callbacks is the secret behind callback URLs. It stays the same through rotations, since a run may wait for days.
	Callbacks [32]byte `cbor:"7,keyasint,omitzero" since:"2"`
}

// TokenLife is how long a signed token is good for.
const TokenLife Seconds = 5 * 60

// Published reports whether tokens that the key has signed may still be good. It allows as long again for
// requests that were ready when it was retired, and for targets' clocks.
func (k *TokenKey) Published(now int64) bool {
	return k.Retired == 0 || now <= k.Retired+2*int64(TokenLife)
}

// NeedsTokenKey reports whether the job's requests cannot be made without the cluster's key.
func (j *Job) NeedsTokenKey() bool { return j.TokenAudience != "" || j.AwaitResult > 0 }

// PlacesToken reports whether the job says where its signed token goes, which is otherwise the Authorization header.
func (j *Job) PlacesToken() bool { return j.sends(varToken) }
