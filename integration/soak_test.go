package integration

import (
	"bufio"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"carillon/job"
	"carillon/testenv"
	"carillon/web/api"
	"carillon/web/client"
)

var soakFor = flag.Duration("soak", 0, "how long TestSoak runs; below 40 minutes the Raft log has not yet levelled off")

// levelMetrics may each grow by a fifth and by their slack, from the soak's second quarter to its last.
var levelMetrics = []struct {
	name  string
	slack float64
}{
	{"process_resident_memory_bytes", 8 << 20},
	{"go_memstats_next_gc_bytes", 4 << 20},
	{"process_open_fds", 20},
	{"go_goroutines", 20},
	{"carillon_raft_log_bytes", 1 << 20},
	{"carillon_raft_snapshot_bytes", 64 << 10},
}

func TestSoak(t *testing.T) {
	if *soakFor == 0 {
		testenv.SkipBecause(t, "give -soak 1h, and a -timeout beyond that")
	}
	const jobs, samples = 300, 360
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	t.Cleanup(server.Close)
	nodes := startCluster(t, 3)
	for range jobs {
		nodes[0].addJob(server.URL, everySecond)
	}
	churn := churner{url: server.URL}
	for _, n := range nodes {
		churn.clients = append(churn.clients, n.api())
	}

	series := map[string][]float64{}
	began, before := time.Now(), requests.Load()
	sample, change := time.Tick(*soakFor/samples), time.Tick(200*time.Millisecond)
	for taken := 0; taken < samples; {
		select {
		case <-change:
			churn.step(t)
		case <-sample:
			taken++
			for _, n := range nodes {
				metrics, line := n.metrics(), ""
				for _, m := range levelMetrics {
					series[n.name+m.name] = append(series[n.name+m.name], metrics[m.name])
					line += fmt.Sprintf(" %s=%.0f", m.name, metrics[m.name])
				}
				if taken%(samples/12) == 0 {
					t.Logf("%v %s:%s term=%.0f", time.Since(began).Round(time.Second), n.name, line, metrics["carillon_raft_term"])
				}
			}
		}
	}

	sent, planned := requests.Load()-before, jobs*int64(time.Since(began).Seconds())
	t.Logf("%d requests for %d planned firings of the steady jobs; %d changes, of which %d failed", sent, planned, churn.steps, churn.failed)
	if sent < planned*99/100 || churn.failed > churn.steps/100 {
		t.Error("the load was not carried")
	}
	for _, n := range nodes {
		for _, m := range levelMetrics {
			values := series[n.name+m.name]
			early, late := median(values[samples/4:samples/2]), median(values[samples*3/4:])
			t.Logf("%s %s: %.0f in the second quarter, %.0f in the last", n.name, m.name, early, late)
			if early == 0 || late > early*1.2+m.slack {
				t.Errorf("%s of node %s does not stay level", m.name, n.name)
			}
		}
	}
}

// churner makes, changes and deletes jobs through each node in turn, and keeps their number level.
type churner struct {
	url           string
	clients       []*client.Client
	ids           []job.ID
	steps, failed int
}

func (c *churner) step(t *testing.T) {
	c.steps++
	through := c.clients[c.steps%len(c.clients)]
	var err error
	switch {
	case len(c.ids) > 20:
		err, c.ids = through.DeleteJobs(t.Context(), c.ids[0]), c.ids[1:]
	case len(c.ids) > 0 && c.steps%4 == 0:
		err = through.PatchJob(t.Context(), c.ids[0], []byte(`{"schedule":{"cron":"*/7 * * * * *"}}`))
	default:
		j := api.NewJob()
		j.URL, j.Enabled, j.Schedule.Cron = c.url+"/"+strconv.Itoa(c.steps), true, "*/5 * * * * *"
		if j.JobID, err = through.CreateJob(t.Context(), j); err == nil {
			c.ids = append(c.ids, j.JobID)
		}
	}
	if err != nil {
		c.failed++
		t.Log("a change failed:", err)
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// metrics reads the node's metrics, by name with any labels.
func (n *node) metrics() map[string]float64 {
	n.t.Helper()
	response, err := (&http.Client{Timeout: patience, Transport: probe.Transport}).Get("http://" + n.httpAddr + "/metrics")
	check(n.t, err)
	defer response.Body.Close()
	values := map[string]float64{}
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if line := lines.Text(); !strings.HasPrefix(line, "#") {
			cut := strings.LastIndexByte(line, ' ')
			values[line[:cut]] = must(strconv.ParseFloat(line[cut+1:], 64))(n.t)
		}
	}
	return values
}
