package cluster

import (
	"slices"
	"time"

	"carillon/fsm"
	"carillon/job"
)

// condition is the leader's opinion of a member.
type condition struct {
	fsm.Member
	down bool
	// silence is how long it has not been heard from, in whichever direction that is longer.
	silence time.Duration
	// current is set if it has told this leader that it has caught up and can write.
	current bool
	// unheard is set until it has both answered this leader and sent it a heartbeat.
	unheard bool
	clock   clockReading
}

func (c condition) healthy() bool { return !c.down && c.current && !c.Leaving }

// takesShards reports whether the member should own shards. While the leader knows too little of
// it, it stays as it was, so that an election by itself moves nothing.
func (c condition) takesShards(hasSome bool) bool {
	switch {
	case c.down || c.Drained || c.Leaving || c.clock.Verdict == clockWrong:
		return false
	case c.unheard || c.current && c.clock.Verdict == clockUnknown:
		return hasSome
	}
	return c.current
}

// survey judges each of the members.
func (l *leader) survey(t *term, members []fsm.Member) []condition {
	conditions := make([]condition, len(members))
	for i, m := range members {
		if m.ID == l.id {
			current := m.Process == l.process && l.consensus.replica().store.Problem() == ""
			conditions[i] = condition{Member: m, current: current, unheard: m.Process != l.process, clock: clockReading{Verdict: clockRight}}
			continue
		}
		f := l.consensus.follower(t, m.ID).health()
		silence := max(l.detector.since(f.answeredAt), l.detector.since(f.heartbeatAt))
		heard := f.hasAnswered && f.heartbeat.Node != ""
		// This node has already waited for the leader that it replaced, so it does not wait a second time.
		failedLeader := !f.hasAnswered && silence > 2*tick && l.election.gaveUpOn(m.ID)
		stillDown := m.DownSince != 0 && !heard
		conditions[i] = condition{
			Member: m, silence: silence, clock: f.heartbeat.Clock, unheard: !heard,
			down:    l.detector.gone(m.ID, f.answeredAt) || silence > maxSilence || failedLeader || stillDown,
			current: heard && f.heartbeat.Process == m.Process && !f.heartbeat.DiskFull && !f.behind(),
		}
	}
	return conditions
}

// assignShards commits which members are down and which shards move, if there is any news of either.
func (l *leader) assignShards(t *term) error {
	roster := l.roster()
	if roster.detached && !roster.awaitsResume {
		return l.proposer.proposeAndWait(t.ctx, fsm.Refound{})
	}
	conditions := l.survey(t, roster.members)
	if betterClock(conditions, l.consensus.configuration()) != "" {
		return nil // It is this node's clock that is wrong, and it is about to transfer the leadership.
	}
	var op fsm.Assign
	var takers []job.NodeID
	var news []condition
	for _, m := range conditions {
		if m.down {
			op.Down = append(op.Down, m.ID)
		}
		if m.down && l.detector.stopped(m.ID) {
			op.Stopped = append(op.Stopped, m.ID)
		}
		if m.down != (m.DownSince != 0) {
			news = append(news, m)
		}
		if m.takesShards(slices.Contains(roster.owners[:], m.ID)) {
			takers = append(takers, m.ID)
		}
	}
	op.Moves = place(&roster.owners, takers)
	if len(op.Moves)+len(news) == 0 {
		return nil
	}
	if err := l.proposer.proposeAndWait(t.ctx, op); err != nil {
		return err
	}
	for _, m := range news {
		switch {
		case !m.down:
			l.log.Info("a member is back", "member", m.Name)
		case m.Leaving:
			l.log.Info("a member has stopped", "member", m.Name)
		default:
			l.log.Warn("a member is down", "member", m.Name)
		}
	}
	for id, shards := range op.Moves {
		l.log.Info("moved shards", "to", l.nameOf(id), "count", len(shards))
	}
	return nil
}

// betterClock names a voter whose clock a majority agrees with while the leader's does not, if there is one.
func betterClock(conditions []condition, config configuration) job.NodeID {
	dissents := func(m condition) bool { return config.isVoter(m.ID) && !m.down && m.clock.Verdict == clockWrong }
	for _, m := range conditions {
		agrees := func(other condition) bool {
			return dissents(other) && (other.clock.Offset-m.clock.Offset).Abs() <= maxClockOffset
		}
		if dissents(m) && m.healthy() && count(conditions, agrees) > len(config.voters)/2 {
			return m.ID
		}
	}
	return ""
}
