package service

import (
	"carillon/fsm"
	"carillon/job"
)

// CommittedUse is the last use of a key that this node's state has on record.
func (s *Service) CommittedUse(key job.KeyID) int64 {
	return fsm.Get(s.parts.Machine, func(st *fsm.State) int64 {
		use, _ := st.KeyUse(key)
		return use.Last
	})
}
