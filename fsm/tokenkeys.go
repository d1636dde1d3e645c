package fsm

import "carillon/job"

// maxTokenKeys bounds the keys that are published at one time.
const maxTokenKeys = 20

// TokenKey is the key that signs jobs' tokens, or nil if the cluster has none yet.
func (s *State) TokenKey() *job.TokenKey {
	if len(s.t.TokenKeys) == 0 {
		return nil
	}
	return s.t.TokenKeys[0]
}

// PublishedTokenKeys lists the keys whose tokens may still be good at the second now, newest first.
func (s *State) PublishedTokenKeys(now int64) []*job.TokenKey {
	return without(s.t.TokenKeys, func(k *job.TokenKey) bool { return !k.Published(now) })
}

// PutTokenKey makes a key the one that signs, and retires the one that did.
type PutTokenKey struct {
	Key job.TokenKey `cbor:"1,keyasint,omitzero" since:"2"`
	// First leaves alone a cluster that has a key, since several nodes may find at once that it has none.
	First bool `cbor:"2,keyasint,omitzero" since:"2"`
}

func (PutTokenKey) kind() Kind { return kindPutTokenKey }

func (op PutTokenKey) apply(st *step) Reply {
	key, older := op.Key, st.PublishedTokenKeys(st.second())
	switch {
	case len(older) == 0:
		key.FirstID = key.ID
	case op.First:
		return Reply{}
	case len(older) >= maxTokenKeys:
		return refuse(job.CodeLimit, "the token key has been rotated too often; wait %s", (2 * job.TokenLife).Brief())
	default:
		retired := *older[0]
		key.FirstID, key.Callbacks = retired.FirstID, retired.Callbacks
		retired.Private, retired.Callbacks, retired.Retired = nil, [32]byte{}, st.second()
		older[0] = &retired
		st.audit(job.Change{Verb: job.VerbRotate, Subject: job.OfCluster, Name: "token key"})
	}
	key.Revision = st.nextRevision()
	st.t.TokenKeys = append([]*job.TokenKey{&key}, older...)
	return Reply{}
}
