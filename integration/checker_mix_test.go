package integration

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"carillon/web/client"
)

// conduct is how the target treats a job's requests.
type conduct struct {
	takes time.Duration
	// failure is how it ends a request that it fails. If flaky, it fails only a firing's first 0, 1 or 2.
	failure ending
	flaky   bool
}

// endingOf is for a request that follows so many others for its planned time.
func (c conduct) endingOf(planned int64, earlier int) ending {
	if c.flaky && int64(earlier) >= planned%3 {
		return served
	}
	return c.failure
}

func (end ending) write(answer http.ResponseWriter) {
	switch end {
	case rejected:
		answer.WriteHeader(http.StatusInternalServerError)
	case brokenOff:
		answer.Header().Set("Content-Length", "10")
	case served, abandoned:
	}
	_, _ = io.WriteString(answer, "hello")
}

// mix adds jobs that fail, are retried and skip overlaps, and sets one-offs through the nodes from now on.
func (w *workload) mix(nodes ...*node) *workload {
	w.t.Helper()
	const slow = 1200 * time.Millisecond
	for _, j := range []struct {
		settings
		conduct
	}{
		{settings{}, conduct{failure: rejected}},
		{settings{}, conduct{failure: brokenOff}},
		{settings{retries: 2}, conduct{failure: rejected}},
		{settings{retries: 1}, conduct{failure: brokenOff, flaky: true}},
		{settings{retries: 2}, conduct{failure: rejected, flaky: true, takes: slow / 4}},
		{settings{retries: 2, atLeastOnce: true}, conduct{failure: rejected, flaky: true, takes: slow / 4}},
		{settings{skipOverlap: true}, conduct{}},
		{settings{skipOverlap: true}, conduct{takes: slow}},
		{settings{skipOverlap: true, retries: 1}, conduct{failure: rejected, flaky: true, takes: slow / 2}},
		{settings{skipOverlap: true, atLeastOnce: true}, conduct{takes: slow}},
	} {
		w.add(nodes[0], j.settings, j.conduct)
	}
	w.first = time.Now().Unix() + 2 // Rule 1 gives a new job a second to take effect.
	w.oneOffs = startOneOffs(w, nodes)
	return w
}

// A long run outlasts the shutdown of a node whose shutdown-wait is shortShutdown.
const longRun, shortShutdown = 3 * time.Second, time.Second

// addLongRuns adds jobs that always have some runs under way.
func (w *workload) addLongRuns(n *node) {
	w.t.Helper()
	for _, s := range []settings{{}, {atLeastOnce: true}, {skipOverlap: true}, {skipOverlap: true, atLeastOnce: true}} {
		for range 2 {
			w.add(n, s, conduct{takes: longRun})
		}
	}
}

// oneOffSetter is a client that keeps setting one-offs a moment ahead, through each node in turn.
type oneOffSetter struct {
	through atomic.Pointer[[]*client.Client]
	// stop waits for the saves that are under way.
	stop func()
}

func startOneOffs(w *workload, nodes []*node) *oneOffSetter {
	o := &oneOffSetter{}
	o.use(nodes)
	ctx, cancel := context.WithCancel(context.Background())
	var calls sync.WaitGroup
	calls.Go(func() {
		// A save that a fault holds up must not keep the next from being tried.
		for n, beat := 0, time.Tick(370*time.Millisecond); ctx.Err() == nil; n++ {
			clients := *o.through.Load()
			s := settings{oneOff: time.Now().Unix() + []int64{1, 1, 1, 2}[n%4], atLeastOnce: n%5 == 4}
			calls.Go(func() { w.setOneOff(clients[n%len(clients)], s) })
			<-beat
		}
	})
	o.stop = func() { cancel(); calls.Wait() }
	w.t.Cleanup(o.stop)
	return o
}

func (o *oneOffSetter) use(nodes []*node) { o.through.Store(new(clientsOf(nodes))) }

func (w *workload) setOneOff(through *client.Client, s settings) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	i, j := w.describe(s, conduct{})
	if id, err := through.CreateJob(ctx, j); err == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.records[i].id, w.records[i].acknowledged = int64(id), time.Now()
	}
}

func oneOffName(record int) string { return fmt.Sprint("one-off-", record) }

// finishMix stops setting one-offs, and lets the time of the last one pass.
func (w *workload) finishMix() {
	w.t.Helper()
	w.oneOffs.stop()
	latest := w.last
	w.mu.Lock()
	for _, r := range w.records {
		latest = max(latest, r.oneOff)
	}
	w.mu.Unlock()
	// A firing that may overlap is claimed after the others of its second, so a pause must wait for the next.
	for w.awaitFiring(); w.last <= latest; {
		w.awaitFiring()
	}
	w.last--
}
