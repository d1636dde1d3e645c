package cluster

// This file lets the log and snapshots cross a slow link. Raft bounds a message by its number of entries, and
// gives it a fixed time whatever its size.

import (
	"net"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"carillon/job"
)

const (
	// appendBytes bounds the entries in one message. A larger entry goes alone.
	appendBytes = 1 << 20
	// slowestLink is the lowest rate, in bytes a second, that a transfer is given time for.
	slowestLink = 32 << 10
	// maxBuffered is how much the kernel may have accepted from us and not yet delivered.
	maxBuffered = 4 << 20
)

// trimBatch drops the entries that are beyond appendBytes. Raft reads from the request how far the follower
// has got, and sends the rest next.
func trimBatch(req *raft.AppendEntriesRequest) {
	size, last := 0, req.PrevLogEntry
	for i, entry := range req.Entries {
		size += len(entry.Data)
		if size > appendBytes && i > 0 {
			req.Entries = req.Entries[:i]
			break
		}
		last = entry.Index
	}
	// A follower would take the commit index for true of whatever its log holds beyond this message.
	req.LeaderCommitIndex = min(req.LeaderCommitIndex, last)
}

// dialRaft opens a stream whose deadline moves on while it makes progress.
func (c *consensus) dialRaft(to job.NodeID) (net.Conn, error) {
	conn, err := c.net.DialRaft(to)
	if err != nil {
		return nil, err
	}
	return &patientConn{Conn: conn}, nil
}

// patientConn fails a call for standing still, and not for being long. Raft uses it from one goroutine at a time.
type patientConn struct {
	net.Conn
	sent int // Since the call began.
}

// SetDeadline is how Raft begins a call.
func (c *patientConn) SetDeadline(t time.Time) error {
	c.sent = 0
	return c.Conn.SetDeadline(t)
}

func (c *patientConn) Write(p []byte) (written int, err error) {
	for part := range slices.Chunk(p, slowestLink) {
		c.sent += len(part)
		draining := time.Duration(min(c.sent, maxBuffered)/slowestLink) * time.Second
		if err := c.Conn.SetDeadline(time.Now().Add(raftTimeout + draining)); err != nil {
			return written, err
		}
		n, err := c.Conn.Write(part)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}
