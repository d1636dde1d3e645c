package cluster

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	"golang.org/x/sync/semaphore"

	"carillon/fsm"
	"carillon/job"
)

var (
	errStopped   = job.Errorf(job.CodeUnavailable, "this node is shutting down")
	errNotJoined = job.Errorf(job.CodeUnavailable, "this node has not joined a cluster yet")
	errRemoved   = job.Errorf(job.CodeForbidden, "this node was removed from the cluster; to join again, start it with an empty data folder")
)

// Node is this process's part in a cluster.
type Node struct {
	config  Config
	folder  folder
	machine *fsm.Machine
	log     *slog.Logger
	calm    *calmLog
	id      job.NodeID
	process fsm.ProcessID
	addr    netip.AddrPort

	// life ends with Close or a fatal error, which is its cause. silenced is closed after that, once
	// all connections are.
	life     context.Context
	end      context.CancelCauseFunc
	silenced chan struct{}
	crew     crew
	close    func() error

	// saving orders changes to the files behind self and keys.
	saving sync.Mutex
	self   atomic.Pointer[identity]
	keys   atomic.Pointer[keyring]
	pledge pledge

	listener  net.Listener
	gossip    *gossip
	directory *directory
	links     linkSet
	lines     linePool
	streams   *streams
	handlers  map[string]handler

	core     atomic.Pointer[core]
	applied  atomic.Uint64
	advanced signal

	numbers                numbers
	urgent, bulk, barriers lane
	stamping               sync.Mutex

	// changed fires when the reign, the roster or this node's readiness does.
	changed    signal
	reignMu    sync.Mutex
	reign      *reign
	elections  atomic.Uint64
	lookout    lookout
	looking    sync.Mutex
	forsaken   job.NodeID // Guarded by looking.
	leaderLost atomic.Bool
	introduced atomic.Bool
	leaving    atomic.Bool

	leads     []func(context.Context)
	dutyCalls chan struct{}
	// office is held by the leader while it changes who belongs, who votes or the key.
	office   *semaphore.Weighted
	admitted map[job.NodeID]applicant
}

// Open binds the node's ports and loads its last snapshot into machine. With an empty data folder
// and nobody to join, it founds a cluster. The caller should hold the folder's Lock.
func Open(config Config, machine *fsm.Machine) (*Node, error) {
	config, err := config.checked()
	if err != nil {
		return nil, err
	}
	n := &Node{
		config: config, folder: folder(config.DataDir), machine: machine, log: config.Log, calm: newCalmLog(config.Log),
		process:   fsm.ProcessID(binary.BigEndian.Uint64(random(8))),
		silenced:  make(chan struct{}),
		directory: newDirectory(),
		links:     linkSet{open: map[*link]struct{}{}},
		lines:     linePool{idle: map[job.NodeID][]*line{}, slots: map[job.NodeID]*semaphore.Weighted{}},
		handlers:  map[string]handler{},
		lookout:   lookout{absentAt: map[job.NodeID]time.Time{}, knocking: map[job.NodeID]bool{}},
		dutyCalls: make(chan struct{}, 1),
		office:    semaphore.NewWeighted(1),
		admitted:  map[job.NodeID]applicant{},
	}
	n.life, n.end = context.WithCancelCause(context.Background())
	n.streams, n.reign, n.close = newStreams(n), n.newReign("", 0), sync.OnceValue(n.shutDown)
	n.leaderLost.Store(true)
	for _, l := range n.lanes() {
		l.wake = make(chan struct{}, 1)
	}
	n.handleOwnMethods()
	if err := n.bind(); err != nil {
		return nil, err
	}
	context.AfterFunc(n.life, n.fallSilent)
	machine.Observe(func(e *fsm.Effects) {
		if e.Cluster {
			n.changed.fire()
			nudge(n.dutyCalls)
		}
	})
	if err := n.loadFolder(); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (n *Node) lanes() []*lane { return []*lane{&n.urgent, &n.bulk, &n.barriers} }

func (n *Node) handleOwnMethods() {
	meetMethod.Handle(n, n.meet)
	admitMethod.Handle(n, n.admit)
	commitMethod.Handle(n, n.commit)
	pulseMethod.Handle(n, n.takePulse)
	reportMethod.Handle(n, n.report)
	removeMethod.Handle(n, inOffice(n, n.removeMember))
	drainMethod.Handle(n, inOffice(n, n.drainMember))
	upgradeMethod.Handle(n, inOffice(n, n.finishUpgrade))
	rotateMethod.Handle(n, inOffice(n, n.rotateKey))
	keyStepMethod.Handle(n, n.takeKeyStep)
}

func (n *Node) loadFolder() error {
	self, err := n.folder.identity()
	if err != nil {
		return err
	}
	keys, err := n.startingKeys(self.Cluster != "")
	if err != nil {
		return err
	}
	n.id = self.Node
	n.keys.Store(newKeyring(keys...))
	if self.Cluster == "" || self.Name == "" {
		self.Name = defaultName(n.addr)
	}
	self.Name = cmp.Or(n.config.Name, self.Name)
	for id, addr := range self.Peers {
		n.directory.saw(id, addr)
	}
	// A member whose disk is full must still start, so nothing is written without need.
	if saved, err := load[identity](n.folder, identityFile); err != nil || saved.Name != self.Name {
		if err := save(n.folder, identityFile, self); err != nil {
			return err
		}
	}
	n.self.Store(&self)
	switch {
	case self.Cluster != "":
		return n.startCore()
	case len(n.config.Join) == 0:
		return n.found()
	}
	return nil
}

// Run joins the cluster if need be, and serves it. It returns nil when ctx ends, after the functions
// given to Lead have, and an error if the node cannot go on. Either way, call Close. Until then a
// node whose ctx has ended still votes and takes Leave and Propose.
func (n *Node) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(n.life, cancel)()

	n.crew.spawn(n.acceptLinks)
	started := make(chan struct{})
	if n.crew.spawn(func() { defer close(started); n.start(ctx) }) {
		<-started
	}
	n.eachReign(ctx, func(r *reign) { n.runLeads(ctx, r) })
	if err := context.Cause(n.life); !errors.Is(err, errStopped) {
		return err
	}
	return nil
}

func (n *Node) start(ctx context.Context) {
	var err error
	if n.core.Load() == nil {
		err = n.findCluster(ctx)
	}
	if err == nil {
		err = n.gossip.start(n)
	}
	if err != nil {
		if ctx.Err() == nil {
			n.fail(err)
		}
		return
	}
	c := n.core.Load()
	for _, loop := range []func(*core){n.trackLeader, n.keepTime, n.campaign, n.compactLog, n.followRoster, n.rejoin} {
		n.crew.spawn(func() { loop(c) })
	}
	for _, duty := range []func(*core, *reign){n.sendPulses, n.govern} {
		n.crew.spawn(func() { n.eachReign(n.life, func(r *reign) { duty(c, r) }) })
	}
	for _, l := range n.lanes() {
		n.crew.spawn(func() { n.runLane(l) })
	}
	n.crew.spawn(n.introduce)
}

// fail stops the node for good. Run returns the first such error.
func (n *Node) fail(err error) { n.end(err) }

// fallSilent closes the peer port and every link, so that the others know at once.
func (n *Node) fallSilent() {
	n.listener.Close()
	n.links.cut(func(*link) bool { return true })
	close(n.silenced)
}

// Close stops the node without a word to the others, as a crash would. Leave comes first, if wanted.
func (n *Node) Close() error { return n.close() }

func (n *Node) shutDown() error {
	n.end(errStopped)
	<-n.silenced
	// Raft drops the futures that are pending when it shuts down, and their goroutines would wait for
	// ever. So it runs until they have ended, and stops leading in order to answer them.
	waiting, done := context.WithCancel(context.Background())
	var deposer sync.WaitGroup
	deposer.Go(func() {
		for pause(waiting, retryAfter, nil) {
			if c := n.core.Load(); c != nil && c.State() == raft.Leader {
				_ = c.becomeFollower(c.CurrentTerm()) // The next round tries again.
			}
		}
	})
	n.crew.dismiss()
	done()
	deposer.Wait()

	err := n.gossip.close()
	if c := n.core.Load(); c != nil {
		err = errors.Join(err, c.Shutdown().Error(), c.store.Close())
	}
	return err
}

// within is ctx, ended also by the timeout and by the end of the node.
func (n *Node) within(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	release := context.AfterFunc(n.life, cancel)
	return ctx, func() { release(); cancel() }
}

// ID names the node for the life of its data folder.
func (n *Node) ID() job.NodeID { return n.id }

// Name is what operators call the node. A default name that another member has gets a suffix on joining.
func (n *Node) Name() string { return n.self.Load().Name }

// Addr is the cluster address that the node advertises.
func (n *Node) Addr() string { return n.addr.String() }

// Process names this run of the program.
func (n *Node) Process() fsm.ProcessID { return n.process }

// KeyPath is the file in which a member keeps the current cluster key.
func (n *Node) KeyPath() string { return n.folder.path(clusterKeyFile) }

func (n *Node) clusterID() string { return n.self.Load().Cluster }

// Ready reports whether the node is a member that has caught up, is in touch with a leader, and is
// not leaving.
func (n *Node) Ready() bool {
	return n.introduced.Load() && !n.leaderLost.Load() && !n.leaving.Load() && n.life.Err() == nil &&
		!n.currentReign().standingNow().behind
}

// WaitReady returns once the node is Ready, or with the reason why it never will be.
func (n *Node) WaitReady(ctx context.Context) error { return n.await(ctx, &n.changed, n.Ready) }
