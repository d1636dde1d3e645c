package cluster

import (
	"context"
	"slices"
	"time"

	"carillon/fsm"
	"carillon/job"
)

const (
	// lostAfter is how long a voter may be down before another member takes its vote.
	lostAfter = 10 * time.Second
	// helloTimeout is how long a node that was admitted, but never said Hello, may stay silent.
	helloTimeout = time.Minute
)

// reconfigure makes one change to Raft's configuration or leadership, if one is called for.
func (l *leader) reconfigure(t *term) error {
	acquired := l.changing.TryAcquire(1)
	if !acquired {
		return nil
	}
	defer l.changing.Release(1)
	r := l.consensus.replica()
	roster, config := l.roster(), r.configuration()
	conditions := l.survey(t, roster.members)
	own, listed := roster.member(l.id)
	if !listed || own.Process != l.process {
		return nil
	}
	if to := betterClock(conditions, config); to != "" {
		return l.transferLeadership(to, "a majority disagrees with this node's clock")
	}
	if to := l.successor(conditions, config.voters); to != "" && own.Leaving && !roster.shardsToHandOver(l.id) {
		return l.transferLeadership(to, "this node is leaving")
	}
	for _, id := range config.servers {
		if _, listed := roster.member(id); listed {
			continue
		}
		if l.wasRemoved(id) || l.detector.since(l.consensus.follower(t, id).health().answeredAt) > helloTimeout {
			return r.removeServer(id)
		}
	}
	for _, m := range conditions {
		if !config.has(m.ID) {
			return r.addNonvoter(m.ID)
		}
		if m.down && slices.ContainsFunc(conditions, func(other condition) bool { return other.ID == m.ReplacedBy && other.healthy() }) {
			l.log.Info("retiring a member that a new node has replaced", "member", m.Name, "id", m.ID)
			return l.expel(t.ctx, fsm.Actor{}, m.ID)
		}
	}
	return l.adjustVoters(conditions, config)
}

func (l *leader) adjustVoters(conditions []condition, config configuration) error {
	var servers []server
	for _, m := range conditions {
		if m.unheard && !m.down {
			return nil // It is too early in the term to judge this member.
		}
		servers = append(servers, server{id: m.ID, voter: config.isVoter(m.ID), healthy: m.healthy(), lost: m.silence > lostAfter})
	}
	switch promote, demote := nextVoteChange(servers, l.id); {
	case promote != "":
		l.log.Info("giving a member a vote", "member", l.nameOf(promote))
		defer l.changed.Fire() // The next change may be due at once.
		return l.consensus.replica().promote(promote)
	case demote != "":
		l.log.Info("taking a member's vote", "member", l.nameOf(demote))
		return l.consensus.replica().demote(demote)
	}
	return nil
}

// successor picks another healthy member from among the given ones, preferring one whose clock is right.
func (l *leader) successor(conditions []condition, among []job.NodeID) (best job.NodeID) {
	for _, m := range conditions {
		if m.ID != l.id && slices.Contains(among, m.ID) && m.healthy() && (best == "" || m.clock.Verdict == clockRight) {
			best = m.ID
		}
	}
	return best
}

func (l *leader) transferLeadership(to job.NodeID, why string) error {
	// Raft takes no writes while it waits for the successor, so make sure that it is there.
	if !poll(l.life, l.net, []job.NodeID{to}, pollTimeout).has(to) {
		return l.net.Unreachable(to, context.DeadlineExceeded)
	}
	l.log.Info("handing over the leadership", "to", l.nameOf(to), "why", why)
	return l.consensus.replica().transferLeadership(to)
}

// expel removes a member from Raft's configuration first, and then from the state. A node stops when it
// sees itself removed from the state, and as long as it is a voter its vote may be needed.
func (l *leader) expel(ctx context.Context, actor fsm.Actor, id job.NodeID) error {
	if err := l.consensus.replica().removeServer(id); err != nil {
		return job.Errorf(job.CodeUncertain, "removing a member from Raft: %v", err)
	}
	return l.proposer.proposeAndWait(ctx, fsm.By(actor, fsm.Remove{Node: id}))
}
