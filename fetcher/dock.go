package fetcher

import (
	"context"
	"slices"
	"time"
)

const (
	// idleLimit is how long a connection is trusted after the server was last heard on it. A request that crosses
	// the server's hanging up is lost, so this is less than the shortest common limit, which is gunicorn's 2 s.
	idleLimit = 1800 * time.Millisecond
	// maxIdleLimit bounds what a server may promise in its Keep-Alive header.
	maxIdleLimit = 30 * time.Second
	// dialPatience is how long a call waits for a connection that is being made, before it makes its own.
	dialPatience = time.Second
)

// dockKey keeps connections apart that differ in anything: revision, server, proxy or verification.
type dockKey struct {
	route *route
	to    endpoint
}

// dock holds a destination's connections to one endpoint. Each counts as kept in the slots. An HTTP/1.1
// connection leaves the dock while a call uses it, and an HTTP/2 connection stays. It is guarded by Fetcher.mu.
type dock struct {
	gate *gate
	dockKey
	idle   []link // The most recently used comes last.
	shared []link // HTTP/2.
	// http1 says that the server is known not to speak HTTP/2, so each request needs a connection to itself.
	http1 bool

	visitors int           // Calls and warm-ups that will come back to this dock.
	dialing  int           // Dials whose connections other calls may get.
	awaiting int           // Calls that wait for those.
	news     chan struct{} // Closed when one of them ends. Nil while nobody waits.
}

// visit returns a dock, which is not forgotten until the visitor has left.
func (g *gate) visit(key dockKey) *dock {
	d := g.docks[key]
	if d == nil {
		d = &dock{gate: g, dockKey: key, http1: !key.to.tls}
		g.docks[key] = d
		g.sweeper.set(sweepEvery, g.sweep)
	}
	d.visitors++
	return d
}

func (d *dock) empty() bool { return d.visitors+len(d.idle)+len(d.shared) == 0 }

// outdated reports whether the destination has changed since the dock was made, or the fetcher is closed.
func (d *dock) outdated() bool { return d.route != d.gate.route || d.gate.f.closed }

// reserve takes one of the user's descriptors for a connection that is to be kept, if one can be spared.
func (d *dock) reserve() bool { return !d.outdated() && d.gate.f.slots.keep(d.gate.key.user) }

func (d *dock) unreserve() {
	d.gate.f.slots.unkeep(d.gate.key.user)
	d.gate.f.wake()
}

// prune takes out the unused connections that will not do at the given time, for the caller to close.
func (d *dock) prune(at time.Time) (unwanted []link) {
	spent := func(l link) bool {
		inUse := l.h2 != nil && l.h2.streams > 0
		if inUse || !d.outdated() && l.lastsUntil(at) {
			return false
		}
		unwanted = append(unwanted, l)
		d.unreserve()
		return true
	}
	d.idle, d.shared = slices.DeleteFunc(d.idle, spent), slices.DeleteFunc(d.shared, spent)
	return unwanted
}

// take finds a kept connection for one request. The caller must still check that the server has not closed it.
func (d *dock) take(now time.Time) (l link, ok bool) {
	for _, l := range d.shared {
		if l.h2.streams < l.h2.maxStreams && l.lastsUntil(now) {
			l.h2.join()
			return l, true
		}
	}
	if len(d.idle) == 0 {
		return link{}, false
	}
	last := len(d.idle) - 1
	l = d.idle[last]
	d.idle = slices.Delete(d.idle, last, last+1)
	d.unreserve()
	return l, true
}

// giveBack ends one request's use of a connection. It reports whether the connection stays open: if not, the
// caller closes it. A connection that is not sound serves no further request.
func (d *dock) giveBack(l *link, sound bool) (kept bool) {
	if l.h2 != nil {
		return d.leaveShared(l.h2, sound)
	}
	limit := int(d.route.Concurrency)
	if !sound || limit > 0 && len(d.idle) >= limit {
		return false
	}
	kept = d.reserve()
	if kept {
		d.rest(*l)
	}
	return kept
}

// leaveShared is giveBack for HTTP/2. A retired connection stays open until its last request has ended.
func (d *dock) leaveShared(m *multiplex, sound bool) (kept bool) {
	m.streams--
	m.retired = m.retired || !sound || d.outdated()
	i := slices.IndexFunc(d.shared, func(l link) bool { return l.h2 == m })
	switch {
	case i < 0: // There was no room to keep it, so it has carried only this request.
		return false
	case m.retired && m.streams == 0:
		d.shared = slices.Delete(d.shared, i, i+1)
		d.unreserve()
		return false
	}
	return true
}

// rest adds a connection, for which room is reserved, to the idle ones.
func (d *dock) rest(l link) {
	if l.idleUntil.IsZero() {
		l.idleUntil = time.Now().Add(idleLimit)
	}
	d.idle = append(d.idle, l)
}

// dialEnded wakes the calls that wait for a connection.
func (d *dock) dialEnded() {
	d.dialing--
	if d.news != nil {
		close(d.news)
		d.news = nil
	}
}

// reuse fills in l with a kept connection, and reports whether a sound one was at hand.
func (d *dock) reuse(l *link) bool {
	d.gate.f.mu.Lock()
	kept, found := d.take(l.began)
	d.gate.f.mu.Unlock()
	return found && d.adopt(l, &kept)
}

// obtain fills in l with a kept connection, or else with a new one.
func (d *dock) obtain(ctx context.Context, l *link) error {
	for {
		kept, found, forAll := d.find(ctx, l.began.Add(dialPatience))
		if !found {
			return d.dial(ctx, l, forAll)
		}
		if d.adopt(l, &kept) {
			return nil
		}
	}
}

// adopt fills in l with a connection that was taken, and reports true, unless that is of no more use.
func (d *dock) adopt(l, kept *link) bool {
	if kept.h2 == nil && !kept.lastsUntil(time.Now()) || kept.dead() {
		d.release(kept, false)
		return false
	}
	kept.reusedSince(l.began)
	*l = *kept
	return true
}

// find takes a kept connection. It waits, until the given time at most, for one that is being made. If it finds
// none, the caller must dial. Where the server may speak HTTP/2, forAll says that other calls will wait for that
// dial, so that a burst does not open a connection for each.
func (d *dock) find(ctx context.Context, until time.Time) (kept link, found, forAll bool) {
	d.gate.f.mu.Lock()
	defer d.gate.f.mu.Unlock()
	for patient := true; ; patient = d.awaitDial(ctx, until) {
		kept, found = d.take(time.Now())
		switch {
		case found || !patient:
			return kept, found, false
		case d.http1 && d.awaiting >= d.dialing: // Each connection that is being made has a taker.
			return link{}, false, false
		case !d.http1 && d.dialing == 0:
			d.dialing++
			return link{}, false, true
		}
	}
}

// awaitDial lets go of Fetcher.mu until a dial has ended, and reports whether one did in time.
func (d *dock) awaitDial(ctx context.Context, until time.Time) (inTime bool) {
	if d.news == nil {
		d.news = make(chan struct{})
	}
	news := d.news
	d.awaiting++
	d.gate.f.mu.Unlock()
	select {
	case <-news:
		inTime = time.Now().Before(until)
	case <-time.After(time.Until(until)):
	case <-ctx.Done():
	}
	d.gate.f.mu.Lock()
	d.awaiting--
	return inTime
}

// dial makes a connection for one call, and shares it if it can carry more.
func (d *dock) dial(ctx context.Context, l *link, forAll bool) error {
	f := d.gate.f
	err := f.dialer.dial(ctx, l, d.to, forAll)
	f.mu.Lock()
	defer f.mu.Unlock()
	if forAll {
		d.dialEnded()
	}
	if err != nil {
		return err
	}
	d.http1 = l.h2 == nil
	if d.http1 {
		return nil
	}
	l.h2.join()
	if reserved := d.reserve(); reserved {
		d.shared = append(d.shared, *l)
	}
	return nil
}

// release is giveBack for a caller that does not hold Fetcher.mu.
func (d *dock) release(l *link, sound bool) {
	d.gate.f.mu.Lock()
	kept := d.giveBack(l, sound)
	d.gate.f.mu.Unlock()
	if !kept {
		l.abort()
	}
}
