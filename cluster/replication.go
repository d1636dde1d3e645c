package cluster

import (
	"io"
	"time"

	"github.com/hashicorp/raft"

	"carillon/cluster/internal/wait"
	"carillon/job"
)

// noticeDelay is how long the news of a commit may wait for an entry to travel with, if nobody on the
// follower is known to be waiting for it.
const noticeDelay = 5 * time.Millisecond

// transport is the shim as Raft uses it. On a leader it records how the followers answer.
type transport struct {
	*shim
	consensus *consensus
	guard     *guard
}

// Consumer gives Raft the messages that the guard has passed.
func (tr *transport) Consumer() <-chan raft.RPC { return tr.guard.passed }

// If the transport lacked this, Raft would turn pre-vote off with only a warning.
var _ raft.WithPreVote = (*transport)(nil)

// AppendEntries keeps trying while the follower is away. If it reported each failure, Raft would back
// off for up to 10 s, and leave a member that has come back waiting for that long.
func (tr *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	c := tr.consensus
	t := c.term()
	if t.number != req.Term || t.leader != c.id {
		return raft.ErrNotLeader
	}
	tr.guard.firstLeader(req.Term, c.id)
	f := c.follower(t, job.NodeID(id))
	trimBatch(req)
	for began := c.detector.now(); ; {
		err := tr.shim.AppendEntries(id, target, req, resp)
		if err == nil {
			f.noteAnswer(c.detector.now(), matchAfter(req, resp))
			return nil
		}
		// A member that is down is reported as such. This one answers, but not to these entries.
		if c.detector.since(began) > raftTimeout && c.detector.since(f.health().answeredAt) < maxSilence/2 && len(req.Entries) > 0 {
			c.log.WarnThrottled("cannot send the log to a member that is up; check the link to it, and its disk", "member", c.nameOf(f.id), "error", err)
		}
		if !wait.Pause(t.ctx, tick, nil) || !c.configuration().has(f.id) {
			return err
		}
	}
}

// InstallSnapshot tells the operator, since a large snapshot can keep a member waiting for long.
func (tr *transport) InstallSnapshot(id raft.ServerID, target raft.ServerAddress, req *raft.InstallSnapshotRequest,
	resp *raft.InstallSnapshotResponse, data io.Reader,
) error {
	began := time.Now()
	err := tr.shim.InstallSnapshot(id, target, req, resp, data)
	if c := tr.consensus; err == nil && resp.Success {
		c.log.Info("sent a member a snapshot", "member", c.nameOf(job.NodeID(id)), "bytes", req.Size, "took", time.Since(began).Round(time.Millisecond))
	}
	return err
}

// matchAfter is what an exchange proves about the follower's log.
func matchAfter(req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) logMatch {
	if !resp.Success {
		return logMatch{}
	}
	index, term := req.PrevLogEntry, req.PrevLogTerm
	if len(req.Entries) > 0 {
		last := req.Entries[len(req.Entries)-1]
		index, term = last.Index, last.Term
	}
	return logMatch{index: index, term: term, commit: min(req.LeaderCommitIndex, index)}
}

// follower returns the record of another node, for a term that this node leads. From the first call on,
// that node is told of commits.
func (c *consensus) follower(t *term, id job.NodeID) *follower {
	f, made := t.follower(id, c.detector.now())
	if made {
		c.tasks.Go(func() { c.sendCommits(t, f) })
	}
	return f
}

// sendCommits tells a follower of each commit at once. Raft would leave that to the next entry, or
// else to commitTimeout, and every read on the follower would wait for it.
func (c *consensus) sendCommits(t *term, f *follower) {
	r := c.replica()
	for {
		select {
		case <-f.news:
		case <-t.ctx.Done():
			return
		}
		if _, _, urgent := f.nextNotice(r.CommitIndex()); !urgent {
			wait.Pause(t.ctx, noticeDelay, f.hurry)
		}
		m, due, _ := f.nextNotice(r.CommitIndex())
		if !due {
			continue
		}
		accepted := r.shim.sendCommit(f.id, t.number, m)
		if accepted {
			f.noteAnswer(c.detector.now(), m)
		}
	}
}
