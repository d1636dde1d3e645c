package cluster

import (
	"slices"

	"carillon/fsm"
	"carillon/job"
)

// roster is a copy of what the replicated state says of the cluster itself. Raft's configuration is
// kept apart from it, and the leader brings the two into line.
type roster struct {
	members  []fsm.Member
	owners   [fsm.Shards]job.NodeID
	version  int
	paused   bool
	detached bool
	// awaitsResume is set from a restore until an operator ends its pause.
	awaitsResume bool
}

func rosterOf(s *fsm.State) *roster {
	return &roster{s.Members(), s.Owners(), s.Version(), s.Paused(), s.Detached(), s.AwaitsResume()}
}

func (r *roster) member(id job.NodeID) (fsm.Member, bool) {
	for _, m := range r.members {
		if m.ID == id {
			return m, true
		}
	}
	return fsm.Member{}, false
}

func (r *roster) shardsOf(id job.NodeID) int {
	return count(r.owners[:], func(owner job.NodeID) bool { return owner == id })
}

// shardsToHandOver reports whether the member owns shards while another is up and willing to take them.
func (r *roster) shardsToHandOver(id job.NodeID) bool {
	willing := func(m fsm.Member) bool { return m.ID != id && !m.Drained && !m.Leaving && m.DownSince == 0 }
	return r.shardsOf(id) > 0 && slices.ContainsFunc(r.members, willing)
}

func count[T any](list []T, match func(T) bool) (n int) {
	for _, item := range list {
		if match(item) {
			n++
		}
	}
	return n
}
