package integration

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"carillon/job"
	"carillon/web/api"
)

// lateResults is an every-second job whose target answers 202, and calls back through any node until one takes the result.
type lateResults struct {
	t       *testing.T
	id      job.ID
	through atomic.Pointer[[]*node]
	calls   sync.WaitGroup

	mu       sync.Mutex
	requests map[int64]int // By planned time.
}

func startLateResults(s *site) *lateResults {
	l := &lateResults{t: s.t, requests: map[int64]int{}}
	l.use(s.nodes())
	server := &httptest.Server{Listener: must(net.Listen("tcp", bridgeIP+":0"))(s.t), Config: &http.Server{Handler: l}}
	server.Start()
	s.t.Cleanup(func() { server.Close(); l.calls.Wait() })
	l.id = s.nodes()[0].addJob(server.URL+"/?planned=%carillon:planned%&done=%carillon:callback%", everySecond, func(j *api.JobDetails) {
		j.Own.AwaitResult = job.MaxAwait // No jump of the clocks is that long.
	})
	return l
}

func (l *lateResults) use(nodes []*node) { l.through.Store(&nodes) }

// exitStatusOf is what the target reports of a planned time.
func exitStatusOf(planned int64) int { return int(planned % 3) }

func (l *lateResults) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	planned, _ := strconv.ParseInt(r.FormValue("planned"), 10, 64)
	callback, _ := url.Parse(r.FormValue("done"))
	l.mu.Lock()
	defer l.mu.Unlock()
	l.requests[planned]++
	l.calls.Go(func() {
		ctx := l.t.Context()
		<-time.After(time.Duration(planned%4) * time.Second) // With 0, it races the answer.
		for try := int(planned); ctx.Err() == nil; try++ {
			nodes := *l.through.Load()
			brief, cancel := context.WithTimeout(ctx, 2*time.Second)
			status := callBack(brief, nodes[try%len(nodes)].httpAddr, callback.Path+"/"+strconv.Itoa(exitStatusOf(planned)), "")
			cancel()
			if status == http.StatusOK {
				return
			}
			<-time.After(300 * time.Millisecond)
		}
	})
	w.WriteHeader(http.StatusAccepted)
}

// verify switches the job off, and wants each request to have been sent once and to have ended with its own result.
func (l *lateResults) verify(nodes []*node) {
	t, first := l.t, nodes[0]
	first.cli("job", "pause", strconv.FormatInt(int64(l.id), 10))
	var ended map[int64]api.HistoryItem
	eventually(t, "every late result to be in history", func() bool {
		ended = map[int64]api.HistoryItem{}
		for _, entry := range first.wholeHistory(l.id) {
			if entry.Ran() || entry.Outcome == job.Cancelled.String() {
				ended[entry.DatePlanned] = entry
			}
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		for planned := range l.requests {
			if _, ok := ended[planned]; !ok {
				return false
			}
		}
		return true
	})
	// What is left was claimed by a node that died before it could send it, and would be awaited for days.
	unsent := must(first.api().Attempts(t.Context(), l.id))(t)
	if len(unsent) > 0 {
		first.cli("job", "cancel", strconv.FormatInt(int64(l.id), 10))
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	for planned, entry := range ended {
		sent, failed := l.requests[planned], exitStatusOf(planned) != 0
		// A request that a fault breaks off fails by itself, and may do so before its callback comes.
		if sent > 1 || entry.Succeeded() && (sent == 0 || failed) || entry.HTTPStatus == http.StatusAccepted && entry.Succeeded() == failed {
			t.Errorf("the late result for %d, sent %d times with the exit status %d, is %+v", planned, sent, exitStatusOf(planned), entry)
		}
	}
	if t.Logf("%d runs had late results, and %d were claimed and never sent", len(l.requests), len(unsent)); len(l.requests) == 0 {
		t.Error("there were no late results to judge")
	}
}
