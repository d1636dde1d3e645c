package fetcher

import (
	"time"

	"carillon/job"
)

// sweepEvery is how often a gate that has connections looks for those that have been idle too long.
const sweepEvery = 250 * time.Millisecond

// gateKey names a destination.
type gateKey struct {
	user job.UserID
	name string
}

// gate is where the calls of one destination take turns, and where its connections are kept. A call
// passes it before it asks for a slot, so waiting here costs no goroutine and no descriptor.
// It is guarded by Fetcher.mu.
type gate struct {
	f   *Fetcher
	key gateKey
	// route is made from the newest revision seen. It also governs calls that were prepared under an older one.
	route *route

	calls   int         // Those that have not ended, wherever they are.
	open    int         // Those that have passed. They are counted without a limit too, as one may be added.
	waiting fifo[*call] // May hold calls that have since left the gated stage.
	pace    pace
	docks   map[dockKey]*dock
	// expected is the latest time for which a call was announced. The gate stays until then, even if that is withdrawn.
	expected time.Time

	opener, sweeper alarm
}

// gateFor returns the gate of a task's destination, brought up to the task's revision, or nil if it has none.
func (f *Fetcher) gateFor(task *job.Task) *gate {
	if task.Job.Destination == "" || task.Access.Via() == nil {
		return nil
	}
	key := gateKey{task.Job.User, task.Job.Destination}
	g := f.gates[key]
	if g == nil {
		g = &gate{f: f, key: key, pace: pace{turn: make(semaphore, 1)}, docks: make(map[dockKey]*dock)}
		f.gates[key] = g
	}
	if g.route == nil || g.route.olderThan(task.Access) {
		g.route = f.newRoute(task.Access)
		g.sweeper.set(0, g.sweep)
		g.admit()
	}
	return g
}

// enter puts a due call in line.
func (g *gate) enter(c *call) {
	c.setStage(gated)
	g.waiting.push(c)
	g.admit()
}

// admit lets calls pass, in order, for as long as the destination has room for them.
func (g *gate) admit() {
	for g.waiting.len() > 0 {
		c := g.waiting.items[0]
		if c.stage != gated {
			g.waiting.pop()
			continue
		}
		if !g.mayPass() {
			return
		}
		g.waiting.pop()
		g.open++
		c.route = g.route
		if access := c.task.Access; access.Via() != g.route.Destination {
			// Whether a secret may be sent depends on the destination's proxy, so that has to be the one in use.
			c.task.Access = &job.Access{Destination: g.route.Destination, Secrets: access.Secrets}
		}
		c.queue()
	}
}

// mayPass reports whether one more call may pass now. If not, something will call admit again.
func (g *gate) mayPass() bool {
	if limit := int(g.route.Concurrency); limit > 0 && g.open >= limit {
		return false
	}
	if login := g.route.login; login != nil && !login.settled(time.Now()) {
		login.renew(g)
		return false
	}
	if g.route.Rate <= 0 {
		return true
	}
	wait := g.pace.admit(g.route.Rate, time.Now())
	if wait > 0 {
		g.opener.set(wait, g.reopen)
	}
	return wait <= 0
}

func (g *gate) reopen() {
	g.f.mu.Lock()
	defer g.f.mu.Unlock()
	g.admit()
}

// leave forgets a call that has ended, and gives its place to the next.
func (g *gate) leave(c *call) {
	if c.route != nil {
		c.route = nil
		g.open--
	}
	g.admit()
	g.calls--
	if g.calls == 0 {
		g.sweeper.set(sweepEvery, g.sweep)
	}
}

// sweep closes the connections that are of no more use, and forgets the gate once it holds nothing.
func (g *gate) sweep() {
	now := time.Now()
	g.f.mu.Lock()
	var unwanted []link
	for key, d := range g.docks {
		unwanted = append(unwanted, d.prune(now)...)
		if d.empty() {
			delete(g.docks, key)
		}
	}
	switch lasts := later(later(g.expected, g.pace.lastsUntil(g.route.Rate)), g.route.login.lastsUntil()); {
	case g.f.closed:
		g.opener.stop()
		g.sweeper.stop()
	case len(g.docks) > 0:
		g.sweeper.set(sweepEvery, g.sweep)
	case g.calls > 0, g.route.login != nil && g.route.login.fetching:
	case now.Before(lasts):
		g.sweeper.set(lasts.Sub(now), g.sweep)
	case g.f.gates[g.key] == g:
		delete(g.f.gates, g.key)
	}
	g.f.mu.Unlock()
	abortAll(unwanted)
}

// alarm is a timer that is made when it is first set, and always calls the same function.
type alarm struct{ timer *time.Timer }

func (a *alarm) set(after time.Duration, ring func()) {
	if a.timer == nil {
		a.timer = time.AfterFunc(after, ring)
	} else {
		a.timer.Reset(after)
	}
}

func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
	}
}
