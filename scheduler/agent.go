package scheduler

import (
	"time"

	"carillon/fsm"
	"carillon/job"
)

// agentLead is how long before its time an agent's firing is claimed. It is a little more than a member's
// lead, since the agent has to be told that it is time, and then to ask.
const agentLead = minLead + 60*time.Millisecond

// AgentClaim works out what an agent should claim now, by the rules that a member's own scheduler follows. If
// that is nothing, next is when there will be something, or zero if that is not in sight.
func AgentClaim(st *fsm.State, agent *fsm.Agent, now time.Time) (claim fsm.Claim, next time.Time) {
	claim = fsm.Claim{Node: agent.Host.ID, Made: now.UnixMilli(), Seen: st.LastRevision()}
	if st.Paused() || st.Detached() {
		return claim, next
	}
	due := func(at time.Time) bool {
		if at = at.Add(-agentLead); at.After(now) && (next.IsZero() || at.Before(next)) {
			next = at
		}
		return !at.After(now)
	}
	for _, id := range st.ScriptsOf(claim.Node) {
		e := st.Job(id)
		if !st.MayClaim(claim.Node, e.Job) {
			continue
		}
		for _, f := range st.FlightsOf(id) {
			if st.MayResume(claim.Node, f) && due(time.UnixMilli(f.Due)) && len(claim.Resume) < claimSize {
				claim.Resume = append(claim.Resume, fsm.Resume{Run: f.ID, Revision: e.Revision})
			}
		}
		if e.Job.Local || len(claim.Firings) >= claimSize {
			continue
		}
		own := *e.Job // Each holder offers the times of its own file.
		own.Schedule = agent.Files[id]
		timetable, err := own.Timetable()
		if err != nil {
			continue
		}
		planned, ok := nextFiring(timetable, ledgerFor(&e, &own), e.Ledger.Cursor(now.Unix()))
		if ok && due(agentClaimTime(st, &own, planned)) {
			claim.Firings = appendDue(claim.Firings, &e, &own, timetable, now, planned, allDue)
		}
	}
	return claim, next
}

// agentClaimTime has no lead for a firing that a claim made ahead would skip, since the last run may yet end in time.
func agentClaimTime(st *fsm.State, j *job.Job, planned int64) time.Time {
	if j.SkipOverlap && st.Activity(j.ID).Running > 0 {
		return time.Unix(planned, 0).Add(agentLead)
	}
	return time.Unix(planned, 0)
}
