package cluster

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"carillon/cluster/internal/wait"
	"carillon/cluster/peer"
	"carillon/fsm"
	"carillon/job"
)

const (
	assignEvery    = 200 * time.Millisecond
	configureEvery = 400 * time.Millisecond
	sweepEvery     = time.Second
	// leastJump is the smallest jump of the clock that flights are moved for. Their deadlines allow for less.
	leastJump = 5 * time.Second
)

var errNotLeader = job.Errorf(job.CodeUnavailable, "the cluster has no leader; `carillon cluster status` shows who is missing")

// leader is what a node does while it leads. What it learns meanwhile is kept in the term.
type leader struct {
	*local
	net       *peer.Network
	detector  *detector
	consensus *consensus
	election  *election
	proposer  *proposer

	callbacks []func(context.Context) // From Node.Lead.
	reassign  chan struct{}
	// changing is held during a change of the members, the voters, the version or the key. Each of those
	// checks the cluster first, and must not have it change before it acts.
	changing *semaphore.Weighted
}

func newLeader(local *local, net *peer.Network, detector *detector, consensus *consensus, election *election, proposer *proposer) *leader {
	return &leader{
		local: local, net: net, detector: detector, consensus: consensus, election: election, proposer: proposer,
		reassign: make(chan struct{}, 1), changing: semaphore.NewWeighted(1),
	}
}

// reassignSoon has the shards looked at without waiting for assignEvery.
func (l *leader) reassignSoon() { wait.Nudge(l.reassign) }

// runCallbacks runs the functions given to Node.Lead, if this node leads the term.
func (l *leader) runCallbacks(ctx context.Context, t *term) {
	ctx, cancel := wait.Either(ctx, t.ctx)
	defer cancel()
	if t.leader != l.id || len(l.callbacks) == 0 {
		return
	}
	err := l.proposer.barrier(ctx)
	if err == nil {
		err = l.await(ctx, func() bool { return !l.roster().detached })
	}
	if err != nil || t.over() {
		return
	}
	var running sync.WaitGroup
	for _, f := range l.callbacks {
		running.Go(func() { f(ctx) })
	}
	<-ctx.Done()
	running.Wait()
}

// runDuties does the leader's regular work, if this node leads the term. Each duty has its own goroutine,
// so that moving a dead member's shards never waits for a change of voters or a sweep.
func (l *leader) runDuties(t *term) {
	if t.leader != l.id {
		return
	}
	if err := l.proposer.barrier(t.ctx); err != nil {
		return
	}
	t.caughtUp.Store(true)
	var duties sync.WaitGroup
	defer duties.Wait()
	repeat := func(what string, every time.Duration, wake func() <-chan struct{}, duty func(*term) error) {
		duties.Go(func() {
			for {
				woken := wake()
				// An error is expected when the term is ending, so it is logged only if the term outlasts a tick.
				if err := duty(t); err != nil && wait.Pause(t.ctx, tick, nil) {
					l.log.WarnThrottled("the leader cannot "+what, "error", err)
				}
				if !wait.Pause(t.ctx, every, woken) {
					return
				}
			}
		})
	}
	repeat("assign shards", assignEvery, func() <-chan struct{} { return l.reassign }, l.assignShards)
	repeat("look after the voters", configureEvery, l.changed.Next, l.reconfigure)
	repeat("close lost runs", sweepEvery, func() <-chan struct{} { return nil }, l.sweeper())
}

// sweeper makes the duty that closes lost runs. It leaves a detached state alone, since only the old cluster
// knows what became of its flights.
func (l *leader) sweeper() func(*term) error {
	wall, elapsed := l.config.Now().UnixMilli(), time.Now()
	return func(t *term) error {
		mayBlame, err := l.mayBlame(t.ctx, t)
		if err != nil {
			return err
		}
		now := l.config.Now().UnixMilli()
		op := fsm.Sweep{Patient: !mayBlame}
		if jumped := now - wall - time.Since(elapsed).Milliseconds(); jumped > leastJump.Milliseconds() {
			op.Jumped = jumped
		}
		wall, elapsed = now, time.Now()
		if !fsm.Get(l.machine, func(s *fsm.State) bool { return (op.Jumped > 0 || s.NeedsSweep(now)) && !s.Detached() }) {
			return nil
		}
		return l.proposer.proposeAndWait(t.ctx, op)
	}
}

// exclusively makes a handler that runs f only on the leader, with its state up to date and no other
// change under way. f's context ends with the term.
func exclusively[Req, Resp any](l *leader, f func(context.Context, Req) (Resp, error)) func(context.Context, Req) (Resp, error) {
	return func(ctx context.Context, req Req) (resp Resp, err error) {
		t := l.consensus.term()
		if t.leader != l.id {
			return resp, errNotLeader
		}
		ctx, cancel := wait.Either(ctx, t.ctx)
		defer cancel()
		if err := l.changing.Acquire(ctx, 1); err != nil {
			return resp, errNotLeader
		}
		defer l.changing.Release(1)
		if err := l.proposer.barrier(ctx); err != nil {
			return resp, err
		}
		return f(ctx, req)
	}
}

// callLeader calls a method on the leader, and follows it through elections. The method must be safe to repeat.
func callLeader[Req, Resp any](ctx context.Context, c *consensus, m peer.Method[Req, Resp], req Req) (resp Resp, err error) {
	err = errNotLeader
	for {
		changed := c.changed.Next()
		if t := c.term(); t.leader != "" {
			attempt, cancel := wait.Either(ctx, t.ctx)
			resp, err = m.Call(attempt, c.net, t.leader, req)
			cancel()
			if !job.Is(err, job.CodeUnavailable) && !job.Is(err, job.CodeUncertain) {
				return resp, err
			}
			err = job.Errorf(job.CodeUncertain, "the leader did not finish in time, so this may or may not have taken effect; it is safe to repeat")
		}
		if !wait.Pause(ctx, tick, changed) || c.life.Err() != nil {
			return resp, err
		}
	}
}
