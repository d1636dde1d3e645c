package peer

import (
	"slices"
	"sync"
	"time"

	"carillon/job"
)

// Directory knows the nodes' cluster addresses, and when a node was last found at none of them.
type Directory struct {
	mu sync.Mutex
	// confirmed is where a node last answered or said that it was. reported is what gossip or the
	// replicated state says. Either may be the newer one, so both are tried.
	confirmed, reported map[job.NodeID]string
	absentAt            map[job.NodeID]time.Time
	// stopped has the nodes that were not only absent, but certainly not running, when they were last dialled.
	stopped map[job.NodeID]bool
}

func newDirectory() *Directory {
	return &Directory{
		confirmed: map[job.NodeID]string{}, reported: map[job.NodeID]string{},
		absentAt: map[job.NodeID]time.Time{}, stopped: map[job.NodeID]bool{},
	}
}

// Confirm records an address at which the node itself has been heard from.
func (d *Directory) Confirm(id job.NodeID, addr string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.stopped, id)
	if d.confirmed[id] != addr {
		d.confirmed[id] = addr
		delete(d.reported, id)
	}
}

// Report records an address that is known at second hand.
func (d *Directory) Report(id job.NodeID, addr string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.reported[id] = addr
}

// Lookup lists the addresses to try, the likelier first.
func (d *Directory) Lookup(id job.NodeID) []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.DeleteFunc(slices.Compact([]string{d.confirmed[id], d.reported[id]}), func(addr string) bool { return addr == "" })
}

// Likeliest gives the first address of each of the nodes that has one.
func (d *Directory) Likeliest(ids ...job.NodeID) map[job.NodeID]string {
	found := map[job.NodeID]string{}
	for _, id := range ids {
		if addrs := d.Lookup(id); len(addrs) > 0 {
			found[id] = addrs[0]
		}
	}
	return found
}

// MarkAbsent records that an attempt to connect, begun at the given time, found the node not there.
func (d *Directory) MarkAbsent(id job.NodeID, began time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if began.After(d.absentAt[id]) {
		d.absentAt[id] = began
	}
}

// AbsentAfter reports whether an attempt to connect that began after t found the node not there.
func (d *Directory) AbsentAfter(id job.NodeID, t time.Time) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.absentAt[id].After(t)
}

func (d *Directory) setStopped(id job.NodeID, stopped bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stopped[id] = stopped
}

// Stopped reports whether the last attempt to reach the node showed that its process is not running.
func (d *Directory) Stopped(id job.NodeID) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.stopped[id]
}
