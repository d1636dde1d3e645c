package scheduler

import (
	"time"

	"carillon/fsm"
	"carillon/job"
)

// What is claimed and unsent at a crash becomes unknown, so nothing is claimed sooner than it must be.
const (
	// A wave is claimed ahead of its time by minLead, plus what claims have lately taken, plus
	// leadPerFiring for each firing that the cluster is likely to have then, but by no more than maxLead.
	minLead       = 50 * time.Millisecond
	leadPerFiring = 20 * time.Microsecond
	maxLead       = fsm.ClaimReach - 50*time.Millisecond
)

func (c *core) claimTime(w *wave) time.Time {
	if w.punctual {
		return w.at
	}
	lead := minLead + 2*c.latency + c.spanOf(w)
	return w.at.Add(-min(lead, maxLead))
}

// spanOf is the time that is set aside for the wave, and for those that the other nodes are likely to have at the
// same instant. All their claims and results pass through one log, and every node applies them.
func (c *core) spanOf(w *wave) time.Duration { return time.Duration(w.crowd*c.nodes) * leadPerFiring }

// countCrowds adds up the waves that share a time. There are several if some of its firings came up late.
func (c *core) countCrowds() {
	for rest := c.waves; len(rest) > 0; {
		n, crowd := 0, 0
		for ; n < len(rest) && rest[n].at.Equal(rest[0].at); n++ {
			crowd += rest[n].size
		}
		for _, w := range rest[:n] {
			w.crowd = max(w.crowd, crowd)
		}
		rest = rest[n:]
	}
}

// countOwners is how many nodes have shards, or 1 if none has.
func countOwners(st *fsm.State) int {
	owners := map[job.NodeID]bool{}
	for _, owner := range st.Owners() {
		if owner != "" {
			owners[owner] = true
		}
	}
	return max(len(owners), 1)
}
