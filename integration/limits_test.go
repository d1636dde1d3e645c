package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"carillon/web/api"
	"carillon/web/client"
)

// stubbornServer works on each request for a while, even if its sender has gone.
type stubbornServer struct {
	mu     sync.Mutex
	served map[string][]sending
}

func (s *stubbornServer) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	began := time.Now()
	<-time.After(100 * time.Millisecond)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.served[r.URL.Path] = append(s.served[r.URL.Path], sending{at: began, ended: time.Now()})
}

func (s *stubbornServer) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.served)
}

func TestAConcurrencyHoldsThroughAKillAndAShutdown(t *testing.T) {
	t.Parallel()
	const jobs, concurrency = 1200, 20
	nodes := startCluster(t, 3)
	target := &stubbornServer{served: map[string][]sending{}}
	server := httptest.NewServer(target)
	t.Cleanup(server.Close)
	nodes[0].cli("destination", "set", "api", "--concurrency", fmt.Sprint(concurrency))
	at, list := time.Now().Unix()+5, make([]api.JobDetails, jobs)
	for i := range list {
		j := api.NewJob()
		j.Name, j.URL, j.Enabled, j.Schedule.At, j.Own.Destination = fmt.Sprint("job", i), fmt.Sprint(server.URL, "/job", i), true, at, "api"
		list[i] = j
	}
	must(nodes[0].api().Apply(t.Context(), list, client.ApplyOptions{}))(t)
	sender := func(after int) (busy *node) {
		eventually(t, "a node to be sending", func() bool {
			i := slices.IndexFunc(nodes, func(n *node) bool { return n.metrics()["carillon_attempts_claimed"] > 0 })
			busy = nodes[max(i, 0)]
			return i >= 0 && target.count() >= after
		})
		return busy
	}

	killed := sender(100)
	if d := must(killed.api().Destination(t.Context(), "api"))(t); d.Waiting == 0 || d.Running == 0 {
		t.Errorf("the destination shows %d waiting and %d running", d.Waiting, d.Running)
	}
	killed.kill()
	before := target.count()
	eventually(t, "another node to carry on", func() bool { return target.count() > before+3*concurrency })
	killed.start()
	stopped := sender(0)
	stopped.stop()
	stopped.start()
	eventually(t, "the queue to empty", func() bool {
		d, err := nodes[0].api().Destination(t.Context(), "api")
		return err == nil && d.Waiting+d.Running == 0
	})
	awaitQuiet(nodes...)

	var all []sending
	unknown := 0
	for _, j := range must(nodes[0].api().Jobs(t.Context(), api.JobQuery{}))(t).Jobs {
		target.mu.Lock()
		sent := target.served["/"+j.Name]
		target.mu.Unlock()
		all = append(all, sent...)
		switch entries := nodes[0].history(j.JobID); {
		case len(entries) != 1 || len(sent) > 1:
			t.Errorf("%s was sent %d times, and has the history %+v", j.Name, len(sent), entries)
		case entries[0].Outcome == "unknown" && entries[0].Node == killed.name:
			unknown++
		case !entries[0].Succeeded() || len(sent) == 0:
			t.Errorf("%s was sent %d times, and ended as %+v", j.Name, len(sent), entries[0])
		}
	}
	most, _ := mostOpen(all)
	if t.Logf("%d of %d were sent, and %d are unknown", len(all), jobs, unknown); most != concurrency {
		t.Errorf("the target had %d requests at once", most)
	}
}
