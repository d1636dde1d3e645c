package cluster

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"carillon/codec"
	"carillon/fsm"
	"carillon/job"
)

const (
	// batchBytes bounds an entry of several commands. A larger command has an entry to itself.
	batchBytes      = 256 << 10
	commandOverhead = 64
	// MaxCommand is the largest encoded command.
	MaxCommand = 8 << 20
	retryAfter = 20 * time.Millisecond
	gatherFor  = time.Millisecond
)

// Propose commits op and returns its answer, with Reply.Err as the error. It keeps trying through
// elections until ctx ends, and op is applied at most once. If ctx ends first, the error has
// CodeUnavailable if op certainly took no effect, and otherwise CodeUncertain.
//
// This node may not have applied op yet: see WaitApplied.
func (n *Node) Propose(ctx context.Context, op fsm.Op) (fsm.Reply, error) {
	command, err := n.machine.Command(op)
	if err != nil {
		return fsm.Reply{}, err
	}
	if len(command.Body) > MaxCommand {
		return fsm.Reply{}, job.Errorf(job.CodeLimit, "a change of %d bytes is over the limit of %d", len(command.Body), MaxCommand)
	}
	command.Process, command.Seq = n.process, n.numbers.take()
	defer n.numbers.release(command.Seq)

	l := &n.bulk
	switch op.(type) {
	case fsm.Claim, *fsm.Claim, fsm.Assign, fsm.Hello, fsm.Leave:
		l = &n.urgent
	}
	reply, err := n.submit(ctx, l, &command)
	if err == nil && reply.Err != nil {
		return reply, reply.Err
	}
	return reply, err
}

// Barrier returns once this node has applied every change that was acknowledged before the call.
func (n *Node) Barrier(ctx context.Context) error {
	reply, err := n.submit(ctx, &n.barriers, nil)
	if err != nil {
		return err
	}
	return n.WaitApplied(ctx, reply.Index)
}

// WaitApplied returns once this node has applied the log up to index, which is a Reply's.
func (n *Node) WaitApplied(ctx context.Context, index uint64) error {
	if n.await(ctx, &n.advanced, func() bool { return n.applied.Load() >= index }) != nil {
		return job.Errorf(job.CodeUnavailable, "this node has not caught up with the cluster")
	}
	return nil
}

// numbers hands out this process's command numbers, and knows the lowest that is still in use.
type numbers struct {
	mu       sync.Mutex
	released uint64 // Every number up to this one is.
	open     []bool // Which of those after it are in use.
}

func (s *numbers) take() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open = append(s.open, true)
	return s.released + uint64(len(s.open))
}

func (s *numbers) release(seq uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open[seq-s.released-1] = false
	for len(s.open) > 0 && !s.open[0] {
		s.open, s.released = s.open[1:], s.released+1
	}
}

func (s *numbers) floor() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.released + 1
}

// proposal is a command, or with none a barrier, on its way to the log.
type proposal struct {
	command *fsm.Command
	done    chan fsm.Reply
	// These belong to the lane's lock. A proposal is doubtful once an attempt ended with no clear answer.
	sent, doubtful, abandoned bool
}

// lane sends one batch at a time. Whatever arrives meanwhile makes the next batch, so a lone command
// never waits and a crowd shares a round trip.
type lane struct {
	wake      chan struct{}
	mu        sync.Mutex
	queue     []*proposal
	abandoned int
	// crowd is how many callers there were when the last batch was answered.
	crowd int
}

func (n *Node) submit(ctx context.Context, l *lane, command *fsm.Command) (fsm.Reply, error) {
	p := &proposal{command: command, done: make(chan fsm.Reply, 1)}
	if ctx.Err() == nil {
		l.mu.Lock()
		l.queue = append(l.queue, p)
		l.mu.Unlock()
		nudge(l.wake)
	}
	select {
	case reply := <-p.done:
		return reply, nil
	case <-ctx.Done():
	case <-n.life.Done():
	}
	why := "the cluster did not answer in time"
	if n.life.Err() != nil {
		why = "this node is shutting down"
	} else if n.leaderLost.Load() {
		why = "this node is not in touch with a majority of the cluster"
	}
	if l.abandon(p) && command != nil {
		return fsm.Reply{}, job.Errorf(job.CodeUncertain, "%s; the change may still take effect", why)
	}
	return fsm.Reply{}, job.Errorf(job.CodeUnavailable, "%s; nothing was changed", why)
}

// abandon makes sure that p is not sent any more, and reports whether it may be in a log already.
func (l *lane) abandon(p *proposal) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	p.abandoned = true
	// With no leader nothing drains the queue, so clear it out from time to time.
	if l.abandoned++; l.abandoned > len(l.queue)/2 {
		l.queue, l.abandoned = slices.DeleteFunc(l.queue, func(p *proposal) bool { return p.abandoned }), 0
	}
	return p.sent || p.doubtful
}

func (l *lane) waiting() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.queue) > 0
}

// gather waits a moment for the callers of the last batch to come back with more. A round trip costs
// as much as twenty commands, and without this a crowd would split into small batches that take turns.
func (l *lane) gather() {
	for timeout := time.After(gatherFor); !l.gathered(); {
		select {
		case <-l.wake:
		case <-timeout:
			return
		}
	}
}

func (l *lane) gathered() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.queue) >= l.crowd
}

func (l *lane) answering(batch []*proposal) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.crowd = len(batch) + len(l.queue)
}

func (l *lane) takeBatch() (batch []*proposal) {
	l.mu.Lock()
	defer l.mu.Unlock()
	size, taken := 0, 0
	for _, p := range l.queue {
		if p.command != nil && !p.abandoned {
			if size += len(p.command.Body) + commandOverhead; size > batchBytes && len(batch) > 0 {
				break
			}
		}
		if taken++; !p.abandoned {
			p.sent = true
			batch = append(batch, p)
		}
	}
	clear(l.queue[:taken])
	l.queue = l.queue[taken:]
	return batch
}

func (l *lane) putBack(batch []*proposal, doubtful bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range batch {
		p.sent, p.doubtful = false, p.doubtful || doubtful
	}
	l.queue = append(batch, l.queue...)
}

func (n *Node) runLane(l *lane) {
	for {
		select {
		case <-l.wake:
		case <-n.life.Done():
			return
		}
		for l.waiting() {
			if l == &n.bulk {
				l.gather()
			}
			changed := n.changed.next()
			if r := n.currentReign(); r.leader != "" && n.sendBatch(r, l) {
				continue
			}
			if !pause(n.life, retryAfter, changed) {
				return
			}
		}
	}
}

// sendBatch makes one attempt, which ends with the reign at the latest. It connects before it takes
// the batch, so that commands for a dead leader are known not to have left.
func (n *Node) sendBatch(r *reign, l *lane) bool {
	commit := n.commit
	if r.leader != n.id {
		line, err := n.lineTo(r.ctx, r.leader)
		if err != nil {
			return false
		}
		defer n.lines.put(line)
		commit = func(ctx context.Context, b batch) (outcome, error) {
			ctx, cancel := context.WithTimeout(ctx, backstop)
			defer cancel()
			return commitMethod.over(ctx, line, b)
		}
	}
	proposals := l.takeBatch()
	if len(proposals) == 0 {
		return true
	}
	b, floor := batch{From: n.id}, n.numbers.floor()
	for _, p := range proposals {
		if p.command != nil {
			p.command.Floor = floor
			b.Commands = append(b.Commands, *p.command)
		}
	}
	result, err := commit(r.ctx, b)
	if err != nil || result.Index == 0 || len(result.Replies) != len(b.Commands) {
		l.putBack(proposals, err != nil || result.Index != 0)
		return false
	}
	l.answering(proposals)
	for i, p := range proposals {
		if p.command == nil {
			p.done <- fsm.Reply{Index: result.Index}
		} else {
			p.done <- result.Replies[i]
		}
	}
	return true
}

type batch struct {
	From     job.NodeID    `cbor:"1,keyasint,omitzero"`
	Commands []fsm.Command `cbor:"2,keyasint,omitzero"`
}

// outcome answers a batch. With no Index, the batch did not enter the log.
type outcome struct {
	Index   uint64      `cbor:"1,keyasint,omitzero"`
	Replies []fsm.Reply `cbor:"2,keyasint,omitzero"`
}

const commitMethod Method[batch, outcome] = "cluster.commit"

// commit stamps a batch and makes it one entry. Raft syncs all the entries that are waiting together.
// After an error the entry may still be committed.
func (n *Node) commit(_ context.Context, b batch) (outcome, error) {
	c, r := n.core.Load(), n.currentReign()
	if r.leader != n.id || r.ctx.Err() != nil {
		return outcome{}, nil
	}
	n.stamping.Lock() // Stamps follow the log's order.
	stamp := n.config.Now().UnixMilli()
	for i := range b.Commands {
		b.Commands[i].Stamp = stamp
	}
	future := c.Apply(c.applier.key.seal(codec.Encode(entry{b.Commands}), nil), backstop)
	n.stamping.Unlock()

	switch err := future.Error(); {
	case errors.Is(err, raft.ErrNotLeader), errors.Is(err, raft.ErrLeadershipTransferInProgress), errors.Is(err, raft.ErrEnqueueTimeout):
		return outcome{}, nil
	case err != nil:
		return outcome{}, err
	}
	replies, ok := future.Response().([]fsm.Reply)
	if !ok {
		return outcome{}, errStopped
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, f := range r.followers {
		f.committed(future.Index(), id == b.From && len(b.Commands) == 0) // Only a barrier waits to be applied.
	}
	return outcome{Index: future.Index(), Replies: replies}, nil
}
