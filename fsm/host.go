package fsm

import "carillon/job"

// host finds a machine that can hold scripts and their flights: a member, or an agent. Of an agent it
// gives as much as a member would have, so that the rules for scripts need not tell the two apart.
func (s *State) host(id job.NodeID) (Member, bool) {
	if a := s.Agent(id); a != nil {
		return a.Host, true
	}
	return s.Member(id)
}

// downSince is when the leader lost touch with a host, in Unix milliseconds, or 0.
func (s *State) downSince(id job.NodeID) int64 {
	m, _ := s.host(id)
	return m.DownSince
}

// hostLabel names a present or former host in a sentence.
func (s *State) hostLabel(id job.NodeID) string {
	if id.OfAgent() {
		return "agent " + s.NodeName(id)
	}
	return "node " + s.NodeName(id)
}
