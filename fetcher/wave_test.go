package fetcher

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"carillon/job"
)

// warmCall returns a call that has tried to connect ahead, and its wave to fire. The test
// plays the wave, so that nothing depends on how fast the machine is.
func warmCall(t *testing.T, f *Fetcher, j job.Job) (*call, wave) {
	c := &call{f: f, task: taskFor(j)}
	f.mu.Lock()
	f.register(c)
	f.pool.ahead.push(c)
	f.wake()
	f.mu.Unlock()
	eventually(t, "the dial is over", func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		return f.pool.ahead.len() == 0 && c.stage != active
	})
	return c, wave{f: f, calls: []*call{c}}
}

func TestNothingLeavesEarly(t *testing.T) {
	t.Parallel()
	at := time.Now().Add(300 * time.Millisecond)
	s := serve(t, func(s *server, conn net.Conn) {
		if s.read(conn) && !time.Now().Before(at) {
			_, _ = io.WriteString(conn, okAnswer)
		}
	})
	tasks := slices.Concat(
		tasksAt(at, 100, job.Job{URL: s.url}),
		tasksAt(at, 10, job.Job{URL: s.url, NoConnectAhead: true, SaveResponses: true}),
		tasksAt(at.Add(time.Millisecond), 10, job.Job{URL: s.url, Method: job.Post, Body: strings.Repeat("x", job.MaxBody)}))
	w := startAll(newFetcher(t, Config{}).Prepare(tasks))
	for range tasks {
		if result := await(t, w.results); !result.Succeeded() || result.Started < at.UnixMilli() {
			t.Fatalf("got %+v", result)
		}
	}
	if got := [...]int32{s.accepted.Load(), w.permits.Load(), w.savings.Load()}; got != [...]int32{120, 120, 10} {
		t.Errorf("connections, permits and saved responses: %v", got)
	}
}

func TestPlan(t *testing.T) {
	f := newFetcher(t, Config{})
	leads := func(jobs ...job.Job) (byURL map[string][]time.Duration) {
		var calls []*call
		for _, j := range jobs {
			calls = append(calls, &call{task: taskFor(j)})
		}
		byURL = map[string][]time.Duration{}
		for _, b := range f.plan(calls, time.Minute) {
			byURL[b.call.task.Job.URL] = append(byURL[b.call.task.Job.URL], b.lead)
		}
		return byURL
	}
	f.dialer.hosts.noteSetup(endpoint{host: "far", port: 80}, 200*time.Millisecond)
	got := leads(job.Job{URL: "near"}, job.Job{URL: "far"}, job.Job{URL: "no", NoConnectAhead: true}, job.Job{URL: "ftp://bad"})
	if len(got) != 2 || got["near"][0] > 50*time.Millisecond || got["far"][0] < 400*time.Millisecond {
		t.Errorf("few jobs: %v", got)
	}
	got = leads(append(slices.Repeat([]job.Job{{URL: "https://many"}}, 9000), job.Job{URL: "https://one"})...)
	if many := got["https://many"]; many[0] != maxLead || got["https://one"][0] != maxLead || many[8999] > maxLead/2 {
		t.Errorf("many jobs: from %v to %v", many[0], many[8999])
	}
}

func TestLeavesFromTheConnectionMadeAhead(t *testing.T) {
	t.Parallel()
	s := serve(t, reply(okAnswer))
	f := newFetcher(t, Config{})
	f.dialer.hosts.noteSetup(endpointOf(must(job.ParseURL(s.url)), &job.Job{}), time.Minute)
	calls := f.Prepare(tasksAt(time.Now().Add(time.Second), 1, job.Job{URL: s.url}))
	eventually(t, "it connects without Start", func() bool { return s.accepted.Load() == 1 })
	eventually(t, "it hangs up for want of Start", func() bool { return f.Stats().Open == 0 })
	if s.requests.Load() != 0 {
		t.Fatal("it was sent without Start")
	}
	startAll(calls).expect(t, 1, job.OK, job.Ran)

	c, w := warmCall(t, f, job.Job{URL: s.url})
	watcher := startAll([]job.Call{c})
	w.fire()
	watcher.expect(t, 1, job.OK, job.Ran)
	if s.accepted.Load() != 3 {
		t.Errorf("%d connections", s.accepted.Load())
	}
}

func TestConnectionThatDiedWaitingIsReplaced(t *testing.T) {
	s := serve(t, func(s *server, conn net.Conn) {
		if s.accepted.Load() > 1 {
			reply(okAnswer)(s, conn)
		}
	})
	c, w := warmCall(t, newFetcher(t, Config{}), job.Job{URL: s.url, Method: job.Post})
	eventually(t, "the server hangs up", c.link.dead)
	watcher := startAll([]job.Call{c})
	w.fire()
	watcher.expect(t, 1, job.OK, job.Ran)
}

func TestFailureAheadOfTimeIsForgotten(t *testing.T) {
	reserved := must(net.Listen("tcp", "127.0.0.1:0"))
	defer reserved.Close()
	addr := fmt.Sprint("127.0.0.3:", reserved.Addr().(*net.TCPAddr).Port)
	c, w := warmCall(t, newFetcher(t, Config{}), job.Job{URL: addr})
	serveOn(t, must(net.Listen("tcp", addr)), reply(okAnswer))
	w.fire()
	startAll([]job.Call{c}).expect(t, 1, job.OK, job.Ran)
}

func TestDeniedAndWithdrawnCallsSendNothing(t *testing.T) {
	s := serve(t, reply(okAnswer))
	f := newFetcher(t, Config{})
	watcher := &watcher{deny: true, results: make(chan job.Result, 2)}
	for _, withdraw := range []bool{false, true} {
		c, w := warmCall(t, f, job.Job{URL: s.url})
		c.Start(watcher)
		if withdraw && !c.Withdraw() {
			t.Error("not withdrawn")
		}
		w.fire()
	}
	eventually(t, "both hang up", func() bool { return f.Stats() == Stats{} })
	f.Close()
	if s.requests.Load() != 0 || watcher.permits.Load() != 1 || len(watcher.results) != 0 {
		t.Errorf("%d requests, %d permits, %d results", s.requests.Load(), watcher.permits.Load(), len(watcher.results))
	}
}

func TestCancelAndClose(t *testing.T) {
	s := serve(t, stall(""))
	f := newFetcher(t, Config{})
	j := job.Job{URL: s.url}
	calls := f.Prepare(slices.Concat(tasksAt(time.Now(), 2, j), tasksAt(time.Now().Add(time.Hour), 3, j)))
	w := startAll(calls[:4])
	eventually(t, "two are sent", func() bool { return s.requests.Load() == 2 })
	if calls[0].Withdraw() {
		t.Error("a sent call was withdrawn")
	}
	calls[0].Cancel()
	calls[2].Cancel()
	w.expect(t, 2, job.StatusUnknown, job.Cancelled)

	ctx, cancel := context.WithCancel(t.Context())
	results := make(chan job.Result, 1)
	go func() {
		result, _ := f.Do(ctx, taskFor(j), Options{})
		results <- result
	}()
	eventually(t, "a third is sent", func() bool { return s.requests.Load() == 3 })
	cancel()
	wantResult(t, await(t, results), job.StatusUnknown, job.Cancelled)

	f.Close()
	if len(w.results) != 2 {
		t.Fatalf("Close returned with %d of 2 results", len(w.results))
	}
	calls[4].Start(w)
	w.expect(t, 3, job.StatusUnknown, job.Cancelled)
}

func TestSingleThreadedServerAnswersAll(t *testing.T) {
	t.Parallel()
	const jobs = 2 * baseWorkers
	var turn sync.Mutex
	s := serve(t, func(s *server, conn net.Conn) {
		turn.Lock()
		defer turn.Unlock()
		stall(okAnswer)(s, conn)
	})
	tasks := tasksAt(time.Now().Add(200*time.Millisecond), jobs, job.Job{URL: s.url})
	startAll(newFetcher(t, Config{}).Prepare(tasks)).expect(t, jobs, job.OK, job.Ran)
}

func TestHangingAnswersHoldUpNobody(t *testing.T) {
	t.Parallel()
	f := newFetcher(t, Config{Descriptors: 300})
	startAll(f.Prepare(tasksAt(time.Now(), 1000, job.Job{User: 1, URL: serve(t, stall("")).url})))
	eventually(t, "the user is capped", func() bool { return f.Stats() == Stats{Open: 270, InFlight: 270, Waiting: 730} })
	others := tasksAt(time.Now(), 100, job.Job{User: 2, URL: serve(t, reply(okAnswer)).url})
	startAll(f.Prepare(others)).expect(t, len(others), job.OK, job.Ran)
}

func TestWaitingForASlotCostsNoTimeoutAndKeepsOrder(t *testing.T) {
	t.Parallel()
	f := newFetcher(t, Config{Descriptors: 1})
	blocker := f.Prepare(tasksAt(time.Now(), 1, job.Job{URL: serve(t, stall("")).url, Timeout: 3}))
	startAll(blocker)
	eventually(t, "the slot is taken", func() bool { return f.Stats().InFlight == 1 })
	s := serve(t, reply(okAnswer))
	var tasks []job.Task
	for _, user := range []job.UserID{1, 1, 2, 2, 3} {
		tasks = append(tasks, taskFor(job.Job{User: user, URL: fmt.Sprint(s.url, "/", user), Timeout: 2}))
	}
	tasks[4].Limits.Priority = 1
	calls := f.Prepare(tasks)
	eventually(t, "they are due", func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		return calls[4].(*call).due
	})
	var order string
	var mu sync.Mutex
	w := &watcher{results: make(chan job.Result, len(calls))}
	for i, c := range calls {
		c.Start(permitHook{w, func() { mu.Lock(); order += fmt.Sprint(tasks[i].Job.User); mu.Unlock() }})
	}
	w.expect(t, len(calls), job.OK, job.Ran)
	if order != "31212" {
		t.Errorf("order of users: %s", order)
	}
}

type permitHook struct {
	*watcher
	hook func()
}

func (p permitHook) Permit() bool {
	p.hook()
	return true
}

// Whatever the order of Start, Withdraw and Cancel, a call is withdrawn or has one result, nothing
// is sent without a permit, and the descriptors suffice.
func TestEveryCallEndsOnce(t *testing.T) {
	t.Parallel()
	const descriptors = 40
	s := serve(t, reply(okAnswer))
	f := newFetcher(t, Config{Descriptors: descriptors})
	random := rand.New(rand.NewPCG(1, 2))
	var watchers []*watcher
	var actors sync.WaitGroup
	for range 20 {
		var tasks []job.Task
		at := time.Now().Add(time.Duration(random.IntN(100)) * time.Millisecond)
		for user := range job.UserID(10) {
			tasks = append(tasks, tasksAt(at, 10, job.Job{User: user, URL: s.url})...)
		}
		for _, c := range f.Prepare(tasks) {
			w := &watcher{results: make(chan job.Result, 2)}
			watchers = append(watchers, w)
			first, second, action := random.IntN(100), random.IntN(100), random.IntN(3)
			actors.Go(func() {
				<-time.After(time.Duration(first) * time.Millisecond)
				c.Start(w)
				<-time.After(time.Duration(second) * time.Millisecond)
				if open := f.Stats().Open; open > descriptors {
					t.Errorf("%d sockets", open)
				}
				if action == 0 && c.Withdraw() {
					if w.permits.Load() != 0 {
						t.Error("withdrawn after its permit")
					}
					return
				}
				if action == 1 {
					c.Cancel()
				}
				if result := <-w.results; !result.Succeeded() && (action != 1 || result.Outcome != job.Cancelled) {
					t.Errorf("got %+v", result)
				}
			})
		}
	}
	actors.Wait()
	f.Close()
	var permits int32
	for _, w := range watchers {
		if permits += w.permits.Load(); len(w.results) != 0 || w.permits.Load() > 1 {
			t.Fatalf("%d extra results, %d permits", len(w.results), w.permits.Load())
		}
	}
	if s.requests.Load() > permits || len(f.live) != 0 || len(f.slots.turns) != 0 {
		t.Errorf("%d requests for %d permits, %d calls left", s.requests.Load(), permits, len(f.live))
	}
}
