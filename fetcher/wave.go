package fetcher

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// planStep is how many calls' connect times are served by one wake-up.
	planStep = 5 * time.Millisecond
	// startPatience is how long past its time a connection is kept for a call that is not started.
	startPatience = time.Second
	// callsPerWriter is how many writes it takes for one more goroutine to pay off.
	callsPerWriter = 32
	// timerSlack is how late a Go timer may fire on an idle machine.
	timerSlack = 1500 * time.Microsecond
	// clockCheck is how often a sleeper looks whether the wall clock was set.
	clockCheck = 500 * time.Millisecond
)

// wave is the calls of one Prepare that share a time and have no destination.
type wave struct {
	f     *Fetcher
	at    time.Time
	calls []*call
}

func (w wave) run() {
	ahead := w.calls[:min(len(w.calls), w.f.slots.maxEarly())]
	if !w.connectAhead(w.f.plan(ahead, time.Until(w.at))) || !w.f.sleepExactly(w.at) {
		return
	}
	w.fire()
	w.dropUnstarted(ahead)
}

// connectAhead gives each call to the pool when its lead has come. It returns false on Close.
func (w wave) connectAhead(plan []booking) bool {
	f := w.f
	for len(plan) > 0 {
		if !f.sleepUntil(w.at.Add(-plan[0].lead)) {
			return false
		}
		left := time.Until(w.at) - planStep
		f.mu.Lock()
		for ; len(plan) > 0 && plan[0].lead >= left; plan = plan[1:] {
			if c := plan[0].call; c.stage == idle {
				c.scout = plan[0].scout
				f.pool.book(c)
			}
		}
		f.wake()
		f.mu.Unlock()
	}
	return true
}

// fire makes every call due, in order. It writes the requests of the warm ones itself, and only
// then lets the pool read their answers: an answer can wait in the kernel, a request cannot.
func (w wave) fire() {
	var next atomic.Int64
	var writers sync.WaitGroup
	sent := make([]bool, len(w.calls))
	write := func() {
		for i := next.Add(1) - 1; i < int64(len(w.calls)); i = next.Add(1) - 1 {
			sent[i] = w.calls[i].fallDue()
		}
	}
	for range min(runtime.GOMAXPROCS(0)-1, len(w.calls)/callsPerWriter) {
		writers.Go(write)
	}
	write()
	writers.Wait()

	w.f.mu.Lock()
	defer w.f.mu.Unlock()
	for i, c := range w.calls {
		if sent[i] {
			c.handOver()
		}
	}
}

// fallDue sends the call if that cannot block, and reports whether it did. Otherwise it leaves the
// call to the pool.
func (c *call) fallDue() bool {
	c.f.mu.Lock()
	c.due = true
	quick := c.stage == warm && c.released() && c.link.h2 == nil && len(c.request.wire) <= smallRequest
	if quick {
		c.setStage(active)
	} else {
		c.advance()
	}
	c.f.mu.Unlock()
	if !quick {
		return false
	}
	if !c.link.dead() {
		return c.send()
	}
	c.f.mu.Lock()
	defer c.f.mu.Unlock()
	c.handOver()
	return false
}

// dropUnstarted closes the connections of calls whose Start is long in coming, as when the cluster
// has no majority. They dial again if it does come.
func (w wave) dropUnstarted(calls []*call) {
	f := w.f
	var unstarted []*call
	f.mu.Lock()
	for _, c := range calls {
		if c.watcher == nil && c.slot != nil {
			unstarted = append(unstarted, c)
		}
	}
	f.mu.Unlock()
	if len(unstarted) == 0 || !f.sleepUntil(w.at.Add(startPatience)) {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range unstarted {
		if c.overdue = true; c.stage == warm {
			c.handOver()
		}
	}
}

// sleepExactly sleeps until t. It spends the last stretch in the kernel, whose timers
// are ten times finer than the Go runtime's.
func (f *Fetcher) sleepExactly(t time.Time) bool {
	if !f.sleepUntil(t.Add(-timerSlack)) {
		return false
	}
	if left := time.Until(t); left > 0 {
		span := unix.NsecToTimeval(min(left, timerSlack).Nanoseconds())
		_, _ = unix.Select(0, nil, nil, nil, &span) // If a signal cuts it short, the timer below takes over.
	}
	return f.sleepUntil(t)
}

// sleepUntil waits for the wall clock to reach t. It returns false if the Fetcher is closed first.
func (f *Fetcher) sleepUntil(t time.Time) bool {
	for now := time.Now(); now.Before(t); now = time.Now() {
		select {
		case <-time.After(min(t.Sub(now), clockCheck)):
		case <-f.life.Done():
			return false
		}
	}
	return true
}
