package integration

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"carillon/web/api"
)

// status is `cluster status --json`, which prints its answer even when it exits for want of a majority.
func (n *node) status() (status api.ClusterStatus) {
	n.t.Helper()
	out, _ := n.try("cluster", "status", "--json")
	if err := json.NewDecoder(strings.NewReader(out)).Decode(&status); err != nil || status.ClusterID == "" {
		n.t.Fatalf("cluster status on %s: %s", n.name, out)
	}
	return status
}

// member is the node's view of the named member, or zero.
func (n *node) member(name string) api.Member {
	n.t.Helper()
	members := n.status().Members
	if i := slices.IndexFunc(members, func(m api.Member) bool { return m.Name == name }); i >= 0 {
		return members[i]
	}
	return api.Member{}
}

func (n *node) wantStatusToSay(text string) {
	n.t.Helper()
	eventually(n.t, fmt.Sprintf("the status on %s to say %q", n.name, text), func() bool {
		out, _ := n.try("cluster", "status")
		return strings.Contains(out, text)
	})
}

// cliFails wants a command to fail with the given words.
func (n *node) cliFails(text string, args ...string) {
	n.t.Helper()
	if out, err := n.try(args...); err == nil || !strings.Contains(out, text) {
		n.t.Errorf("carillon %s should fail with %q, but ended with %v:\n%s", strings.Join(args, " "), text, err, out)
	}
}

func switchedOff(j *api.JobDetails) { j.Enabled = false }

// forceSnapshots writes until each node has saved a new snapshot, and dropped the start of its log.
func forceSnapshots(nodes ...*node) {
	t, through := nodes[0].t, nodes[0].api()
	t.Helper()
	bulky := func(j *api.JobDetails) {
		for i := range 3 {
			j.ExtendedData.Headers[fmt.Sprint("X-", i)] = strings.Repeat("x", 40_000)
		}
	}
	size := func(n *node) float64 { return n.metrics()["carillon_raft_snapshot_bytes"] }
	before := map[*node]float64{}
	for _, n := range nodes {
		before[n] = size(n)
	}
	eventually(t, "snapshots", func() bool {
		for range 10 {
			check(t, through.DeleteJobs(t.Context(), nodes[0].addJob("http://127.0.0.1/", "@yearly", switchedOff, bulky)))
		}
		return !slices.ContainsFunc(nodes, func(n *node) bool { return size(n) == before[n] })
	})
}

// awaitHistory waits until a new node has copied the past.
func (n *node) awaitHistory() {
	n.t.Helper()
	eventually(n.t, n.name+" to have all history", func() bool { return n.metrics()["carillon_history_missing_records"] == 0 })
}
