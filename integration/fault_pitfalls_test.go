package integration

import (
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"carillon/web/api"
)

func TestOverlapSkipHoldsThroughAFailoverAndEndsWithARestart(t *testing.T) {
	t.Parallel()
	var started atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if started.Add(1) == 1 {
			<-r.Context().Done()
		}
	}))
	t.Cleanup(server.Close)
	nodes := startCluster(t, 3)
	leader := leaderOf(nodes...)
	leader.cli("cluster", "drain", leader.name) // So that the run outlives the leader.
	id := leader.addJob(server.URL, everySecond, func(j *api.JobDetails) { j.Own.SkipOverlap, j.RequestTimeout = true, 3600 })
	eventually(t, "the run to start", func() bool { return started.Load() == 1 })
	name := must(leader.api().Attempts(t.Context(), id))(t)[0].Node
	runner := nodes[slices.IndexFunc(nodes, func(n *node) bool { return n.name == name })]
	witness := nodes[slices.IndexFunc(nodes, func(n *node) bool { return n != leader && n != runner })]
	count := func(outcome string) int {
		page, _ := witness.api().History(t.Context(), id, api.HistoryQuery{Limit: 1000}) // An election may be on.
		return len(slices.DeleteFunc(page.History, func(e api.HistoryItem) bool { return e.Outcome != outcome }))
	}

	// The others cannot tell a dead runner from one that is cut off and still running.
	for _, victim := range []*node{leader, runner} {
		victim.kill()
		skipped := count("skipped")
		eventually(t, "firings to be skipped without "+victim.name, func() bool { return count("skipped") >= skipped+3 })
		if n := started.Load(); n != 1 {
			t.Fatalf("%d runs have started, though the first never ended", n)
		}
		victim.start()
	}
	eventually(t, "the run to be closed as lost, and the job to fire again", func() bool { return count("unknown") == 1 && count("ran") > 0 })
}

func TestLargeSavedAnswersStayOutOfTheState(t *testing.T) {
	t.Parallel()
	const jobs, rounds, answerBytes, historyLimit = 100, 8, 63 << 10, 8 << 20
	var answer []byte
	for len(answer) < answerBytes {
		answer = append(answer, rand.Text()...) // Random, so that no compression could hide it.
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(answer) }))
	t.Cleanup(server.Close)
	nodes := startCluster(t, 3, "--history-size", "8MiB")
	saving := func(j *api.JobDetails) { j.SaveResponses = true }
	id := nodes[0].addJob(server.URL, everySecond, saving)
	eventually(t, "a whole answer to be saved", func() bool {
		runs := nodes[0].history(id)
		return len(runs) > 0 && *must(nodes[0].api().HistoryItem(t.Context(), id, runs[0].Identifier))(t).Body == string(answer)
	})
	for range jobs - 1 {
		nodes[0].addJob(server.URL, everySecond, saving)
	}
	eventually(t, "50 MB of answers", func() bool {
		var runs float64
		for _, n := range nodes {
			runs += n.metrics()["carillon_run_duration_seconds_count"]
		}
		return runs >= jobs*rounds
	})
	awaitQuiet(nodes...)

	backup := filepath.Join(t.TempDir(), "backup")
	nodes[0].cli("backup", "save", backup)
	if size := must(os.Stat(backup))(t).Size(); size > answerBytes/2 {
		t.Errorf("the state takes %d bytes", size)
	}
	for _, n := range nodes {
		if m := n.metrics(); m["carillon_raft_log_bytes"] > 4<<20 || m["carillon_raft_snapshot_bytes"] > 0 {
			t.Errorf("the log of %s has swelled to %.0f bytes", n.name, m["carillon_raft_log_bytes"])
		}
		eventually(t, "history to be within its limit", func() bool { return n.metrics()["carillon_history_bytes"] <= historyLimit })
	}
}
