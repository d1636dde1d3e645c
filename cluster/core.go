package cluster

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"carillon/job"
)

const (
	// backstop is all of Raft's own timeouts. The lookout acts long before, unless the node is too busy.
	backstop = 10 * time.Second
	// beat is the least time between the leader's messages to an idle follower. The most is twice that.
	beat         = 150 * time.Millisecond
	cachedLogs   = 128
	maxRaftConns = 3
)

// core is the part of a node that exists only once it belongs to a cluster.
type core struct {
	*raft.Raft
	id        raft.ServerID
	store     *store
	applier   *applier
	transport *transport
}

func raftConfig(id job.NodeID, log hclog.Logger) *raft.Config {
	c := raft.DefaultConfig()
	c.LocalID, c.Logger = raft.ServerID(id), log
	c.HeartbeatTimeout, c.ElectionTimeout, c.LeaderLeaseTimeout = backstop, backstop, backstop
	c.CommitTimeout = beat
	c.BatchApplyCh = true
	c.ShutdownOnRemove = false
	c.SnapshotThreshold, c.SnapshotInterval = math.MaxUint64, time.Hour
	c.TrailingLogs = 0 // Set before each snapshot.
	c.NoLegacyTelemetry = true
	return c
}

// startCore loads the last snapshot and starts Raft.
func (n *Node) startCore() error {
	key, err := load[storageKey](n.folder, storageKeyFile)
	if err != nil {
		return fmt.Errorf("reading the key to the Raft log: %w", err)
	}
	s, err := openStore(n.folder, n.calm)
	if err != nil {
		return err
	}
	s.silenced, s.fault = n.silenced, n.config.diskFault
	c := &core{id: raft.ServerID(n.id), store: s, transport: newTransport(n), applier: &applier{
		machine: n.machine, key: key, life: n.life, index: &n.applied, advanced: &n.advanced,
		onHalt: n.fail, beforeSave: n.beforeSnapshot,
	}}
	logs := must(raft.NewLogCache(cachedLogs, s))
	c.Raft, err = raft.NewRaft(raftConfig(n.id, n.calm.forRaft()), c.applier, logs, s, s.snapshots, c.transport)
	if err != nil {
		c.transport.Close()
		s.Close()
		return cmp.Or(c.applier.halted, fmt.Errorf("starting Raft from %s: %w", n.folder.path(raftFolder), err))
	}
	n.core.Store(c)
	return nil
}

func (n *Node) beforeSnapshot() {
	if n.config.BeforeSnapshot == nil {
		return
	}
	ctx, cancel := context.WithTimeout(n.life, time.Minute)
	defer cancel()
	if err := n.config.BeforeSnapshot(ctx); err != nil {
		n.calm.warn("preparing for a snapshot failed; saving it all the same", "error", err)
	}
}

// seats is Raft's configuration: the nodes that get the log, and those of them that vote.
type seats struct{ all, voters []job.NodeID }

func (c *core) seats() (s seats) {
	for _, server := range c.GetConfiguration().Configuration().Servers {
		s.all = append(s.all, job.NodeID(server.ID))
		if server.Suffrage == raft.Voter {
			s.voters = append(s.voters, job.NodeID(server.ID))
		}
	}
	return s
}

func (s seats) has(id job.NodeID) bool   { return slices.Contains(s.all, id) }
func (s seats) votes(id job.NodeID) bool { return slices.Contains(s.voters, id) }

// spare is how many of the voters that are up could fail. Below zero there is no majority.
func (s seats) spare(up func(job.NodeID) bool) int {
	return count(s.voters, up) - (len(s.voters)/2 + 1)
}

func count[T any](list []T, match func(T) bool) (n int) {
	for _, item := range list {
		if match(item) {
			n++
		}
	}
	return n
}

func (c *core) seat(id job.NodeID) error {
	return c.AddNonvoter(raft.ServerID(id), raft.ServerAddress(id), 0, backstop).Error()
}

func (c *core) unseat(id job.NodeID) error {
	return c.RemoveServer(raft.ServerID(id), 0, backstop).Error()
}

// lastTerm is the term of the newest entry, in the log or else in the snapshot.
func (c *core) lastTerm() uint64 {
	var last raft.Log
	if c.store.GetLog(c.LastIndex(), &last) == nil {
		return last.Term
	}
	if snapshots, err := c.store.snapshots.List(); err == nil && len(snapshots) > 0 {
		return snapshots[0].Term
	}
	return 0
}

var selfHeader = raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}

// becomeFollower has Raft give up leading or standing, by an empty message from no leader. Like a
// restart, that is safe at any moment.
func (c *core) becomeFollower(term uint64) error {
	req := &raft.AppendEntriesRequest{RPCHeader: selfHeader, Term: term}
	return c.transport.NetworkTransport.AppendEntries(c.id, raft.ServerAddress(c.id), req, &raft.AppendEntriesResponse{})
}

// stand has Raft call an election now.
func (c *core) stand() error {
	if c.State() == raft.Candidate { // It would sit out its timer.
		if err := c.becomeFollower(c.CurrentTerm() + 1); err != nil {
			return err
		}
	}
	return c.transport.TimeoutNow(c.id, raft.ServerAddress(c.id), &raft.TimeoutNowRequest{RPCHeader: selfHeader}, &raft.TimeoutNowResponse{})
}

func (c *core) promote(id job.NodeID) error {
	return c.AddVoter(raft.ServerID(id), raft.ServerAddress(id), 0, backstop).Error()
}

func (c *core) demote(id job.NodeID) error {
	return c.DemoteVoter(raft.ServerID(id), 0, backstop).Error()
}

func (s seats) ifAllVoted() seats { return seats{all: s.all, voters: s.all} }
