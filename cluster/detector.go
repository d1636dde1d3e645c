package cluster

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"carillon/cluster/internal/wait"
	"carillon/cluster/peer"
	"carillon/job"
)

const (
	tick = 100 * time.Millisecond
	// A node that has been silent for suspectAfter is probed with a TCP handshake.
	suspectAfter = 700 * time.Millisecond
	// probeTimeout allows for one lost packet, which TCP sends again after a second.
	probeTimeout = 1300 * time.Millisecond
	// maxSilence is how long a process may be silent while its machine still answers probes.
	maxSilence = 5 * time.Second
)

// moment is a time by two clocks. The awake clock advances only while this process gets to run. Silence
// is measured on it, so a node that was frozen or swamped does not blame the others for what it missed.
type moment struct {
	real  time.Time
	awake time.Duration
}

// detector is the failure detector: it judges whether other nodes are gone. The package comment says how.
type detector struct {
	*local
	net   *peer.Network
	awake atomic.Int64

	mu      sync.Mutex
	probing map[job.NodeID]bool
}

func newDetector(local *local, net *peer.Network) *detector {
	return &detector{local: local, net: net, probing: map[job.NodeID]bool{}}
}

func (d *detector) now() moment { return moment{time.Now(), time.Duration(d.awake.Load())} }

func (d *detector) since(m moment) time.Duration { return time.Duration(d.awake.Load()) - m.awake }

// run drives the awake clock, and calls onTick at each step.
func (d *detector) run(onTick func()) {
	for {
		onTick()
		if !wait.Pause(d.life, tick, nil) {
			return
		}
		// A goroutine woken by a timer goes to the front of the run queue, but one that reads a peer's
		// message waits at the back. Yielding makes the clock as slow under load as those messages are.
		runtime.Gosched()
		d.awake.Add(int64(tick))
	}
}

// gone reports whether a node that was last heard at the given moment should be given up. If that is in
// doubt it starts a probe, whose result a later call sees.
func (d *detector) gone(id job.NodeID, heard moment) bool {
	silence := d.since(heard)
	if silence > maxSilence || d.net.Directory.AbsentAfter(id, heard.real) {
		return true
	}
	if silence > suspectAfter {
		d.startProbe(id)
	}
	return false
}

// stopped reports whether a node that is gone is known to be dead, and not only out of reach.
func (d *detector) stopped(id job.NodeID) bool { return d.net.Directory.Stopped(id) }

// startProbe does nothing if a probe of the node is under way, or has only just ended.
func (d *detector) startProbe(id job.NodeID) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.probing[id] {
		return
	}
	d.probing[id] = d.tasks.Go(func() {
		d.probe(id)
		wait.Pause(d.life, suspectAfter, nil)
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.probing, id)
	})
}

func (d *detector) probe(id job.NodeID) {
	began := d.now()
	answered := d.net.Probe(id, probeTimeout)
	// If this process did not run for much of the probe, the timeout says nothing about the other node.
	stalled := time.Since(began.real)-d.since(began) > probeTimeout/4
	if !answered && !stalled {
		d.net.Directory.MarkAbsent(id, began.real)
		// Calls on the old connections would hang until TCP retransmits, long after the node is back.
		d.net.Disconnect(id)
	}
}
