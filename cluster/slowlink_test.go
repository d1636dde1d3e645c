package cluster

import (
	"context"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"
)

// meteredConn notes the most that has been written with no answer in between.
type meteredConn struct {
	net.Conn
	unanswered atomic.Int64
	most       *atomic.Int64
}

func (c *meteredConn) Write(p []byte) (int, error) {
	if size := c.unanswered.Add(int64(len(p))); size > c.most.Load() {
		c.most.Store(size)
	}
	return c.Conn.Write(p)
}

func (c *meteredConn) Read(p []byte) (int, error) {
	defer c.unanswered.Store(0)
	return c.Conn.Read(p)
}

func TestNewMemberGetsTheLogInBoundedMessages(t *testing.T) {
	t.Parallel()
	var most atomic.Int64
	first := startCluster(t, 1, func(s *site) {
		s.config.dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := s.dial(ctx, network, addr)
			return &meteredConn{Conn: conn, most: &most}, err
		}
	})[0]
	const jobs = 30
	for range jobs {
		first.create(strings.Repeat("x", 200<<10))
	}
	expectJobs(t, jobs, newSite(t, "new", first).start().ready())
	if most.Load() > appendBytes*5/4 {
		t.Fatalf("one message had %d bytes", most.Load())
	}
}

func TestEntryOverTheBoundGoesAlone(t *testing.T) {
	req := &raft.AppendEntriesRequest{LeaderCommitIndex: 9, Entries: []*raft.Log{{Index: 4, Data: make([]byte, 2*appendBytes)}, {Index: 5}}}
	trimBatch(req)
	if len(req.Entries) != 1 || req.LeaderCommitIndex != 4 {
		t.Fatalf("%d entries are left, committed up to %d", len(req.Entries), req.LeaderCommitIndex)
	}
}

func TestTransferMayTakeLongButNotStandStill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		go func() {
			for range MaxCommand / slowestLink {
				<-time.After(time.Second)
				_, _ = io.CopyN(io.Discard, far, slowestLink)
			}
		}()
		conn := &patientConn{Conn: near}
		check(t, conn.SetDeadline(time.Now().Add(raftTimeout)))
		_, err := conn.Write(make([]byte, MaxCommand))
		check(t, err)
		_, err = conn.Write([]byte("nobody reads this"))
		expectError(t, err, "timeout")
	})
}
