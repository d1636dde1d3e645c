package peer

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"carillon/codec"
	"carillon/job"
)

// These bound the queued calls in flight to one peer, and the idle connections kept to it.
const (
	maxQueuedCalls = 64
	maxIdle        = 8
)

var errConnBroke = errors.New("the connection broke")

// Conn is a link that carries one call at a time. It is read even while idle, so that a connection to
// a dead process is known to be broken before a call is risked on it.
type Conn struct {
	link    *link
	network *Network
	answers chan response // Closed when the connection breaks.
	broken  bool
}

// Acquire takes an idle connection to a member, or makes one. A caller that does this before it
// commits to a request knows that, on an error, nothing was sent. Call Release afterwards.
func (n *Network) Acquire(ctx context.Context, id job.NodeID) (*Conn, error) {
	if c := n.pool.take(id); c != nil {
		return c, nil
	}
	l, err := n.dial(ctx, id, forCalls)
	if err != nil {
		return nil, n.Unreachable(id, err)
	}
	return n.newConn(l), nil
}

// Release keeps the connection for the next call, or closes it.
func (c *Conn) Release() { c.network.pool.put(c) }

func (n *Network) newConn(l *link) *Conn {
	c := &Conn{link: l, network: n, answers: make(chan response, 1)}
	started := n.tasks.Go(c.readAnswers)
	if !started {
		c.hangUp()
	}
	return c
}

func (c *Conn) readAnswers() {
	defer c.hangUp()
	for {
		answer, err := receive(c.link, maxFrame, codec.DecodeKnown[response])
		if err != nil {
			return
		}
		select {
		case c.answers <- answer:
		default:
			return // The peer sent more answers than it got requests.
		}
	}
}

func (c *Conn) hangUp() {
	c.link.Close()
	close(c.answers)
}

func (c *Conn) exchange(ctx context.Context, req request) (response, error) {
	disarm := context.AfterFunc(ctx, func() { c.link.Close() })
	if send(c.link, req) != nil {
		c.link.Close()
	}
	answer, answered := <-c.answers
	inTime := disarm()
	c.broken = !inTime || !answered
	switch {
	case answered:
		return answer, nil
	case ctx.Err() != nil:
		return answer, ctx.Err()
	}
	return answer, errConnBroke
}

// usable is false also for a connection made under an earlier key, which the peer will soon cut.
func (c *Conn) usable() bool {
	select {
	case <-c.answers:
		return false
	default:
		return !c.broken && c.link.key == c.network.Keys()[0]
	}
}

// pool keeps idle connections for the next call.
type pool struct {
	mu    sync.Mutex
	idle  map[job.NodeID][]*Conn
	slots map[job.NodeID]*semaphore.Weighted
}

func newPool() *pool {
	return &pool{idle: map[job.NodeID][]*Conn{}, slots: map[job.NodeID]*semaphore.Weighted{}}
}

func (p *pool) slotsFor(id job.NodeID) *semaphore.Weighted {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.slots[id] == nil {
		p.slots[id] = semaphore.NewWeighted(maxQueuedCalls)
	}
	return p.slots[id]
}

func (p *pool) take(id job.NodeID) *Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	for last := len(p.idle[id]) - 1; last >= 0; last-- {
		c := p.idle[id][last]
		p.idle[id] = slices.Delete(p.idle[id], last, last+1)
		if c.usable() {
			return c
		}
		c.link.Close()
	}
	return nil
}

func (p *pool) put(c *Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if id := c.link.peer.Node; c.usable() && len(p.idle[id]) < maxIdle {
		p.idle[id] = append(p.idle[id], c)
	} else {
		c.link.Close()
	}
}
