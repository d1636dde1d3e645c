package cluster

// This file holds all that relies on how hashicorp/raft works inside: the messages that we make up for
// it or keep from it, and the texts in its log. Each assumption has a test in raftshim_test.go. Read
// both when the library's version changes.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"carillon/cluster/internal/throttle"
	"carillon/job"
)

const maxRaftConns = 3

// shim is Raft's network transport, with the messages that we add and the heartbeats that we hold back.
// Addresses are node ids.
type shim struct {
	*raft.NetworkTransport
	id job.NodeID
	// raft is set once Raft has started, which needs the transport first.
	raft atomic.Pointer[raft.Raft]
}

// newShim carries Raft over the streams that dial opens and that arrive on incoming.
func newShim(id job.NodeID, dial func(job.NodeID) (net.Conn, error), incoming <-chan net.Conn, log hclog.Logger) *shim {
	return &shim{id: id, NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: newStreams(id, dial, incoming), Logger: log, Timeout: raftTimeout, MaxPool: maxRaftConns,
		// This turns pipelining off. A pipeline would bypass AppendEntries, where we watch the followers.
		MaxRPCsInFlight:         1,
		MsgpackUseNewTimeFormat: true,
	})}
}

// anonymous is the header of a message from no server. Raft does not take its sender for the leader.
var anonymous = raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}

// becomeFollower makes a leader or candidate a follower that knows no leader, by an empty AppendEntries
// in the given term. Like a restart, that is safe at any moment. Raft ignores it if the term is over.
func (s *shim) becomeFollower(term uint64) error {
	req := &raft.AppendEntriesRequest{RPCHeader: anonymous, Term: term}
	return s.AppendEntries(raft.ServerID(s.id), raft.ServerAddress(s.id), req, &raft.AppendEntriesResponse{})
}

// startElection has Raft call an election now, by the TimeoutNow that ends a leadership transfer. The
// other voters take part even if they still believe in a leader.
func (s *shim) startElection() error {
	// A candidate would ignore the message and wait for its election timeout, so it is made a follower first.
	if r := s.raft.Load(); r.State() == raft.Candidate {
		if err := s.becomeFollower(r.CurrentTerm() + 1); err != nil {
			return err
		}
	}
	req := &raft.TimeoutNowRequest{RPCHeader: anonymous}
	return s.TimeoutNow(raft.ServerID(s.id), raft.ServerAddress(s.id), req, &raft.TimeoutNowResponse{})
}

// logMatch says that a follower's log matches the leader's up to index, an entry of the given term, and
// that it is committed up to commit, which is no higher.
type logMatch struct{ index, term, commit uint64 }

// sendCommit tells a follower of a commit, with the empty AppendEntries that Raft itself would send
// only after CommitTimeout. It reports whether the follower accepted it.
func (s *shim) sendCommit(to job.NodeID, term uint64, m logMatch) bool {
	// The term is checked after the caller has read the commit index. An index that was learnt in a
	// later term says nothing about the entries that this node sent as leader.
	if s.raft.Load().CurrentTerm() != term {
		return false
	}
	req := &raft.AppendEntriesRequest{
		RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(s.id), Addr: []byte(s.id)},
		Term:      term, PrevLogEntry: m.index, PrevLogTerm: m.term, LeaderCommitIndex: m.commit,
	}
	var resp raft.AppendEntriesResponse
	err := s.AppendEntries(raft.ServerID(to), raft.ServerAddress(to), req, &resp)
	return err == nil && resp.Success
}

var errNotFollowing = errors.New("this node does not follow in that term")

// SetHeartbeatHandler lets only heartbeats that change nothing take Raft's fast path. Raft handles
// them beside its main loop, so a new term could arrive that way while the loop counts a vote or
// appends as leader, and it would go on to lead in a term that another node has won. The leader's
// other messages bring the term through the main loop.
func (s *shim) SetHeartbeatHandler(handle func(raft.RPC)) {
	s.NetworkTransport.SetHeartbeatHandler(func(rpc raft.RPC) {
		req, ok := rpc.Command.(*raft.AppendEntriesRequest)
		if r := s.raft.Load(); ok && r != nil && r.CurrentTerm() == req.Term && r.State() == raft.Follower {
			handle(rpc)
		} else {
			rpc.Respond(&raft.AppendEntriesResponse{}, errNotFollowing)
		}
	})
}

// streams is the network as Raft sees it. A node's own id leads to a pipe in memory, since a connection
// is the only way to hand Raft a message, and this one must work when the network does not.
type streams struct {
	id       job.NodeID
	dial     func(job.NodeID) (net.Conn, error)
	incoming <-chan net.Conn
	fromSelf chan net.Conn
	open     context.Context
	close    context.CancelFunc

	mu    sync.Mutex
	pipes []net.Conn
}

func newStreams(id job.NodeID, dial func(job.NodeID) (net.Conn, error), incoming <-chan net.Conn) *streams {
	s := &streams{id: id, dial: dial, incoming: incoming, fromSelf: make(chan net.Conn)}
	s.open, s.close = context.WithCancel(context.Background())
	return s
}

func (s *streams) Accept() (net.Conn, error) {
	select {
	case conn := <-s.incoming:
		return conn, nil
	case conn := <-s.fromSelf:
		return conn, nil
	case <-s.open.Done():
		return nil, net.ErrClosed
	}
}

func (s *streams) Dial(address raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	if id := job.NodeID(address); id != s.id {
		return s.dial(id)
	}
	near, far := net.Pipe()
	s.mu.Lock()
	s.pipes = append(s.pipes, near)
	s.mu.Unlock()
	select {
	case s.fromSelf <- far:
	case <-s.open.Done():
		far.Close()
	}
	return near, nil
}

// Close also closes the pipes, since Raft leaves its pooled connections open and reads them for ever.
func (s *streams) Close() error {
	s.close()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, pipe := range s.pipes {
		pipe.Close()
	}
	return nil
}

func (s *streams) Addr() net.Addr { return nodeAddr(s.id) }

type nodeAddr job.NodeID

func (nodeAddr) Network() string  { return "carillon" }
func (a nodeAddr) String() string { return string(a) }

// routineErrors are what Raft logs when a peer or the leadership is lost. The node reports those events
// in its own words.
var routineErrors = []string{
	"failed to appendEntries to", "failed to heartbeat to", "failed to make requestVote RPC",
	"failed to decode incoming command", "failed to flush response", "failed to accept connection",
	"peer has newer term, stopping replication",
}

// raftLogger passes Raft's log on. Only errors that are not routine rise above debug level.
func raftLogger(to *throttle.Logger) hclog.Logger {
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	logger.RegisterSink(raftSink{to})
	return logger
}

type raftSink struct{ log *throttle.Logger }

func (s raftSink) Accept(_ string, level hclog.Level, message string, args ...any) {
	serious := level >= hclog.Error && !slices.Contains(routineErrors, message)
	if !serious && !s.log.Enabled(context.Background(), slog.LevelDebug) {
		return
	}
	texts := make([]any, len(args))
	for i, arg := range args {
		if err, ok := arg.(error); ok && errors.Is(err, raft.ErrLogNotFound) {
			serious = false // A follower needs entries that were compacted, and Raft sends it a snapshot instead.
		}
		if format, ok := arg.(hclog.Format); ok && len(format) > 0 {
			arg = fmt.Sprintf(fmt.Sprint(format[0]), format[1:]...)
		}
		texts[i] = fmt.Sprint(arg)
	}
	if serious {
		s.log.WarnThrottled("raft: "+message, texts...)
	} else {
		s.log.Debug("raft: "+message, texts...)
	}
}
