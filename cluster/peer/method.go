package peer

import (
	"context"

	"carillon/codec"
	"carillon/job"
)

const (
	// MaxBody is the largest encoded request or response.
	MaxBody  = 32 << 20
	maxFrame = MaxBody + 4096
)

// Method names a call between nodes, with the types of its request and response. They may gain
// numbered fields that have a since tag. Any other change needs a new name.
type Method[Req, Resp any] string

type handler struct {
	// local is the typed function, for a node's calls to itself. Its type differs from method to method.
	local  any
	remote func(context.Context, []byte) ([]byte, error)
	// open is set if nodes outside the cluster may call it.
	open bool
}

type request struct {
	Method string    `cbor:"1,keyasint,omitzero"`
	Body   codec.Raw `cbor:"2,keyasint,omitzero"`
}

type response struct {
	Err  *job.Error `cbor:"1,keyasint,omitzero"`
	Body codec.Raw  `cbor:"2,keyasint,omitzero"`
}

// Handle has f answer the method for members. Call it before Serve. f's context ends if the caller gives up.
func (m Method[Req, Resp]) Handle(n *Network, f func(context.Context, Req) (Resp, error)) {
	n.handlers[string(m)] = handler{local: f, remote: m.decoding(f)}
}

// HandleOpen is Handle for a method that any holder of the key may call, such as a node that wants to join.
func (m Method[Req, Resp]) HandleOpen(n *Network, f func(context.Context, Req) (Resp, error)) {
	n.handlers[string(m)] = handler{local: f, remote: m.decoding(f), open: true}
}

func (m Method[Req, Resp]) decoding(f func(context.Context, Req) (Resp, error)) func(context.Context, []byte) ([]byte, error) {
	return func(ctx context.Context, body []byte) ([]byte, error) {
		var req Req
		if err := codec.Decode(body, &req); err != nil {
			return nil, job.Errorf(job.CodeInvalid, "decoding a call of %s: %v", m, err)
		}
		resp, err := f(ctx, req)
		if err != nil {
			return nil, err
		}
		return encodeBody(resp)
	}
}

// Call runs the method on a member, once. The handler's error comes back as a *job.Error. The error
// has CodeUnavailable if the member cannot be reached or does not answer, and CodeConflict if the
// request sets a field that the member is too old to know.
func (m Method[Req, Resp]) Call(ctx context.Context, n *Network, to job.NodeID, req Req) (resp Resp, err error) {
	if to == n.config.Node {
		if f, ok := n.handlers[string(m)].local.(func(context.Context, Req) (Resp, error)); ok {
			return f(ctx, req)
		}
		return resp, unknownMethod(string(m))
	}
	conn, err := n.Acquire(ctx, to)
	if err != nil {
		return resp, err
	}
	defer conn.Release()
	return m.CallOn(ctx, conn, req)
}

// CallQueued is Call, but waits its turn if many queued calls to that member are in flight. Each call
// takes a connection, so those whose number is up to users must be bounded. A Call never waits for them.
func (m Method[Req, Resp]) CallQueued(ctx context.Context, n *Network, to job.NodeID, req Req) (resp Resp, err error) {
	if to != n.config.Node {
		slots := n.pool.slotsFor(to)
		if err := slots.Acquire(ctx, 1); err != nil {
			return resp, n.Unreachable(to, err)
		}
		defer slots.Release(1)
	}
	return m.Call(ctx, n, to, req)
}

// CallAddr calls whoever is at a cluster address, member or not.
func (m Method[Req, Resp]) CallAddr(ctx context.Context, n *Network, addr string, req Req) (resp Resp, err error) {
	l, err := n.dialAddr(ctx, addr, "", forCalls)
	if err != nil {
		return resp, err
	}
	defer l.Close()
	return m.CallOn(ctx, n.newConn(l), req)
}

// CallOn is Call on a connection that the caller has acquired.
func (m Method[Req, Resp]) CallOn(ctx context.Context, c *Conn, req Req) (resp Resp, err error) {
	callee := c.link.peer.Node
	if needed := codec.Needs(&req); needed > c.link.version {
		return resp, job.Errorf(job.CodeConflict, "this call of %s needs format version %d, but node %s speaks only %d: upgrade it first",
			m, needed, c.network.config.NameOf(callee), c.link.version)
	}
	body, err := encodeBody(req)
	if err != nil {
		return resp, err
	}
	answer, err := c.exchange(ctx, request{Method: string(m), Body: body})
	if err != nil {
		return resp, c.network.Unreachable(callee, err)
	}
	if answer.Err != nil {
		return resp, answer.Err
	}
	err = codec.DecodeKnown(answer.Body, &resp)
	return resp, err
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
