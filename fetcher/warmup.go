package fetcher

import (
	"context"
	"math"
	"slices"
	"time"

	"carillon/job"
)

// maxWarm bounds the connections that are made ahead for one endpoint of a destination.
const maxWarm = 256

// convoy is the calls of one Prepare that share a time and have destinations. Unlike those of a wave, they hold
// nothing before their time. The connections and tokens that are made ahead for them belong to their destinations,
// so other calls can use them if these are withdrawn.
type convoy struct {
	f     *Fetcher
	at    time.Time
	calls []*call
}

func (v convoy) run() {
	v.planWarmUps()
	if !v.f.sleepExactly(v.at) {
		return
	}
	// The lock is let go now and then, as other calls may be due in the same instant.
	for calls := range slices.Chunk(v.calls, callsPerWriter) {
		v.f.mu.Lock()
		for _, c := range calls {
			c.due = true
			c.advance()
		}
		v.f.mu.Unlock()
	}
}

// warmUp gets one endpoint of a destination ready for the calls that are due at one time.
type warmUp struct {
	gate *gate
	dockKey
}

func (v convoy) planWarmUps() {
	routes := make(map[*gate]*route)
	demand := make(map[warmUp]int)
	for _, c := range v.calls[:min(len(v.calls), earlyLimit)] {
		if c.gate == nil {
			continue
		}
		if routes[c.gate] == nil {
			routes[c.gate] = c.gate.expect(v.at)
		}
		r := routes[c.gate]
		target, ok := c.targetAhead()
		if !ok || r.err != nil || !r.covers(target) {
			continue
		}
		// A request that is handed to a proxy uses no kept connection.
		if to := r.endpointOf(hop{}, target, c.task.Job); v.f.dialer.forwarder(to) == nil {
			demand[warmUp{c.gate, dockKey{r, to}}]++
		}
	}
	for w, calls := range demand {
		v.f.waves.Go(func() { w.run(v.at, min(calls, atOnce(w.route.Destination))) })
	}
}

// expect sees to it that there will be a token at the given time, and returns the present route.
func (g *gate) expect(at time.Time) *route {
	g.f.mu.Lock()
	defer g.f.mu.Unlock()
	if g.route.login != nil && g.f.gates[g.key] == g {
		g.route.login.prepare(g, at)
	}
	return g.route
}

// atOnce is how many connections the first calls of a burst can use.
func atOnce(d *job.Destination) int {
	n := float64(maxWarm)
	if d.Concurrency > 0 {
		n = min(n, float64(d.Concurrency))
	}
	if d.Rate > 0 {
		n = min(n, math.Ceil(d.Rate*paceLead.Seconds()))
	}
	return int(n)
}

func (w warmUp) run(at time.Time, want int) {
	f := w.gate.f
	// There is time for two handshakes in a row, as the first shows whether one connection will do for all.
	lead := min(2*f.leadFor(w.to)+time.Duration(want)*w.to.cost(), maxHostLead)
	if !f.sleepUntil(at.Add(-lead)) || !time.Now().Before(at) {
		return
	}
	w.gate.expect(at) // A token that lives for only seconds would have expired if it had been fetched sooner.
	f.mu.Lock()
	if f.gates[w.gate.key] != w.gate {
		f.mu.Unlock()
		return
	}
	d := w.gate.visit(w.dockKey)
	unwanted := d.prune(at.Add(paceLead))
	d.warm(at, want)
	d.visitors--
	f.mu.Unlock()
	abortAll(unwanted)
}

// warm starts the dials that are needed for want requests at once. It needs Fetcher.mu.
func (d *dock) warm(at time.Time, want int) {
	missing := want - len(d.idle) - d.dialing - d.gate.open
	switch {
	case slices.ContainsFunc(d.shared, func(l link) bool { return l.lastsUntil(at) }):
		missing = 0
	case !d.http1: // One connection may do for all. If not, dialAhead comes back here.
		missing = min(missing, 1-d.dialing)
	}
	for range missing {
		if reserved := d.reserve(); !reserved {
			return
		}
		d.dialing++
		d.visitors++
		d.gate.f.waves.Go(func() { d.dialAhead(at, want) })
	}
}

// dialAhead makes a connection for which room is reserved. A failure is forgotten: what counts is whether
// the server is there when a call is due.
func (d *dock) dialAhead(at time.Time, want int) {
	f := d.gate.f
	ctx, stop := context.WithDeadline(f.life, at.Add(dialPatience))
	defer stop()
	l := link{began: time.Now()}
	err := f.dialer.dial(ctx, &l, d.to, true)

	f.mu.Lock()
	defer f.mu.Unlock()
	d.visitors--
	d.dialEnded()
	switch {
	case err != nil:
		d.unreserve()
	case l.h2 != nil:
		d.http1, d.shared = false, append(d.shared, l)
	default:
		d.rest(l)
		if !d.http1 {
			d.http1 = true
			d.warm(at, want)
		}
	}
}
