package peer

import (
	"context"
	"net"
	"sync"
	"time"

	"carillon/cluster/internal/wait"
	"carillon/codec"
	"carillon/job"
)

const acceptRetry = 100 * time.Millisecond

// Serve starts answering other nodes. Register the handlers first.
func (n *Network) Serve() { n.tasks.Go(n.accept) }

// OpenToRaft lets members open Raft streams to this node, which are refused until then.
func (n *Network) OpenToRaft() { n.raftOpen.Store(true) }

// RaftConns delivers the streams that members open with DialRaft. The receiver must close them.
func (n *Network) RaftConns() <-chan net.Conn { return n.raftConns }

func (n *Network) accept() {
	door := newDoor(n.config.Strangers)
	for {
		conn, err := n.listener.Accept()
		if err != nil {
			if !wait.Pause(n.life, acceptRetry, nil) {
				return
			}
			n.config.Log.WarnThrottled("cannot accept connections from other nodes", "error", err)
			continue
		}
		caller, err := door.admit(n.life, conn)
		if err != nil {
			return
		}
		started := n.tasks.Go(func() {
			l, err := n.establish(n.life, caller, n.server, n.answer)
			caller.leave()
			switch {
			case err != nil:
				n.config.Log.Debug("turned a connection away", "from", conn.RemoteAddr(), "error", err)
			case l.peer.Purpose == forRaft:
				n.handToRaft(l)
			default:
				n.serveCalls(l)
			}
		})
		if !started {
			caller.Close()
			return
		}
	}
}

func (n *Network) handToRaft(l *link) {
	select {
	case n.raftConns <- l:
	case <-n.life.Done():
		l.Close()
	}
}

// serveCalls answers one caller. It goes on reading while a handler runs, so that it can cancel the
// handler if the caller hangs up.
func (n *Network) serveCalls(l *link) {
	ctx, cancel := context.WithCancel(n.life)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	defer l.Close()
	for {
		req, err := receive(l, maxFrame, codec.Decode[request])
		if err != nil {
			return
		}
		running.Wait()
		running.Go(func() {
			body, err := n.dispatch(ctx, l.peer, req)
			resp := response{Body: body}
			if err != nil {
				resp.Err = job.AsError(err)
			}
			if send(l, resp) != nil {
				l.Close()
			}
		})
	}
}

func (n *Network) dispatch(ctx context.Context, from Greeting, req request) ([]byte, error) {
	h, ok := n.handlers[req.Method]
	switch {
	case !ok:
		return nil, unknownMethod(req.Method)
	case !h.open && !n.SameCluster(from):
		return nil, job.Errorf(job.CodeUnavailable, "only members may call %s", req.Method)
	}
	return h.remote(ctx, req.Body)
}
