package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"carillon/web/api"
	"carillon/web/client"
)

// A node that is swamped must not be taken for a dead one. This test runs alone, as it takes every core.
func TestABurstThatSaturatesTheCPUMovesNothing(t *testing.T) {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	t.Cleanup(server.Close)
	nodes := startCluster(t, 3)
	admin := nodes[0].api()
	standing := func() (text string) {
		for _, n := range nodes {
			m := n.metrics()
			text += fmt.Sprintf("%s: term %v, %v shards, %d moves; ",
				n.name, m["carillon_raft_term"], m["carillon_shards"], strings.Count(n.output.String(), "moved shards"))
		}
		return text
	}
	sum := func(metric string) (total float64) {
		for _, n := range nodes {
			total += n.metrics()[metric]
		}
		return total
	}
	// More is due each second than the cores can send, with the target and three nodes on them.
	jobs := make([]api.JobDetails, min(8000*runtime.NumCPU(), 48_000))
	for i := range jobs {
		j := api.NewJob()
		j.Name, j.URL, j.Enabled, j.Schedule.Cron = fmt.Sprint("j", i), server.URL, true, everySecond
		jobs[i] = j
	}
	awaitQuiet(nodes...)
	must(admin.Apply(t.Context(), jobs, client.ApplyOptions{}))(t)

	before := standing()
	check(t, admin.ResumeCluster(t.Context()))
	eventually(t, "the burst", func() bool { return requests.Load() >= int64(len(jobs)) })
	awaitSeconds(t, 6) // Longer than a silent member is given.
	eventually(t, "the cluster to pause", func() bool { return admin.PauseCluster(t.Context()) == nil })
	eventually(t, "the burst to end", func() bool { return sum("carillon_attempts_claimed")+sum("carillon_results_unreported") == 0 })
	t.Logf("%d jobs made %d requests, on average %.1f s late; %s",
		len(jobs), requests.Load(), sum("carillon_lateness_seconds_sum")/sum("carillon_lateness_seconds_count"), before)
	if after := standing(); after != before {
		t.Errorf("after the burst: %s", after)
	}
}
