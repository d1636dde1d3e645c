package cluster

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"carillon/cluster/internal/throttle"
	"carillon/job"
)

// bareCluster is the library's Raft over shims and pipes, with nothing else of a node. Its timeouts are
// an hour long, so all that happens is caused by the test.
type bareCluster struct {
	t        *testing.T
	log      hclog.InterceptLogger
	incoming map[job.NodeID]chan net.Conn
	cut      sync.Map // The ids of the servers that cannot be reached.
	refused  atomic.Int32
	logged   sync.Map // The texts that the library has logged as errors.
}

type bareServer struct {
	*raft.Raft
	shim *shim
	fsm  *raft.MockFSM
}

// startBare starts three voters. Each holds one command at index 2 and term 1, not known to be committed.
func startBare(t *testing.T) (cluster *bareCluster, a, b, c bareServer) {
	t.Parallel()
	cluster = &bareCluster{
		t: t, log: hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard}), incoming: map[job.NodeID]chan net.Conn{},
	}
	cluster.log.RegisterSink(cluster)
	var voters raft.Configuration
	for _, id := range []job.NodeID{"a", "b", "c"} {
		cluster.incoming[id] = make(chan net.Conn)
		voters.Servers = append(voters.Servers, raft.Server{ID: raft.ServerID(id), Address: raft.ServerAddress(id)})
	}
	return cluster, cluster.start("a", voters), cluster.start("b", voters), cluster.start("c", voters)
}

func (c *bareCluster) start(id job.NodeID, voters raft.Configuration) bareServer {
	config := raftConfig(id, c.log)
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout, config.CommitTimeout = time.Hour, time.Hour, time.Hour, time.Hour
	s := bareServer{shim: newShim(id, c.dial, c.incoming[id], c.log), fsm: new(raft.MockFSM)}
	store, snapshots := raft.NewInmemStore(), raft.NewInmemSnapshotStore()
	check(c.t, raft.BootstrapCluster(config, store, store, snapshots, s.shim, voters))
	check(c.t, store.StoreLog(&raft.Log{Index: 2, Term: 1, Data: []byte("command")}))
	var err error
	s.Raft, err = raft.NewRaft(config, s.fsm, store, store, snapshots, s.shim)
	check(c.t, err)
	s.shim.raft.Store(s.Raft)
	c.t.Cleanup(func() { check(c.t, s.Shutdown().Error()) })
	return s
}

func (c *bareCluster) dial(to job.NodeID) (net.Conn, error) {
	if _, cut := c.cut.Load(to); cut {
		c.refused.Add(1)
		return nil, errors.New("cut off")
	}
	near, far := net.Pipe()
	context.AfterFunc(c.t.Context(), func() { far.Close() })
	select {
	case c.incoming[to] <- far:
	case <-c.t.Context().Done():
	}
	return near, nil
}

func (c *bareCluster) cutOff(ids ...job.NodeID) {
	for _, id := range ids {
		c.cut.Store(id, true)
	}
}

func (c *bareCluster) Accept(_ string, level hclog.Level, message string, _ ...any) {
	if level == hclog.Error {
		c.logged.Store(message, true)
	}
}

// elect returns once s leads, and the given followers hold its whole log.
func (c *bareCluster) elect(s bareServer, followers ...bareServer) {
	c.t.Helper()
	check(c.t, s.shim.startElection())
	eventually(c.t, "it leads", func() bool { return s.State() == raft.Leader })
	check(c.t, s.Barrier(0).Error())
	for _, f := range followers {
		eventually(c.t, "a follower has caught up", func() bool { return f.LastIndex() == s.LastIndex() })
	}
}

func TestRaftElectsAtOnceEvenOverALiveLeader(t *testing.T) {
	cluster, a, b, c := startBare(t)
	cluster.elect(a, b, c)
	cluster.elect(b, a, c)
	if a.State() != raft.Follower || b.CurrentTerm() != 3 {
		t.Fatalf("the first leader is a %v, and the term is %d", a.State(), b.CurrentTerm())
	}
}

func TestRaftCandidateCanStartAnotherElection(t *testing.T) {
	cluster, a, b, c := startBare(t)
	cluster.cutOff("b", "c")
	check(t, a.shim.startElection())
	eventually(t, "both requests for votes have failed", func() bool { return cluster.refused.Load() == 2 })
	if a.State() != raft.Candidate {
		t.Fatalf("it is a %v", a.State())
	}
	cluster.cut.Clear()
	cluster.elect(a, b, c)
}

func TestRaftLeaderStepsDownAndFailsItsFutures(t *testing.T) {
	cluster, a, b, c := startBare(t)
	cluster.elect(a, b, c)
	term, last := a.CurrentTerm(), a.LastIndex()
	check(t, a.shim.becomeFollower(term-1))
	if a.State() != raft.Leader {
		t.Fatal("a message from an earlier term made it step down")
	}

	check(t, errors.Join(b.Shutdown().Error(), c.Shutdown().Error()))
	cluster.cutOff("b", "c")
	pending := a.Apply([]byte("never committed"), 0)
	eventually(t, "the entry is in its log", func() bool { return a.LastIndex() > last })
	check(t, a.shim.becomeFollower(term))
	if err := pending.Error(); !errors.Is(err, raft.ErrLeadershipLost) {
		t.Fatalf("the future ended with %v", err)
	}
	if _, leader := a.LeaderWithID(); a.State() != raft.Follower || leader != "" || a.CurrentTerm() != term {
		t.Fatalf("it is a %v of %q in term %d", a.State(), leader, a.CurrentTerm())
	}
}

func TestRaftFollowerAppliesOnACommitNotice(t *testing.T) {
	_, a, b, _ := startBare(t)
	if a.shim.sendCommit("b", 1, logMatch{index: 3, term: 1, commit: 3}) {
		t.Fatal("a notice of an entry that the follower lacks was accepted")
	}
	if a.shim.sendCommit("b", 2, logMatch{index: 2, term: 1, commit: 2}) {
		t.Fatal("a notice went out in a term that is not the sender's")
	}
	if b.CommitIndex() != 0 {
		t.Fatalf("the follower has committed up to %d", b.CommitIndex())
	}
	if !a.shim.sendCommit("b", 1, logMatch{index: 2, term: 1, commit: 2}) {
		t.Fatal("a true notice was rejected")
	}
	eventually(t, "the follower has applied the command", func() bool { return len(b.fsm.Logs()) == 1 })
	if _, leader := b.LeaderWithID(); leader != "a" {
		t.Fatalf("after the notice it follows %q", leader)
	}
}

func TestRaftTakesANewTermOnlyThroughItsMainLoop(t *testing.T) {
	cluster, a, b, c := startBare(t)
	cluster.elect(a, b, c)
	check(t, a.VerifyLeader().Error()) // This needs the library's own heartbeats to pass.

	term := a.CurrentTerm()
	send := func(to raft.ServerID, req raft.AppendEntriesRequest) error {
		req.RPCHeader = raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte("c"), Addr: []byte("c")}
		return c.shim.AppendEntries(to, raft.ServerAddress(to), &req, new(raft.AppendEntriesResponse))
	}
	expectError(t, send("a", raft.AppendEntriesRequest{Term: term}), errNotFollowing.Error())
	expectError(t, send("b", raft.AppendEntriesRequest{Term: term + 1}), errNotFollowing.Error())
	if a.State() != raft.Leader || b.CurrentTerm() != term {
		t.Fatal("a heartbeat changed a role or a term")
	}
	check(t, send("b", raft.AppendEntriesRequest{Term: term + 1, PrevLogEntry: 1, PrevLogTerm: 1}))
	if b.CurrentTerm() != term+1 {
		t.Fatal("a message that names an entry did not bring the new term")
	}
}

// deafConn fails to read, so its user hangs up before the answer is written.
type deafConn struct{ net.Conn }

func (deafConn) Read([]byte) (int, error) { return 0, io.ErrClosedPipe }

func TestRaftStillLogsEachRoutineError(t *testing.T) {
	cluster, a, b, _ := startBare(t)
	expectLogged := func(texts ...string) {
		t.Helper()
		for _, text := range texts {
			eventually(t, "the library logs "+text, func() bool { _, ok := cluster.logged.Load(text); return ok })
		}
	}
	// A voter is away during an election, replication and a round of heartbeats.
	cluster.cutOff("c")
	cluster.elect(a, b)
	check(t, a.VerifyLeader().Error())
	expectLogged("failed to heartbeat to")

	// A follower has moved on to a later term.
	check(t, b.shim.becomeFollower(a.CurrentTerm()+1))
	a.Apply([]byte("too late"), 0)

	// One caller sends what is no message, and another hangs up early.
	conn, err := cluster.dial("b")
	check(t, err)
	_, err = conn.Write([]byte{0xff})
	check(t, err)
	deaf := newShim("d", func(to job.NodeID) (net.Conn, error) {
		conn, err := cluster.dial(to)
		return deafConn{conn}, err
	}, nil, cluster.log)
	defer deaf.Close()
	stale := &raft.AppendEntriesRequest{RPCHeader: anonymous}
	expectError(t, deaf.AppendEntries("b", "b", stale, new(raft.AppendEntriesResponse)), io.ErrClosedPipe.Error())

	// The streams close before the transport does.
	closed := newStreams("e", nil, nil)
	check(t, closed.Close())
	defer raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{Stream: closed, Logger: cluster.log}).Close()

	expectLogged(routineErrors...)
}

func TestRaftDoesNotFloodTheLog(t *testing.T) {
	var out bytes.Buffer
	log := raftLogger(throttle.NewLogger(slog.New(slog.NewTextHandler(&out, nil))))
	for range 100 {
		log.Error("failed to heartbeat to", "error", io.EOF)
		log.Error("failed to get log", "error", raft.ErrLogNotFound)
		log.Error("failed to get log", "error", errors.New("bad page"))
	}
	if text := out.String(); strings.Count(text, "\n") != 1 || !strings.Contains(text, "bad page") {
		t.Fatalf("the log is:\n%s", text)
	}
}
