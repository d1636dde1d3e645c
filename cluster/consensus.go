package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"carillon/cluster/internal/wait"
	"carillon/cluster/peer"
	"carillon/cluster/storage"
	"carillon/job"
)

const (
	// cachedLogs covers the entries that are on their way to the followers and the state. Each may take megabytes.
	cachedLogs    = 16
	snapshotRetry = 30 * time.Second
	// maxPutOff is how many seconds a snapshot waits for a busy node.
	maxPutOff = 10
)

// consensus runs Raft, and keeps track of its terms. It exists before the node has joined a cluster, and
// until then has no replica and a term with no leader.
type consensus struct {
	*local
	net      *peer.Network
	detector *detector
	running  atomic.Pointer[replica]
	applied  storage.Applied

	savingPeers sync.Mutex

	mu     sync.Mutex
	latest *term
	// elections counts the leaderships that this process has seen begin.
	elections atomic.Uint64
}

func newConsensus(local *local, net *peer.Network, detector *detector) *consensus {
	return &consensus{local: local, net: net, detector: detector, latest: newTerm(local.life, 0, "", detector.now())}
}

// replica is nil until the node belongs to a cluster. It is never nil once a term has had a leader.
func (c *consensus) replica() *replica { return c.running.Load() }

func (c *consensus) configuration() configuration { return c.replica().configuration() }

// addrOf is for messages about a node whose name may not be known, as the log has not been applied.
func (c *consensus) addrOf(id job.NodeID) string {
	return cmp.Or(c.net.Directory.Likeliest(id)[id], string(id))
}

// start loads the last snapshot and starts Raft.
func (c *consensus) start() error {
	key, err := c.folder().Key()
	if err != nil {
		return err
	}
	log := raftLogger(c.log)
	store, err := c.folder().OpenStore(storage.StoreOptions{Log: c.log, RaftLog: log, Isolated: c.net.Isolated(), Fault: c.config.diskFault})
	if err != nil {
		return err
	}
	logs, err := raft.NewLogCache(cachedLogs, store)
	if err != nil {
		return errors.Join(err, store.Close())
	}
	r := &replica{store: store, logs: logs, shim: newShim(c.id, c.dialRaft, c.net.RaftConns(), log), applier: &storage.Applier{
		Machine: c.machine, Key: key, Applied: &c.applied, Life: c.life, OnHalt: c.fail, BeforeSave: c.beforeSnapshot,
	}}
	guard := &guard{consensus: c, passed: make(chan raft.RPC)}
	r.Raft, err = raft.NewRaft(raftConfig(c.id, log), r.applier, logs, store, store.Snapshots, &transport{r.shim, c, guard})
	if err != nil {
		r.shim.Close()
		store.Close()
		return cmp.Or(r.applier.Halted(), fmt.Errorf("starting Raft from the data folder %s: %w", c.folder(), err))
	}
	r.shim.raft.Store(r.Raft)
	r.atStart, r.stopGuard = r.lastCommand(), guard.start(r)
	c.running.Store(r)
	c.net.OpenToRaft()
	return nil
}

// stopAfter calls stopUsers, which must wait for every goroutine that uses Raft, and then stops Raft.
//
// Raft drops the futures that are pending when it shuts down, and their goroutines would wait for ever.
// So it runs until they have ended. A leader is made to step down meanwhile, which fails its futures.
func (c *consensus) stopAfter(stopUsers func() error) error {
	waiting, done := context.WithCancel(context.Background())
	var steppingDown sync.WaitGroup
	steppingDown.Go(func() {
		for wait.Pause(waiting, retryAfter, nil) {
			if r := c.replica(); r != nil && r.State() == raft.Leader {
				_ = r.shim.becomeFollower(r.CurrentTerm()) // The next round tries again.
			}
		}
	})
	err := stopUsers()
	done()
	steppingDown.Wait()

	if r := c.replica(); r != nil {
		r.stopGuard()
		err = errors.Join(err, r.Shutdown().Error(), r.store.Close())
	}
	return err
}

// waitApplied returns once this node has applied the log up to index.
func (c *consensus) waitApplied(ctx context.Context, index uint64) error {
	if c.applied.Advanced.Until(ctx, c.life, func() bool { return c.applied.Index() >= index }) != nil {
		return job.Errorf(job.CodeUnavailable, "this node has not caught up with the cluster")
	}
	return nil
}

// term returns the current term, and ends the last one if Raft has moved on. It asks Raft each time,
// since Raft's signals can be dropped or repeated.
func (c *consensus) term() *term {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.replica()
	if r == nil {
		return c.latest
	}
	_, id := r.LeaderWithID()
	leader, number := job.NodeID(id), r.CurrentTerm()
	if leader == c.latest.leader && number == c.latest.number {
		return c.latest
	}
	c.latest.end()
	c.latest = newTerm(c.life, number, leader, c.detector.now())
	if leader != "" {
		c.elections.Add(1)
	}
	c.changed.Fire()
	return c.latest
}

// watchLeader ends each term as soon as Raft knows that it is over, and calls onLeader for each new leader.
func (c *consensus) watchLeader(onLeader func()) {
	events := make(chan raft.Observation, 1)
	c.replica().RegisterObserver(raft.NewObserver(events, false, func(o *raft.Observation) bool {
		_, ok := o.Data.(raft.LeaderObservation)
		return ok
	}))
	var last *term
	for {
		if t := c.term(); t != last && t.leader != "" {
			last = t
			onLeader()
			c.log.Info("the cluster has a leader", "leader", c.nameOf(t.leader), "term", t.number)
		}
		select {
		case <-events:
		case <-c.life.Done():
			return
		}
	}
}

// eachTerm calls f for each term that has a leader, one after another, until ctx or the node ends.
func (c *consensus) eachTerm(ctx context.Context, f func(*term)) {
	var last, next *term
	for ctx.Err() == nil && c.life.Err() == nil {
		err := c.await(ctx, func() bool {
			next = c.term()
			return next != last && next.leader != ""
		})
		if err != nil {
			return
		}
		last = next
		f(next)
	}
}

// compactLog takes snapshots as they fall due, or a little later if the node is busy.
func (c *consensus) compactLog() {
	r := c.replica()
	putOff := 0
	for delay := time.Second; wait.Pause(c.life, delay, nil); {
		delay = time.Second
		if !r.applier.Growth().SnapshotDue() {
			continue
		}
		if putOff < maxPutOff && c.config.Busy != nil && c.config.Busy() {
			putOff++
			continue
		}
		putOff = 0
		if err := r.snapshot(); err != nil && c.life.Err() == nil {
			c.log.WarnThrottled("cannot save a snapshot, so the Raft log keeps growing", "error", err)
			delay = snapshotRetry
		}
	}
}

func (c *consensus) beforeSnapshot() {
	if c.config.BeforeSnapshot == nil {
		return
	}
	ctx, cancel := context.WithTimeout(c.life, time.Minute)
	defer cancel()
	if err := c.config.BeforeSnapshot(ctx); err != nil {
		c.log.WarnThrottled("preparing for a snapshot failed; saving it all the same", "error", err)
	}
}
