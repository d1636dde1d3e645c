package integration

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"carillon/job"
	"carillon/service"
	"carillon/web/api"
)

// workload is some jobs and their target. It gathers evidence for the checker.
type workload struct {
	t testing.TB
	evidence
	// sender tells the node at an IP address, and its clock. It is nil where nodes share an address.
	sender  func(ip string) (string, *clock)
	url     string
	oneOffs *oneOffSetter // Nil before mix.

	mu sync.Mutex
	// current holds each plain job's latest planned time among the requests that came in about their time.
	current  []int64
	conducts []conduct // Of each record.
}

// startWorkload makes plain every-second jobs, of which every fifth is at-least-once, with a target on loopback.
func startWorkload(n *node, jobs int) *workload {
	return startWorkloadAt(n, jobs, "127.0.0.1")
}

func startWorkloadAt(n *node, jobs int, host string) *workload {
	w := &workload{t: n.t, current: make([]int64, jobs)}
	w.version = must(n.api().Cluster(n.t.Context()))(n.t).Version
	w.alerted, w.standstill = map[job.RunID]bool{}, map[int64]bool{}
	server := &httptest.Server{Listener: must(net.Listen("tcp", host+":0"))(n.t), Config: &http.Server{Handler: w}}
	server.Start()
	w.url = server.URL
	var watch sync.WaitGroup
	watch.Go(w.watchMachine)
	n.t.Cleanup(func() { server.Close(); watch.Wait() })
	for i := range jobs {
		w.add(n, settings{atLeastOnce: i%5 == 4}, conduct{})
	}
	owedFrom := time.Now().Unix() + 2 // A job is owed only the firings that are planned 1 s or more after its save.
	w.awaitFiring()
	w.first = max(w.last, owedFrom)
	return w
}

// describe adds a record, and returns its index and the job to save for it.
func (w *workload) describe(s settings, c conduct) (int, api.JobDetails) {
	w.mu.Lock()
	defer w.mu.Unlock()
	i, j := len(w.records), api.NewJob()
	w.records, w.conducts = append(w.records, record{settings: s}), append(w.conducts, c)
	j.URL, j.Enabled = fmt.Sprintf("%s/?job=%d&planned=%%carillon:planned%%", w.url, i), true
	j.Own.Retry.Count, j.Own.Retry.Backoff, j.Notification.OnMissed = int32(s.retries), 1, true
	if s.oneOff == 0 {
		j.Schedule.Cron = everySecond
	} else {
		j.Name, j.Schedule.At = oneOffName(i), s.oneOff
	}
	j.Own.AtLeastOnce, j.Own.SkipOverlap = s.atLeastOnce, s.skipOverlap
	if s.windowed() {
		j.Own.Except = []string{windowCalendar}
	}
	if s.queued {
		j.Own.Destination = limitedDestination
	}
	return i, j
}

func (w *workload) add(n *node, s settings, c conduct) {
	w.t.Helper()
	i, j := w.describe(s, c)
	id := must(n.api().CreateJob(w.t.Context(), j))(w.t)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.records[i].id = int64(id)
}

func (w *workload) ServeHTTP(answer http.ResponseWriter, r *http.Request) {
	s := sending{at: time.Now(), ip: hostOf(r.RemoteAddr), key: r.Header.Get("Idempotency-Key")}
	s.planned, _ = strconv.ParseInt(r.FormValue("planned"), 10, 64)
	i, _ := strconv.Atoi(r.FormValue("job"))
	w.mu.Lock()
	c, k := w.conducts[i], len(w.records[i].sent)
	s.ended, s.ending = s.at, c.endingOf(s.planned, w.records[i].requestsFor(s.planned))
	w.records[i].sent = append(w.records[i].sent, s)
	if i < len(w.current) && s.planned <= s.at.Unix() {
		w.current[i] = max(w.current[i], s.planned)
	}
	w.mu.Unlock()
	if c.takes > 0 {
		select {
		case <-time.After(c.takes):
		case <-r.Context().Done():
			s.ending = abandoned
		}
		s.ended = time.Now()
		w.mu.Lock()
		w.records[i].sent[k] = s
		w.mu.Unlock()
	}
	s.ending.write(answer)
}

func (r *record) requestsFor(planned int64) int {
	return countOf(r.sent, func(s sending) bool { return s.planned == planned })
}

// watchMachine notes each whole second in which this process did not get to run, until the test ends.
func (w *workload) watchMachine() {
	for before, tick := time.Now().Unix(), time.Tick(100*time.Millisecond); w.t.Context().Err() == nil; <-tick {
		now := time.Now().Unix()
		w.mu.Lock()
		for second := before + 1; second < now; second++ {
			w.standstill[second] = true
		}
		w.mu.Unlock()
		before = now
	}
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
	e.undone = time.Now().Unix()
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
	if w.oneOffs == nil {
		w.awaitFiring()
	} else {
		w.finishMix()
	}
	awaitQuiet(nodes...)
	w.mu.Lock()
	defer w.mu.Unlock()
	named, waiting := map[string]int64{}, map[int64]bool{}
	for _, j := range must(nodes[0].api().Jobs(w.t.Context(), api.JobQuery{}))(w.t).Jobs {
		named[j.Name], waiting[int64(j.JobID)] = int64(j.JobID), j.Waiting > 0
	}
	for _, alert := range must(nodes[0].api().Alerts(w.t.Context(), service.MaxRuns))(w.t) {
		if alert.Event == "missed" {
			w.alerted[alert.Run.JobLogID] = true
		}
	}
	for i := range w.records {
		r := &w.records[i]
		if r.oneOff != 0 {
			r.id = named[oneOffName(i)] // A save that got no answer may have taken effect.
		}
		switch {
		case r.oneOff == 0:
			r.history = agreedHistory(job.ID(r.id), nodes...)
		case r.id != 0: // They are many, and the jobs before them have shown that the nodes agree.
			r.history = nodes[i%len(nodes)].wholeHistory(job.ID(r.id))
		}
		if waiting[r.id] {
			r.waiting = must(nodes[0].api().Attempts(w.t.Context(), job.ID(r.id)))(w.t)
		}
		for k := range r.sent {
			var itsClock *clock
			if w.sender != nil {
				r.sent[k].node, itsClock = w.sender(r.sent[k].ip)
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
