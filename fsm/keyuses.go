package fsm

import (
	"maps"

	"carillon/job"
)

// KeyUse is what is on record of a key's use. A key has one from its making, or, if it is older than the
// record, from its next use. So a zero KeyUse says that the key was never used, and a lacking one says nothing.
type KeyUse struct {
	Last  int64 `cbor:"1,keyasint,omitzero" since:"2"` // Unix seconds, as is Noted.
	Noted int64 `cbor:"2,keyasint,omitzero" since:"2"` // When Last was committed.
}

// KeyUse finds what is on record of a key's use.
func (s *State) KeyUse(key job.KeyID) (use KeyUse, onRecord bool) {
	use, onRecord = s.t.KeyUses[key]
	return use, onRecord
}

// doubtUnusedKeys is for a state that may be an old copy. A key that it has as unused may have been used since.
func (s *State) doubtUnusedKeys() {
	maps.DeleteFunc(s.t.KeyUses, func(_ job.KeyID, use KeyUse) bool { return use.Last == 0 })
}

// NoteKeyUses records the Unix second at which a node last saw each of some keys.
type NoteKeyUses struct {
	Last map[job.KeyID]int64 `cbor:"1,keyasint,omitzero" since:"2"`
}

func (NoteKeyUses) kind() Kind { return kindNoteKeyUses }

func (op NoteKeyUses) apply(st *step) Reply {
	for id, last := range op.Last { // The order cannot matter, since each touches only its own row.
		// A node whose clock is ahead would otherwise hide all later uses.
		last = min(last, st.second())
		if _, exists := st.Key(id); exists && last > st.t.KeyUses[id].Last {
			st.t.KeyUses[id] = KeyUse{Last: last, Noted: st.second()}
		}
	}
	return Reply{}
}
