package cluster

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"carillon/job"
)

// term is what this node knows within one Raft term. A new one begins also when the node learns who
// leads the term, or forgets it, so number and leader never change. Nothing learnt under one leader is
// carried over to the next.
type term struct {
	number uint64
	leader job.NodeID // Empty if none is known.
	began  moment
	ctx    context.Context // Ends with the term.
	end    context.CancelFunc
	// caughtUp is set once this node, as the leader, has applied all that earlier leaders committed.
	caughtUp atomic.Bool

	mu sync.Mutex
	// followers is used if this node leads, and contact if it follows.
	followers map[job.NodeID]*follower
	contact   leaderContact
}

// leaderContact is what a follower has heard from its leader.
type leaderContact struct {
	heardAt    moment // When the leader's Raft last sent it anything.
	answeredAt moment // When the leader last accepted one of its heartbeats.
	// denials counts the heartbeats in a row to which the leader answered that it does not lead.
	denials int
	// behind is set if the leader finds that this node applies the log too slowly.
	behind bool
	clock  clockReading
}

// newTerm counts the term's start as contact with the leader, so that silence is measured from there.
func newTerm(life context.Context, number uint64, leader job.NodeID, now moment) *term {
	t := &term{
		number: number, leader: leader, began: now,
		followers: map[job.NodeID]*follower{}, contact: leaderContact{heardAt: now, answeredAt: now},
	}
	t.ctx, t.end = context.WithCancel(life)
	return t
}

func (t *term) over() bool { return t.ctx.Err() != nil }

func (t *term) leaderContact() leaderContact {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.contact
}

// noteLastContact takes in when Raft last heard from the leader. Raft knows only the real time, so a
// message that is new to us is dated now on the awake clock.
func (t *term) noteLastContact(at time.Time, now moment) leaderContact {
	t.mu.Lock()
	defer t.mu.Unlock()
	if at.After(t.contact.heardAt.real) {
		t.contact.heardAt = moment{at, now.awake}
	}
	return t.contact
}

// noteAnswer takes in the answer to a heartbeat, whose round trip took the given time. ahead is this
// node's clock when it sent the heartbeat, less the leader's when it answered.
func (t *term) noteAnswer(answer heartbeatAnswer, now moment, ahead, took time.Duration) leaderContact {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := &t.contact
	if answer.Leading {
		c.answeredAt, c.denials, c.behind = now, 0, answer.Behind
		c.clock.measure(ahead, ahead+took)
	} else {
		c.denials++
	}
	return *c
}

// follower returns the leader's record of another node, and reports whether it had to make one.
func (t *term) follower(id job.NodeID, now moment) (f *follower, made bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if f := t.followers[id]; f != nil {
		return f, false
	}
	t.followers[id] = newFollower(id, now)
	return t.followers[id], true
}

// noteCommit has the followers told of a commit. If awaitedOn is not empty, a caller on that node is
// waiting to see the entry applied.
func (t *term) noteCommit(index uint64, awaitedOn job.NodeID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, f := range t.followers {
		f.noteCommit(index, id == awaitedOn)
	}
}
