package cluster

import (
	"cmp"
	"slices"

	"carillon/job"
)

const maxVoters = 5

// elector is a member, as far as its vote is concerned.
type elector struct {
	id    job.NodeID
	voter bool
	// sound is set if it is up, caught up and staying, and lost if it has been down for a while.
	sound, lost bool
}

// nextVoteChange names one member to give a vote to, or one to take it from, or neither. Repeated, it
// leads to one, three or five voters. Only a sound member gains a vote, and the least sound loses one.
//
// A leader that is not sound is leaving. If it is the only voter it needs a second, to hand over to.
func nextVoteChange(electors []elector, leader job.NodeID) (promote, demote job.NodeID) {
	pick := func(match func(elector) bool) job.NodeID {
		if i := slices.IndexFunc(electors, match); i >= 0 {
			return electors[i].id
		}
		return ""
	}
	isCandidate := func(e elector) bool { return !e.voter && e.sound }
	voters := count(electors, func(e elector) bool { return e.voter })
	wanted := min(maxVoters, voters+count(electors, isCandidate))
	wanted -= 1 - wanted%2
	leaving := pick(func(e elector) bool { return e.id == leader && !e.sound }) != ""
	lost := pick(func(e elector) bool { return e.voter && e.lost })

	switch {
	case leaving && voters > 1:
		return "", ""
	case voters > wanted:
		return "", cmp.Or(lost,
			pick(func(e elector) bool { return e.voter && !e.sound }),
			pick(func(e elector) bool { return e.voter && e.id != leader }))
	case voters < wanted || lost != "" || leaving: // A replacement comes in before the lost voter goes.
		return pick(isCandidate), ""
	}
	return "", ""
}
