package integration

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"carillon/job"
	"carillon/web/api"
)

// workload is some every-second jobs and their target. It gathers evidence for the checker.
type workload struct {
	t testing.TB
	evidence
	// sender tells the node at an IP address, and its clock. It is nil where nodes share an address.
	sender func(ip string) (string, *clock)

	mu sync.Mutex
	// current holds each job's latest planned time among the requests that came in about their time.
	current []int64
	senders [][]string
}

// startWorkload makes the jobs, of which every fifth is at-least-once, with a target on loopback.
func startWorkload(n *node, jobs int) *workload {
	return startWorkloadAt(n, jobs, "127.0.0.1")
}

func startWorkloadAt(n *node, jobs int, host string) *workload {
	w := &workload{t: n.t, current: make([]int64, jobs), senders: make([][]string, jobs)}
	w.records = make([]record, jobs)
	server := &httptest.Server{Listener: must(net.Listen("tcp", host+":0"))(n.t), Config: &http.Server{Handler: w}}
	server.Start()
	n.t.Cleanup(server.Close)
	for i := range w.records {
		r := &w.records[i]
		r.atLeastOnce = i%5 == 4
		r.id = int64(n.addJob(fmt.Sprintf("%s/?job=%d&planned=%%carillon:planned%%", server.URL, i), everySecond, func(j *api.JobDetails) {
			if r.atLeastOnce {
				j.Own.AtLeastOnce = true
			}
		}))
	}
	w.awaitFiring()
	w.first = w.last
	return w
}

func (w *workload) ServeHTTP(answer http.ResponseWriter, r *http.Request) {
	s := sending{at: time.Now(), key: r.Header.Get("Idempotency-Key")}
	s.planned, _ = strconv.ParseInt(r.FormValue("planned"), 10, 64)
	i, _ := strconv.Atoi(r.FormValue("job"))
	w.mu.Lock()
	w.records[i].sent, w.senders[i] = append(w.records[i].sent, s), append(w.senders[i], hostOf(r.RemoteAddr))
	if s.planned <= s.at.Unix() {
		w.current[i] = max(w.current[i], s.planned)
	}
	w.mu.Unlock()
	_, _ = io.WriteString(answer, "hello")
}

// awaitFiring waits until every job has fired for a time that is yet to come.
func (w *workload) awaitFiring() {
	w.t.Helper()
	coming := time.Now().Unix() + 1
	eventually(w.t, "every job to fire", func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.last = slices.Min(w.current)
		return w.last >= coming
	})
}

// during makes an episode of a fault, which must end with the cluster able to fire.
func (w *workload) during(kind string, fault func() harm) {
	w.t.Helper()
	e := episode{kind: kind, from: w.last + 1}
	e.harm = fault()
	w.awaitFiring()
	e.to = w.last
	w.episodes = append(w.episodes, e)
}

// gently is during for something that must cost no firing.
func (w *workload) gently(kind string, do func()) {
	w.t.Helper()
	w.during(kind, func() harm { do(); return harm{} })
}

// verify pauses the cluster, and fails the test if a rule was broken. The nodes are all its members.
func (w *workload) verify(nodes ...*node) {
	w.t.Helper()
	w.report(w.conclude(nodes...))
}

func (w *workload) report(v *verdict) {
	w.t.Helper()
	w.t.Log(v.table())
	for _, complaint := range v.complaints() {
		w.t.Error(complaint)
	}
}

func (w *workload) conclude(nodes ...*node) *verdict {
	w.t.Helper()
	w.awaitFiring()
	awaitQuiet(nodes...)
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := range w.records {
		r := &w.records[i]
		r.history = agreedHistory(job.ID(r.id), nodes...)
		for k := range r.sent {
			var itsClock *clock
			if w.sender != nil {
				r.sent[k].node, itsClock = w.sender(w.senders[i][k])
			}
			r.sent[k].senderTime = itsClock.latest(r.sent[k].at)
		}
	}
	return w.judge()
}

// awaitQuiet pauses the cluster, and waits until all that was claimed is in each node's history.
func awaitQuiet(nodes ...*node) {
	t, first := nodes[0].t, nodes[0].api()
	t.Helper()
	eventually(t, "the cluster to pause", func() bool { return first.PauseCluster(t.Context()) == nil })
	for _, n := range nodes {
		through := n.api()
		eventually(t, "the last results to reach "+n.name, func() bool {
			list, err := through.Jobs(t.Context(), api.JobQuery{})
			m := n.metrics()
			return err == nil && !slices.ContainsFunc(list.Jobs, func(j api.Job) bool { return j.Running > 0 }) &&
				m["carillon_attempts_claimed"]+m["carillon_results_unreported"]+m["carillon_history_backlog_rows"]+m["carillon_history_missing_records"] == 0
		})
	}
}

// agreedHistory waits until the nodes have the same history of the job, and returns it.
func agreedHistory(id job.ID, nodes ...*node) (entries []api.HistoryItem) {
	t := nodes[0].t
	t.Helper()
	var difference string
	defer func() {
		if difference != "" {
			t.Log(difference)
		}
	}()
	eventually(t, fmt.Sprint("all nodes to have the same history of job ", id), func() bool {
		entries, difference = nodes[0].wholeHistory(id), ""
		for _, n := range nodes[1:] {
			if other := n.wholeHistory(id); !slices.Equal(entries, other) {
				difference = fmt.Sprintf("only on %s: %+v\nonly on %s: %+v", nodes[0].name, someNotIn(entries, other), n.name, someNotIn(other, entries))
			}
		}
		return difference == ""
	})
	return entries
}

func someNotIn(entries, others []api.HistoryItem) []api.HistoryItem {
	only := slices.DeleteFunc(slices.Clone(entries), func(e api.HistoryItem) bool { return slices.Contains(others, e) })
	return only[:min(len(only), 3)]
}

// wholeHistory is all of a job's entries, oldest first.
func (n *node) wholeHistory(id job.ID) (entries []api.HistoryItem) {
	n.t.Helper()
	through := n.api()
	defer through.HTTP.CloseIdleConnections()
	for query := (api.HistoryQuery{Limit: 1000, AllDays: true}); ; {
		page := must(through.History(n.t.Context(), id, query))(n.t)
		if entries, query.Before = append(entries, page.History...), page.Next; page.Next == "" {
			break
		}
	}
	slices.SortFunc(entries, func(a, b api.HistoryItem) int {
		return cmp.Or(cmp.Compare(a.DatePlanned, b.DatePlanned), cmp.Compare(a.JobLogID, b.JobLogID))
	})
	return entries
}

func (w *workload) requests() (n int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, r := range w.records {
		n += len(r.sent)
	}
	return n
}

// awaitSeconds lets some planned times pass, to show that nothing comes of them.
func awaitSeconds(t testing.TB, n int64) {
	until := time.Now().Unix() + n
	eventually(t, "planned times to pass", func() bool { return time.Now().Unix() > until })
}
