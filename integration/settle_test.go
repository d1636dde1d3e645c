package integration

import (
	"slices"
	"testing"

	"carillon/job"
	"carillon/web/api"
	"carillon/web/client"
)

// api is a REST client of the node, with the administrator's key.
func (n *node) api() *client.Client {
	n.t.Helper()
	return must(client.New(n.httpAddr, n.key))(n.t)
}

// awaitSettled waits until the given nodes are the cluster's ready members, each with shards, and as
// many of them vote as should.
func awaitSettled(t testing.TB, nodes ...*node) {
	t.Helper()
	eventually(t, "the cluster to settle", func() bool {
		status, err := nodes[0].api().Cluster(t.Context())
		ready := slices.DeleteFunc(status.Members, func(m api.Member) bool { return m.Shards == 0 || !m.Reachable })
		return err == nil && status.Majority && len(ready) == len(nodes) && status.Tolerance >= min((len(nodes)-1)/2, 2)
	})
}

// addJob makes an enabled job through the REST API.
func (n *node) addJob(url, cron string, edits ...func(*api.JobDetails)) job.ID {
	n.t.Helper()
	j := api.NewJob()
	j.URL, j.Enabled, j.Schedule.Cron = url, true, cron
	for _, edit := range edits {
		edit(&j)
	}
	return must(n.api().CreateJob(n.t.Context(), j))(n.t)
}

const everySecond = "* * * * * *"

// history is up to 1,000 of a job's entries, newest first.
func (n *node) history(id job.ID) []api.HistoryItem {
	n.t.Helper()
	return must(n.api().History(n.t.Context(), id, api.HistoryQuery{Limit: 1000}))(n.t).History
}
