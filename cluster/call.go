package cluster

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"carillon/codec"
	"carillon/job"
)

const (
	// MaxBody is the largest encoded request or response of a peer call.
	MaxBody  = 32 << 20
	maxFrame = MaxBody + 4096
	// maxCalls bounds the upper layers' calls in flight to one peer, since each takes a connection.
	maxCalls = 64
	maxIdle  = 8
)

// Method names a call between nodes, with the types of its request and response. Their numbered
// fields may be added to. Any other change needs a new name.
type Method[Req, Resp any] string

type handler struct {
	// direct is the typed function, for calls to oneself.
	direct any
	wire   func(context.Context, []byte) ([]byte, error)
}

type request struct {
	Method string    `cbor:"1,keyasint,omitzero"`
	Body   codec.Raw `cbor:"2,keyasint,omitzero"`
}

type response struct {
	Err  *job.Error `cbor:"1,keyasint,omitzero"`
	Body codec.Raw  `cbor:"2,keyasint,omitzero"`
}

// Handle has f answer the method on n. Call it before Run. f's context ends if the caller gives up.
func (m Method[Req, Resp]) Handle(n *Node, f func(context.Context, Req) (Resp, error)) {
	n.handlers[string(m)] = handler{direct: f, wire: func(ctx context.Context, body []byte) ([]byte, error) {
		var req Req
		if err := codec.Decode(body, &req); err != nil {
			return nil, job.Errorf(job.CodeInvalid, "decoding a call of %s: %v", m, err)
		}
		resp, err := f(ctx, req)
		if err != nil {
			return nil, err
		}
		return encodeBody(resp)
	}}
}

// Call runs the method on a member, once. The handler's error comes back as a *job.Error. If the
// member cannot be reached or does not answer, the error has CodeUnavailable.
func (m Method[Req, Resp]) Call(ctx context.Context, n *Node, to job.NodeID, req Req) (resp Resp, err error) {
	if to != n.id {
		slots := n.lines.slotsFor(to)
		if err := slots.Acquire(ctx, 1); err != nil {
			return resp, n.unreachable(to, err)
		}
		defer slots.Release(1)
	}
	return m.call(ctx, n, to, req)
}

// call is Call without the queue, for this package's own few calls.
func (m Method[Req, Resp]) call(ctx context.Context, n *Node, to job.NodeID, req Req) (resp Resp, err error) {
	if to == n.id {
		if f, ok := n.handlers[string(m)].direct.(func(context.Context, Req) (Resp, error)); ok {
			return f(ctx, req)
		}
		return resp, unknownMethod(string(m))
	}
	l, err := n.lineTo(ctx, to)
	if err != nil {
		return resp, err
	}
	defer n.lines.put(l)
	return m.over(ctx, l, req)
}

// callAddr calls whoever is at a cluster address, member or not.
func (m Method[Req, Resp]) callAddr(ctx context.Context, n *Node, addr string, req Req) (resp Resp, err error) {
	link, err := n.dialAddr(ctx, addr, "", forCalls)
	if err != nil {
		return resp, err
	}
	defer link.Close()
	return m.over(ctx, n.newLine(link), req)
}

func (m Method[Req, Resp]) over(ctx context.Context, l *line, req Req) (resp Resp, err error) {
	body, err := encodeBody(req)
	if err != nil {
		return resp, err
	}
	answer, err := l.exchange(ctx, request{Method: string(m), Body: body})
	if err != nil {
		return resp, l.node.unreachable(l.peer.Node, err)
	}
	if answer.Err != nil {
		return resp, answer.Err
	}
	return resp, codec.Decode(answer.Body, &resp)
}

func encodeBody[T any](value T) ([]byte, error) {
	body := codec.Encode(value)
	if len(body) > MaxBody {
		return nil, job.Errorf(job.CodeLimit, "a message of %d bytes is over the limit of %d between nodes", len(body), MaxBody)
	}
	return body, nil
}

func unknownMethod(name string) error {
	return job.Errorf(job.CodeInternal, "the node does not know the call %q; its binary may be older", name)
}

func (n *Node) unreachable(id job.NodeID, cause error) error {
	return fmt.Errorf("%w: %w", job.Errorf(job.CodeUnavailable, "node %s does not answer", n.nameOf(id)), cause)
}

// serveCalls answers one caller. It goes on reading while a handler runs, to notice a hang-up.
func (n *Node) serveCalls(l *link) {
	ctx, cancel := context.WithCancel(n.life)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	defer l.Close()
	for {
		req, err := receive[request](l, maxFrame)
		if err != nil {
			return
		}
		running.Wait()
		running.Go(func() {
			var resp response
			var err error
			if resp.Body, err = n.dispatch(ctx, l.peer, req); err != nil {
				resp.Err = job.AsError(err)
			}
			if send(l, resp) != nil {
				l.Close()
			}
		})
	}
}

func (n *Node) dispatch(ctx context.Context, from greeting, req request) ([]byte, error) {
	h, ok := n.handlers[req.Method]
	switch {
	case !ok:
		return nil, unknownMethod(req.Method)
	case !n.isFellow(from) && req.Method != string(meetMethod) && req.Method != string(admitMethod):
		return nil, job.Errorf(job.CodeUnavailable, "only members may call %s", req.Method)
	}
	return h.wire(ctx, req.Body)
}

// line is a link that carries one call at a time. It is always being read, so that a line to a dead
// process is known to be broken before a call is risked on it.
type line struct {
	*link
	node    *Node
	answers chan response // Closed when the line breaks.
	spoiled bool
}

func (n *Node) newLine(link *link) *line {
	l := &line{link: link, node: n, answers: make(chan response, 1)}
	hangUp := func() {
		l.Close()
		close(l.answers)
	}
	started := n.crew.spawn(func() {
		defer hangUp()
		for {
			answer, err := receive[response](l, maxFrame)
			if err != nil {
				return
			}
			select {
			case l.answers <- answer:
			default:
				return // Nobody asked for it.
			}
		}
	})
	if !started {
		hangUp()
	}
	return l
}

func (l *line) exchange(ctx context.Context, req request) (response, error) {
	keep := context.AfterFunc(ctx, func() { l.Close() })
	if send(l, req) != nil {
		l.Close()
	}
	answer, ok := <-l.answers
	l.spoiled = !keep() || !ok
	switch {
	case ok:
		return answer, nil
	case ctx.Err() != nil:
		return answer, ctx.Err()
	}
	return answer, errLineBroke
}

func (l *line) usable() bool {
	select {
	case <-l.answers:
		return false
	default:
		return !l.spoiled && l.key == l.node.keys.Load().keys[0]
	}
}

// linePool keeps idle lines for the next call.
type linePool struct {
	mu    sync.Mutex
	idle  map[job.NodeID][]*line
	slots map[job.NodeID]*semaphore.Weighted
}

func (p *linePool) slotsFor(id job.NodeID) *semaphore.Weighted {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.slots[id] == nil {
		p.slots[id] = semaphore.NewWeighted(maxCalls)
	}
	return p.slots[id]
}

func (p *linePool) take(id job.NodeID) *line {
	p.mu.Lock()
	defer p.mu.Unlock()
	for last := len(p.idle[id]) - 1; last >= 0; last-- {
		l := p.idle[id][last]
		p.idle[id] = slices.Delete(p.idle[id], last, last+1)
		if l.usable() {
			return l
		}
		l.Close()
	}
	return nil
}

func (p *linePool) put(l *line) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if id := l.peer.Node; l.usable() && len(p.idle[id]) < maxIdle {
		p.idle[id] = append(p.idle[id], l)
	} else {
		l.Close()
	}
}

func (n *Node) lineTo(ctx context.Context, id job.NodeID) (*line, error) {
	if l := n.lines.take(id); l != nil {
		return l, nil
	}
	link, err := n.dial(ctx, id, forCalls)
	if err != nil {
		return nil, n.unreachable(id, err)
	}
	return n.newLine(link), nil
}
