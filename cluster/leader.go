package cluster

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"carillon/fsm"
	"carillon/job"
)

const (
	dutyEvery  = 200 * time.Millisecond
	sweepEvery = time.Second
	// lostAfter is how long a voter may be down before another member takes its vote.
	lostAfter = 10 * time.Second
	// ghostAfter is how long a node that was admitted, but never said Hello, may stay silent.
	ghostAfter = time.Minute
)

// Lead has f run each time this node becomes leader, once it has applied all that earlier leaders
// committed. f's context ends with the leadership, and f is waited for. Call Lead before Run.
func (n *Node) Lead(f func(ctx context.Context)) { n.leads = append(n.leads, f) }

func (n *Node) runLeads(ctx context.Context, r *reign) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.ctx, cancel)()
	if r.leader != n.id || len(n.leads) == 0 || n.Barrier(ctx) != nil {
		return
	}
	if n.await(ctx, &n.changed, func() bool { return !n.roster().detached }) != nil || r.ctx.Err() != nil {
		return
	}
	var running sync.WaitGroup
	for _, f := range n.leads {
		running.Go(func() { f(ctx) })
	}
	<-ctx.Done()
	running.Wait()
}

// govern does the leader's duties for one reign. Each has its own goroutine, so that moving a dead
// member's shards never waits for a change of voters or a sweep.
func (n *Node) govern(c *core, r *reign) {
	if r.leader != n.id || n.Barrier(r.ctx) != nil {
		return
	}
	var duties sync.WaitGroup
	defer duties.Wait()
	repeat := func(what string, every time.Duration, wake func() <-chan struct{}, duty func() error) {
		duties.Go(func() {
			for {
				woken := wake()
				if err := duty(); err != nil && pause(r.ctx, tick, nil) {
					n.calm.warn("the leader cannot "+what, "error", err)
				}
				if !pause(r.ctx, every, woken) {
					return
				}
			}
		})
	}
	repeat("assign shards", dutyEvery, func() <-chan struct{} { return n.dutyCalls }, func() error { return n.assign(c, r) })
	repeat("look after the voters", 2*dutyEvery, n.changed.next, func() error { return n.tendSeats(c, r) })
	repeat("close lost runs", sweepEvery, func() <-chan struct{} { return nil }, func() error { return n.sweep(r) })
}

func (n *Node) sweep(r *reign) error {
	now := n.config.Now().UnixMilli()
	if !fsm.Get(n.machine, func(s *fsm.State) bool { return s.NeedsSweep(now) }) {
		return nil
	}
	return n.enact(r.ctx, fsm.Sweep{})
}

// condition is the leader's opinion of a member.
type condition struct {
	fsm.Member
	down bool
	// silence is how long it has not been heard from.
	silence time.Duration
	// current is set if it has told this leader that it has caught up and can write.
	current bool
	// unheard is set if it has had no time to tell this leader anything.
	unheard bool
	clock   clockReading
}

func (c condition) sound() bool { return !c.down && c.current && !c.Leaving }

func (n *Node) survey(c *core, r *reign, members []fsm.Member) []condition {
	conditions := make([]condition, len(members))
	for i, m := range members {
		if m.ID == n.id {
			current := m.Process == n.process && c.store.problem() == ""
			conditions[i] = condition{Member: m, current: current, unheard: m.Process != n.process, clock: clockReading{Verdict: clockRight}}
			continue
		}
		f := n.followerOf(r, m.ID).view()
		silence := max(n.lookout.since(f.contact), n.lookout.since(f.pulsedAt))
		heard := f.reached && f.pulse.Node != ""
		// The leader that this node was elected to replace has had its time already.
		stillGone := !f.reached && silence > 2*tick && n.gaveUpOn(m.ID)
		conditions[i] = condition{
			Member: m, silence: silence, clock: f.pulse.Clock, unheard: !heard,
			down:    n.gone(m.ID, f.contact) || silence > patience || stillGone || m.DownSince != 0 && !heard,
			current: heard && f.pulse.Process == m.Process && !f.pulse.DiskFull && f.pulsedAt.awake-f.caughtUp <= maxLag,
		}
	}
	return conditions
}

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

func (n *Node) assign(c *core, r *reign) error {
	roster := n.roster()
	if roster.detached {
		return n.enact(r.ctx, fsm.Refound{})
	}
	conditions := n.survey(c, r, roster.members)
	if timekeeper(conditions, c.seats()) != "" {
		return nil // It is this node's clock that is wrong, and it is about to step down.
	}
	var op fsm.Assign
	var takers []job.NodeID
	var news []condition
	for _, m := range conditions {
		if m.down {
			op.Down = append(op.Down, m.ID)
		}
		if m.down != (m.DownSince != 0) {
			news = append(news, m)
		}
		if m.takesShards(slices.Contains(roster.owners[:], m.ID)) {
			takers = append(takers, m.ID)
		}
	}
	if op.Moves = place(&roster.owners, takers); len(op.Moves)+len(news) == 0 {
		return nil
	}
	if err := n.enact(r.ctx, op); err != nil {
		return err
	}
	for _, m := range news {
		switch {
		case !m.down:
			n.log.Info("a member is back", "member", m.Name)
		case m.Leaving:
			n.log.Info("a member has stopped", "member", m.Name)
		default:
			n.log.Warn("a member is down", "member", m.Name)
		}
	}
	for id, shards := range op.Moves {
		n.log.Info("moved shards", "to", n.nameOf(id), "count", len(shards))
	}
	return nil
}

// timekeeper names a voter whose clock a majority agrees with and the leader's does not, if there is one.
func timekeeper(conditions []condition, seats seats) job.NodeID {
	dissents := func(m condition) bool { return seats.votes(m.ID) && !m.down && m.clock.Verdict == clockWrong }
	for _, m := range conditions {
		agrees := func(other condition) bool {
			return dissents(other) && (other.clock.Offset-m.clock.Offset).Abs() <= maxClockOffset
		}
		if dissents(m) && m.sound() && count(conditions, agrees) > len(seats.voters)/2 {
			return m.ID
		}
	}
	return ""
}

// tendSeats makes one change to Raft's configuration or leadership, if one is called for.
func (n *Node) tendSeats(c *core, r *reign) error {
	if !n.office.TryAcquire(1) {
		return nil
	}
	defer n.office.Release(1)
	roster, seats := n.roster(), c.seats()
	conditions := n.survey(c, r, roster.members)
	own, listed := roster.member(n.id)
	if !listed || own.Process != n.process {
		return nil
	}
	if to := timekeeper(conditions, seats); to != "" {
		return n.handOver(c, to, "a majority disagrees with this node's clock")
	}
	if to := n.successor(conditions, seats); to != "" && own.Leaving && (roster.shardsOf(n.id) == 0 || !roster.hasHeir(n.id)) {
		return n.handOver(c, to, "this node is leaving")
	}
	for _, id := range seats.all {
		if _, listed := roster.member(id); !listed && (n.wasRemoved(id) || n.lookout.since(n.followerOf(r, id).view().contact) > ghostAfter) {
			return c.unseat(id)
		}
	}
	for _, m := range conditions {
		if !seats.has(m.ID) {
			return c.seat(m.ID)
		}
		if m.down && slices.ContainsFunc(conditions, func(heir condition) bool { return heir.ID == m.ReplacedBy && heir.sound() }) {
			n.log.Info("retiring a member that a new node has replaced", "member", m.Name, "id", m.ID)
			return n.expel(r.ctx, c, m.ID)
		}
	}
	return n.tendVotes(c, conditions, seats)
}

func (n *Node) tendVotes(c *core, conditions []condition, seats seats) error {
	var electors []elector
	for _, m := range conditions {
		if m.unheard && !m.down {
			return nil // Too early to judge.
		}
		electors = append(electors, elector{id: m.ID, voter: seats.votes(m.ID), sound: m.sound(), lost: m.silence > lostAfter})
	}
	switch promote, demote := nextVoteChange(electors, n.id); {
	case promote != "":
		n.log.Info("giving a member a vote", "member", n.nameOf(promote))
		defer n.changed.fire() // The next change may be due at once.
		return c.promote(promote)
	case demote != "":
		n.log.Info("taking a member's vote", "member", n.nameOf(demote))
		return c.demote(demote)
	}
	return nil
}

// successor picks a voter that could lead, preferring one whose clock is right.
func (n *Node) successor(conditions []condition, seats seats) (best job.NodeID) {
	for _, m := range conditions {
		if m.ID != n.id && seats.votes(m.ID) && m.sound() && (best == "" || m.clock.Verdict == clockRight) {
			best = m.ID
		}
	}
	return best
}

func (n *Node) handOver(c *core, to job.NodeID, why string) error {
	// Raft takes no writes while it waits for the successor, so make sure that it is there.
	if len(n.poll(n.life, []job.NodeID{to}, pollTimeout)) == 0 {
		return n.unreachable(to, context.DeadlineExceeded)
	}
	n.log.Info("handing over the leadership", "to", n.nameOf(to), "why", why)
	return c.LeadershipTransferToServer(raft.ServerID(to), raft.ServerAddress(to)).Error()
}
