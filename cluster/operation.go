package cluster

import (
	"context"
	"time"

	"carillon/cluster/peer"
	"carillon/fsm"
	"carillon/job"
)

// operation names a change that an administrator asks of the leader. It must be safe to repeat.
type operation[Req, Resp any] string

// order is a request with who made it.
type order[Req any] struct {
	Actor   fsm.Actor `cbor:"1,keyasint,omitzero"`
	Request Req       `cbor:"2,keyasint,omitzero"`
}

func (o operation[Req, Resp]) method() peer.Method[order[Req], Resp] {
	return peer.Method[order[Req], Resp](o + ".by")
}

// version1 is the method of format version 1, which names no actor.
func (o operation[Req, Resp]) version1() peer.Method[Req, Resp] { return peer.Method[Req, Resp](o) }

// handle has the leader answer with f, exclusively. An order may have waited long for its turn, and not
// all that it does is a command, so its actor is judged before it starts.
func (o operation[Req, Resp]) handle(l *leader, f func(context.Context, fsm.Actor, Req) (Resp, error)) {
	carryOut := exclusively(l, func(ctx context.Context, order order[Req]) (resp Resp, err error) {
		if order.Actor != (fsm.Actor{}) {
			if err := l.machine.Authorise(order.Actor, job.System, fsm.Administer, time.Now().Unix()); err != nil {
				return resp, err
			}
		}
		return f(ctx, order.Actor, order.Request)
	})
	o.method().Handle(l.net, carryOut)
	o.version1().Handle(l.net, func(ctx context.Context, req Req) (Resp, error) { return carryOut(ctx, order[Req]{Request: req}) })
}

func (o operation[Req, Resp]) ask(ctx context.Context, c *consensus, actor fsm.Actor, req Req) (Resp, error) {
	if fsm.Get(c.machine, (*fsm.State).Version) == 1 {
		return callLeader(ctx, c, o.version1(), req)
	}
	return callLeader(ctx, c, o.method(), order[Req]{actor, req})
}
