package cluster

import (
	"cmp"
	"slices"

	"carillon/job"
)

const maxVoters = 5

// server is a member, as far as its vote is concerned.
type server struct {
	id    job.NodeID
	voter bool
	// healthy is set if it is up, caught up and staying, and lost if it has been down for a while.
	healthy, lost bool
}

// nextVoteChange names one member to give a vote to, or one to take it from, or neither. Repeated, it
// leads to one, three or five voters. Only a healthy member gains a vote, and the least healthy loses one.
//
// A leader that is not healthy is leaving. If it is the only voter it needs a second, to hand over to.
func nextVoteChange(servers []server, leader job.NodeID) (promote, demote job.NodeID) {
	pick := func(match func(server) bool) job.NodeID {
		if i := slices.IndexFunc(servers, match); i >= 0 {
			return servers[i].id
		}
		return ""
	}
	eligible := func(s server) bool { return !s.voter && s.healthy }
	voters := count(servers, func(s server) bool { return s.voter })
	wanted := min(maxVoters, voters+count(servers, eligible))
	wanted -= 1 - wanted%2
	leaving := pick(func(s server) bool { return s.id == leader && !s.healthy }) != ""
	lost := pick(func(s server) bool { return s.voter && s.lost })

	switch {
	case leaving && voters > 1:
		return "", ""
	case voters > wanted:
		return "", cmp.Or(lost,
			pick(func(s server) bool { return s.voter && !s.healthy }),
			pick(func(s server) bool { return s.voter && s.id != leader }))
	case voters < wanted || lost != "" || leaving: // A replacement is promoted before the lost voter is demoted.
		return pick(eligible), ""
	}
	return "", ""
}
