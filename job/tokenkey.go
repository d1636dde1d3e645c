package job

import "slices"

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
}

// TokenLife is how long a signed token is good for.
const TokenLife Seconds = 5 * 60

// Published reports whether tokens that the key has signed may still be good. It allows as long again for
// requests that were ready when it was retired, and for targets' clocks.
func (k *TokenKey) Published(now int64) bool {
	return k.Retired == 0 || now <= k.Retired+2*int64(TokenLife)
}

// PlacesToken reports whether the job says where its signed token goes, which is otherwise the Authorization header.
func (j *Job) PlacesToken() bool {
	return namesToken(j.URL) || j.SendsBody() && namesToken(j.Body) ||
		slices.ContainsFunc(j.Headers, func(h Header) bool { return namesToken(h.Value) })
}

func namesToken(text string) bool {
	for v := range variablesIn(text) {
		if v.text == varToken {
			return true
		}
	}
	return false
}
