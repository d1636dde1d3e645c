package cluster

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"carillon/job"
)

const (
	tick = 100 * time.Millisecond
	// After suspectAfter of silence, a node's machine gets knockTimeout to complete a TCP handshake,
	// which allows for one lost packet. If it does, its process gets until patience.
	suspectAfter = 700 * time.Millisecond
	knockTimeout = 1300 * time.Millisecond
	patience     = 5 * time.Second
)

// moment is a time by two clocks. The second advances only while this process gets to run, so a node
// that was frozen or swamped does not take its own deafness for the others' silence.
type moment struct {
	real  time.Time
	awake time.Duration
}

// lookout judges whether other nodes are gone.
type lookout struct {
	awake atomic.Int64

	mu       sync.Mutex
	absentAt map[job.NodeID]time.Time
	knocking map[job.NodeID]bool
}

func (l *lookout) now() moment { return moment{time.Now(), time.Duration(l.awake.Load())} }

func (l *lookout) since(m moment) time.Duration { return time.Duration(l.awake.Load()) - m.awake }

// absent records that an attempt to connect, begun at the given time, found the node not there.
func (l *lookout) absent(id job.NodeID, began time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if began.After(l.absentAt[id]) {
		l.absentAt[id] = began
	}
}

// keepTime drives the clock of waking time, and has the node look around at each tick.
func (n *Node) keepTime(c *core) {
	for {
		n.lookAround(c)
		if !pause(n.life, tick, nil) {
			return
		}
		// A goroutine woken by a timer jumps the run queue. Wait in it, as a peer's message has to.
		runtime.Gosched()
		n.lookout.awake.Add(int64(tick))
	}
}

// gone reports whether a node that was last heard at the given moment should be given up.
func (n *Node) gone(id job.NodeID, heard moment) bool {
	l := &n.lookout
	l.mu.Lock()
	defer l.mu.Unlock()
	silence := l.since(heard)
	if silence > patience || l.absentAt[id].After(heard.real) {
		return true
	}
	if silence > suspectAfter && !l.knocking[id] {
		l.knocking[id] = n.crew.spawn(func() {
			n.knock(id)
			pause(n.life, suspectAfter, nil)
			l.mu.Lock()
			defer l.mu.Unlock()
			delete(l.knocking, id)
		})
	}
	return false
}

// knock asks a node's kernel, rather than the node, whether it is there.
func (n *Node) knock(id job.NodeID) {
	began := n.lookout.now()
	answers := gather(n.directory.lookup(id), func(addr string) (bool, error) {
		conn, err := n.connect(n.life, addr, knockTimeout)
		if err != nil {
			return false, err
		}
		return true, conn.Close()
	})
	stalled := time.Since(began.real)-n.lookout.since(began) > knockTimeout/4
	if len(answers) == 0 && !stalled {
		n.lookout.absent(id, began.real)
		// Otherwise calls would hang on these until TCP retransmits, long after the node is back.
		n.links.cut(func(l *link) bool { return l.peer.Node == id && l.outgoing() })
	}
}
