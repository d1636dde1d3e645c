package cluster

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"carillon/job"
)

// streams is the network as Raft sees it: links, addressed by node id.
type streams struct {
	node     *Node
	incoming chan net.Conn
	open     context.Context
	close    context.CancelFunc
	mu       sync.Mutex
	pipes    []net.Conn
}

func newStreams(n *Node) *streams {
	s := &streams{node: n, incoming: make(chan net.Conn)}
	s.open, s.close = context.WithCancel(context.Background())
	return s
}

func (s *streams) offer(conn net.Conn) {
	select {
	case s.incoming <- conn:
	case <-s.open.Done():
		conn.Close()
	}
}

func (s *streams) Accept() (net.Conn, error) {
	select {
	case conn := <-s.incoming:
		return conn, nil
	case <-s.open.Done():
		return nil, net.ErrClosed
	}
}

func (s *streams) Dial(address raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	if id := job.NodeID(address); id != s.node.id {
		l, err := s.node.dial(s.node.life, id, forRaft)
		if err != nil {
			return nil, err
		}
		return l, nil
	}
	near, far := net.Pipe()
	s.mu.Lock()
	s.pipes = append(s.pipes, near)
	s.mu.Unlock()
	s.offer(far)
	return near, nil
}

func (s *streams) Close() error {
	s.close()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, pipe := range s.pipes {
		pipe.Close()
	}
	return nil
}

func (s *streams) Addr() net.Addr { return nodeAddr(s.node.id) }

type nodeAddr job.NodeID

func (nodeAddr) Network() string  { return "carillon" }
func (a nodeAddr) String() string { return string(a) }

// transport shows the leader how its followers answer, and screens heartbeats.
type transport struct {
	*raft.NetworkTransport
	node *Node
}

// Without this, Raft would turn pre-vote off with only a warning.
var _ raft.WithPreVote = (*transport)(nil)

func newTransport(n *Node) *transport {
	return &transport{node: n, NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: n.streams, Logger: n.calm.forRaft(), Timeout: backstop, MaxPool: maxRaftConns,
		MaxRPCsInFlight:         1, // No pipeline, which would bypass AppendEntries.
		MsgpackUseNewTimeFormat: true,
	})}
}

var errNotFollowing = errors.New("this node does not follow in that term")

// SetHeartbeatHandler lets only heartbeats that change nothing take Raft's short cut. Raft handles
// them beside its main loop, so a new term could arrive that way while the loop counts a vote or
// appends as leader, and it would go on to lead in a term that another node has won. The leader's
// other messages bring the term through the loop.
func (t *transport) SetHeartbeatHandler(handle func(raft.RPC)) {
	t.NetworkTransport.SetHeartbeatHandler(func(rpc raft.RPC) {
		req, ok := rpc.Command.(*raft.AppendEntriesRequest)
		if c := t.node.core.Load(); ok && c != nil && c.CurrentTerm() == req.Term && c.State() == raft.Follower {
			handle(rpc)
		} else {
			rpc.Respond(&raft.AppendEntriesResponse{}, errNotFollowing)
		}
	})
}

// AppendEntries keeps trying while the follower is away. If it reported each failure, Raft would back
// off for up to 10 s, and leave a member that has come back waiting for that long.
func (t *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	r := t.node.currentReign()
	if r.term != req.Term || r.leader != t.node.id {
		return raft.ErrNotLeader
	}
	f := t.node.followerOf(r, job.NodeID(id))
	for {
		err := t.NetworkTransport.AppendEntries(id, target, req, resp)
		if err == nil {
			f.answered(t.node.lookout.now(), req, resp)
			return nil
		}
		if !pause(r.ctx, tick, nil) || !t.node.core.Load().seats().has(job.NodeID(id)) {
			return err
		}
	}
}

// newsDelay is how long the news of a commit may wait for an entry to travel with, if nobody on the
// follower is known to want it.
const newsDelay = 5 * time.Millisecond

// tellCommits sends a follower the empty message that Raft would send only at its next beat.
func (n *Node) tellCommits(r *reign, f *follower) {
	c := n.core.Load()
	for {
		select {
		case <-f.news:
		case <-r.ctx.Done():
			return
		}
		if _, wanted := f.untold(c.CommitIndex()); !wanted {
			pause(r.ctx, newsDelay, f.hurry)
		}
		req, _ := f.untold(c.CommitIndex())
		// The term is read last: a commit index learnt in a later one says nothing about this one's entries.
		if req == nil || c.CurrentTerm() != r.term {
			continue
		}
		req.Term = r.term
		req.RPCHeader = raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(n.id), Addr: []byte(n.id)}
		var resp raft.AppendEntriesResponse
		if c.transport.NetworkTransport.AppendEntries(raft.ServerID(f.id), raft.ServerAddress(f.id), req, &resp) == nil && resp.Success {
			f.answered(n.lookout.now(), req, &resp)
		}
	}
}
