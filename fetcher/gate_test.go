package fetcher

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"carillon/job"
)

// webServer is a net/http server that counts what it sees.
type webServer struct {
	*httptest.Server
	connections, closed, requests atomic.Int32
}

// The ways in which a webServer can be spoken to.
const (
	plain     = "plain"
	secure    = "TLS"
	secureH2  = "HTTP/2"
	anyScheme = "plain TLS HTTP/2"
)

var testCA = newAuthority()

func serveWeb(t testing.TB, how string, handle http.HandlerFunc, adjust ...func(*httptest.Server)) *webServer {
	s := &webServer{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		if handle != nil {
			handle(w, r)
		}
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			s.connections.Add(1)
		case http.StateClosed:
			s.closed.Add(1)
		}
	}
	s.EnableHTTP2 = how == secureH2
	s.TLS = &tls.Config{Certificates: []tls.Certificate{testCA.issue("127.0.0.1", time.Now().AddDate(0, 1, 0))}}
	for _, change := range adjust {
		change(s.Server)
	}
	if how == plain {
		s.Start()
	} else {
		s.StartTLS()
	}
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return s
}

func (s *webServer) host() string { return s.Listener.Addr().String() }

func forEachScheme(t *testing.T, test func(t *testing.T, how string, f *Fetcher)) {
	for how := range strings.FieldsSeq(anyScheme) {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			test(t, how, newFetcher(t, Config{RootCAs: testCA.roots()}))
		})
	}
}

func (a authority) pem() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.cert.Raw}))
}

// via returns n tasks of a job that goes through the destination, and is due at once.
func via(d job.Destination, n int, j job.Job, secrets ...*job.Secret) []job.Task {
	d.Name, d.User, j.Destination = "api", j.User, "api"
	tasks := tasksAt(time.Now(), n, j)
	for i := range tasks {
		tasks[i].Access = &job.Access{Destination: &d, Secrets: secrets}
	}
	return tasks
}

func do(t *testing.T, f *Fetcher, task job.Task) job.Result {
	result, _ := f.Do(t.Context(), task, Options{})
	return result
}

func doVia(t *testing.T, f *Fetcher, d job.Destination, j job.Job, secrets ...*job.Secret) job.Result {
	return do(t, f, via(d, 1, j, secrets...)[0])
}

func wantText(t *testing.T, got job.Result, status job.Status, outcome job.Outcome, text string) {
	t.Helper()
	if wantResult(t, got, status, outcome); !strings.Contains(got.Text, text) {
		t.Fatalf("got %q, want %q in it", got.Text, text)
	}
}

// holding answers one request for each value that is sent on proceed.
func holding(proceed <-chan struct{}) http.HandlerFunc {
	return func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-proceed:
		case <-r.Context().Done():
		}
	}
}

func TestConcurrencyIsUsedAndNeverPassed(t *testing.T) {
	forEachScheme(t, func(t *testing.T, how string, f *Fetcher) {
		const limit, runs = 8, 400
		var open atomic.Int32
		full := make(chan struct{})
		fill := sync.OnceFunc(func() { close(full) })
		s := serveWeb(t, how, func(w http.ResponseWriter, r *http.Request) {
			defer open.Add(-1)
			if n := open.Add(1); n > limit {
				t.Errorf("%d at once", n)
			} else if n == limit {
				fill()
			}
			holding(full)(w, r)
		})
		startAll(f.Prepare(via(job.Destination{Concurrency: limit}, runs, job.Job{URL: s.URL}))).expect(t, runs, job.OK, job.Ran)
		want := map[string]int32{plain: limit, secure: limit, secureH2: 1}[how]
		if s.requests.Load() != runs || s.connections.Load() != want {
			t.Errorf("%d requests on %d connections", s.requests.Load(), s.connections.Load())
		}
		eventually(t, "idle connections are closed", func() bool { return s.closed.Load() == want && f.Stats() == Stats{} })
		eventually(t, "the gate is forgotten", func() bool {
			f.mu.Lock()
			defer f.mu.Unlock()
			return len(f.gates) == 0
		})
	})
}

func TestWaitingAtTheGate(t *testing.T) {
	t.Parallel()
	proceed, paths := make(chan struct{}), make(chan string, 10)
	s := serveWeb(t, plain, func(w http.ResponseWriter, r *http.Request) {
		paths <- r.URL.Path
		holding(proceed)(w, r)
	})
	f := newFetcher(t, Config{})
	// The first is sent before there is a limit, and is counted all the same.
	first := startAll(f.Prepare(via(job.Destination{Revision: 1}, 1, job.Job{URL: s.URL + "/first"})))
	await(t, paths)
	var calls []job.Call
	for i := range 5 {
		j := job.Job{URL: fmt.Sprint(s.URL, "/", i), Timeout: 1}
		calls = append(calls, f.Prepare(via(job.Destination{Revision: 2, Concurrency: 1}, 1, j))...)
	}
	slices.Reverse(calls)
	w := startAll(calls)
	if slices.ContainsFunc(calls, func(c job.Call) bool { return !c.(job.Queuer).Queued() }) || f.Stats().Open != 1 {
		t.Fatalf("not all wait, or they hold sockets: %+v", f.Stats())
	}
	if !calls[1].Withdraw() {
		t.Error("not withdrawn")
	}
	calls[2].Cancel()
	w.expect(t, 1, job.StatusUnknown, job.Cancelled)

	// Another user's destination of the same name is another gate. Its run outlasts the timeout of those that wait.
	other := via(job.Destination{Concurrency: 1}, 1, job.Job{User: 2, URL: s.URL + "/other", Timeout: 1})
	startAll(f.Prepare(other)).expect(t, 1, job.FailedTimeout, job.Ran)
	close(proceed)
	first.expect(t, 1, job.OK, job.Ran)
	w.expect(t, 3, job.OK, job.Ran)
	if got := fmt.Sprint(<-paths, <-paths, <-paths, <-paths); got != "/other/4/1/0" {
		t.Errorf("order: %s", got)
	}
}

func TestARaisedLimitLetsWaitingCallsGo(t *testing.T) {
	s := serveWeb(t, plain, holding(nil))
	f := newFetcher(t, Config{})
	startAll(f.Prepare(via(job.Destination{Revision: 1, Concurrency: 1}, 5, job.Job{URL: s.URL})))
	f.Prepare(via(job.Destination{Revision: 3, Concurrency: 3}, 1, job.Job{URL: s.URL}))
	f.Prepare(via(job.Destination{Revision: 2, Concurrency: 5}, 1, job.Job{URL: s.URL}))
	eventually(t, "three are open", func() bool { return s.requests.Load() == 3 && f.Stats() == Stats{Open: 3, InFlight: 3} })
}

func TestRateSpacesEveryRequest(t *testing.T) {
	t.Parallel()
	const rate, runs = 100, 60
	s := serveWeb(t, plain, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" {
			http.Redirect(w, r, "/end", http.StatusFound)
		}
	})
	f := newFetcher(t, Config{})
	var mu sync.Mutex
	var starts []time.Time
	w := &watcher{results: make(chan job.Result, runs)}
	began := time.Now()
	for _, c := range f.Prepare(via(job.Destination{Rate: rate}, runs, job.Job{URL: s.URL, FollowRedirects: true})) {
		c.Start(permitHook{w, func() {
			mu.Lock()
			defer mu.Unlock()
			starts = append(starts, time.Now())
		}})
	}
	wantResult(t, doVia(t, f, job.Destination{Rate: rate}, job.Job{URL: s.URL + "/test"}), job.OK, job.Ran)
	w.expect(t, runs, job.OK, job.Ran)
	// A slow machine can only make anything later.
	for i, at := range starts {
		if at.Sub(began) < time.Duration(i)*gapAt(rate)-catchUp {
			t.Errorf("run %d started after %v", i, at.Sub(began))
		}
	}
	if took := time.Since(began); s.requests.Load() != 2*runs+1 || took < 2*runs*time.Second/rate || s.connections.Load() > runs/2 {
		t.Errorf("%d requests on %d connections in %v", s.requests.Load(), s.connections.Load(), took)
	}
}

func TestCallsPassTheGateAtTheRate(t *testing.T) {
	for _, rate := range []float64{0.25, 1, 50, 5000} {
		var p pace
		began := time.Now()
		now, passed := began, 0.0
		for now.Sub(began) < 100*time.Second {
			if wait := p.admit(rate, now); wait > 0 {
				now = now.Add(wait + time.Millisecond) // Timers are late.
			} else {
				passed++
			}
		}
		if passed > 100*rate || passed < 96*rate {
			t.Errorf("%v in 100 s at a rate of %v", passed, rate)
		}
	}
}

func TestADestinationMustExistAndCoverTheHost(t *testing.T) {
	s := serveWeb(t, plain, nil)
	f := newFetcher(t, Config{})
	missing := tasksAt(time.Now().Add(50*time.Millisecond), 1, job.Job{URL: s.URL, Destination: "gone"})
	wantText(t, await(t, startAll(f.Prepare(missing)).results), job.FailedOther, job.Refused, "no destination named gone")
	wantText(t, doVia(t, f, job.Destination{Hosts: job.Hosts{"a.test"}}, job.Job{URL: s.URL}), job.FailedOther, job.Refused, "is not for")
	own := job.Destination{Revision: 1, Hosts: job.Hosts{s.host(), "a.test"}}
	hosted := func(host string) job.Job {
		return job.Job{URL: s.URL, Headers: []job.Header{{Name: "host", Value: host}}}
	}
	for _, host := range []string{"b.test", "b.test@a.test", "127.0.0.1:1"} {
		wantText(t, doVia(t, f, own, hosted(host)), job.FailedOther, job.Refused, "not for the host in the job's Host header")
	}
	if s.connections.Load() != 0 {
		t.Error("it connected")
	}
	wantResult(t, doVia(t, f, own, hosted("A.test")), job.OK, job.Ran)
}

func TestWarmUpOutlastsWithdraw(t *testing.T) {
	forEachScheme(t, func(t *testing.T, how string, f *Fetcher) {
		const limit = 4
		s := serveWeb(t, how, nil)
		d, j := job.Destination{Concurrency: limit}, job.Job{URL: s.URL}
		to := endpointOf(must(job.ParseURL(s.URL)), &j)
		to.kept = true
		f.dialer.hosts.noteSetup(to, time.Minute)
		tasks := via(d, 10, j)
		for i := range tasks {
			tasks[i].At = time.Now().Truncate(100 * time.Millisecond).Add(time.Second)
		}
		for _, c := range f.Prepare(tasks) {
			c.Withdraw()
		}
		want := map[string]int32{plain: limit, secure: limit, secureH2: 1}[how]
		eventually(t, "it connects", func() bool { return s.connections.Load() == want })
		startAll(f.Prepare(via(d, 10, j))).expect(t, 10, job.OK, job.Ran)
		if s.connections.Load() != want || s.requests.Load() != 10 {
			t.Errorf("%d requests on %d connections", s.requests.Load(), s.connections.Load())
		}
	})
}

func TestACallThatWaitsForTheClockGivesUpItsPlaceWhenWithdrawn(t *testing.T) {
	t.Parallel()
	s, f := serveWeb(t, plain, nil), newFetcher(t, Config{})
	tasks := via(job.Destination{Concurrency: 1}, 2, job.Job{URL: s.URL})
	calls := f.Prepare(tasks)
	// This is how the first is left if the clock goes back just after it has fallen due.
	calls[0].(*call).task.At = time.Now().Add(time.Hour)
	w := startAll(calls)
	eventually(t, "the first has connected", func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		first := calls[0].(*call)
		return s.connections.Load() == 1 && first.stopDial == nil
	})
	if !calls[0].Withdraw() {
		t.Fatal("not withdrawn")
	}
	w.expect(t, 1, job.OK, job.Ran)
}
