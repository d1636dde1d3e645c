package fsm

import (
	"slices"

	"carillon/job"
)

// MaxLogins bounds the console sessions of one key. A further one ends the oldest.
const MaxLogins = 50

// Login is what is stored of a console session. Only the browser has the token, so whoever reads the
// state or a backup can neither use a session nor make one.
type Login struct {
	Hash    [32]byte `cbor:"1,keyasint,omitzero"` // SHA-256 of the token, which is random and long.
	Expires int64    `cbor:"2,keyasint,omitzero"` // Unix seconds.
}

// Logins are one key's sessions, oldest first. Its methods leave it unchanged.
type Logins []Login

// With adds a session, and drops those that have expired or are too many.
func (l Logins) With(added Login, now int64) Logins {
	kept := append(without(l, func(old Login) bool { return old.Expires < now }), added)
	return kept[max(0, len(kept)-MaxLogins):]
}

// Without drops a session.
func (l Logins) Without(hash [32]byte) Logins {
	return without(l, func(old Login) bool { return old.Hash == hash })
}

// Has reports whether a session is there and has not expired.
func (l Logins) Has(hash [32]byte, now int64) bool {
	return slices.ContainsFunc(l, func(old Login) bool { return old.Hash == hash && old.Expires >= now })
}

// LoginsOf lists a key's sessions.
func (s *State) LoginsOf(key job.KeyID) Logins { return s.t.Logins[key] }

// SignIn starts a console session. It is a node's own command, since a read-only key may sign in too.
type SignIn struct {
	Key   job.KeyID `cbor:"1,keyasint,omitzero"`
	Login Login     `cbor:"2,keyasint,omitzero"`
}

func (SignIn) kind() Kind { return kindSignIn }

func (op SignIn) apply(st *step) Reply {
	key, ok := st.Key(op.Key)
	if !ok {
		return Reply{Err: ErrBadKey}
	}
	st.auditSession(key, job.VerbSignIn, "")
	st.t.Logins[op.Key] = st.LoginsOf(op.Key).With(op.Login, st.second())
	return Reply{}
}

// SignOut ends a console session, if it has not ended yet.
type SignOut struct {
	Key  job.KeyID `cbor:"1,keyasint,omitzero"`
	Hash [32]byte  `cbor:"2,keyasint,omitzero"`
}

func (SignOut) kind() Kind { return kindSignOut }

func (op SignOut) apply(st *step) Reply {
	if st.LoginsOf(op.Key).Has(op.Hash, 0) {
		st.auditSession(st.t.Keys[op.Key], job.VerbSignOut, "")
	}
	if key, _ := st.Key(op.Key); key.Session && key.Hash == op.Hash {
		st.endSession(key.ID)
	}
	setList(st.t.Logins, op.Key, st.LoginsOf(op.Key).Without(op.Hash))
	return Reply{}
}
