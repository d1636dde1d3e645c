package node

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"carillon/fsm"
	"carillon/job"
)

// metrics describes one node. No label holds a user's text, since the page needs no key.
type metrics struct {
	self     job.NodeID
	registry *prometheus.Registry
	lateness prometheus.Histogram
	duration prometheus.Histogram
	runs     [job.FailedOther + 1]prometheus.Counter
	checkIns [job.FailedOther + 1]prometheus.Counter
	notRun   [job.Cancelled + 1]prometheus.Counter
	letters  *prometheus.CounterVec

	started int64 // Unix milliseconds.
	// lastLost is when firings were last put on record with each outcome, in Unix seconds.
	lastLost [job.Cancelled + 1]atomic.Int64
	lapses   chan lapses
}

func newMetrics(n *Node) *metrics {
	m := &metrics{self: n.Cluster.ID(), registry: prometheus.NewRegistry(), started: n.opened.UnixMilli(), lapses: make(chan lapses, lapseBacklog)}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(prometheus.WrapRegistererWithPrefix("carillon_", m.registry))

	m.lateness = add.NewHistogram(prometheus.HistogramOpts{
		Name: "lateness_seconds", Help: "How long after its planned time this node started each first attempt.",
		Buckets: []float64{.001, .005, .025, .1, .25, .5, 1, 2, 5, 10, 30, 120},
	})
	m.duration = add.NewHistogram(prometheus.HistogramOpts{
		Name: "run_duration_seconds", Help: "How long this node's runs took.",
		Buckets: []float64{.01, .05, .25, 1, 5, 30, 300, 3600},
	})
	runs := add.NewCounterVec(prometheus.CounterOpts{Name: "runs_total", Help: "This node's runs, by result."}, []string{"status"})
	for status := job.OK; status <= job.FailedOther; status++ {
		m.runs[status] = runs.WithLabelValues(status.String())
	}
	checkIns := add.NewCounterVec(prometheus.CounterOpts{
		Name: "checkin_results_total", Help: "The whole cluster's results of check-ins. Every node counts them all.",
	}, []string{"status"})
	for _, status := range []job.Status{job.OK, job.FailedTimeout, job.FailedOther} {
		m.checkIns[status] = checkIns.WithLabelValues(status.String())
	}
	notRun := add.NewCounterVec(prometheus.CounterOpts{
		Name: "firings_not_run_total", Help: "The whole cluster's firings that did not end as a run. Every node counts them all.",
	}, []string{"outcome"})
	for outcome := job.Skipped; outcome <= job.Cancelled; outcome++ {
		m.notRun[outcome] = notRun.WithLabelValues(outcome.String())
	}
	m.letters = add.NewCounterVec(prometheus.CounterOpts{
		Name: "alert_letters_total", Help: "This node's attempts to send a message of alerts.",
	}, []string{"kind", "result"})

	// A counter cannot show what a process counted before it was first scraped, as it does after an outage.
	for _, outcome := range []job.Outcome{job.Missed, job.Unknown} {
		add.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "firings_last_lost_timestamp_seconds", Help: "When firings were last put on record with this outcome, or 0.",
			ConstLabels: prometheus.Labels{"outcome": outcome.String()},
		}, func() float64 { return float64(m.lastLost[outcome].Load()) })
	}
	for _, kind := range []job.ChannelKind{job.Mail, job.Webhook, job.Slack, job.PagerDuty} {
		add.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "alert_channels_failing", Help: "The cluster's channels whose last message did not get through.",
			ConstLabels: prometheus.Labels{"kind": string(kind)},
		}, func() float64 {
			return float64(fsm.Get(n.machine, func(st *fsm.State) int { return st.FailingChannels(kind) }))
		})
	}

	for _, g := range n.gauges() {
		add.NewGaugeFunc(prometheus.GaugeOpts{Name: g.name, Help: g.help}, g.read)
	}
	add.NewCounterFunc(prometheus.CounterOpts{Name: "raft_elections_total", Help: "Leaderships that this process has seen begin."},
		func() float64 { return float64(n.Cluster.Stats().Elections) })
	add.NewCounterFunc(prometheus.CounterOpts{Name: "history_dropped_total", Help: "What history could not write when it came."},
		func() float64 { return float64(n.history.Status().Dropped) })
	return m
}

type gauge struct {
	name, help string
	read       func() float64
}

func (n *Node) gauges() []gauge {
	state := func(read func(*fsm.State) int) func() float64 {
		return func() float64 { return float64(fsm.Get(n.machine, read)) }
	}
	stats := n.Cluster.Stats
	return []gauge{
		{"ready", "1 if this node is caught up and can take writes.", func() float64 { return oneIf(n.Service.Ready()) }},
		{"paused", "1 while an operator has paused the cluster.", func() float64 { return oneIf(fsm.Get(n.machine, (*fsm.State).Paused)) }},
		{"jobs", "HTTP jobs in the catalog.", state((*fsm.State).TotalJobs)},
		{"timers_waiting", "Timers that have yet to fire, or are under way.", state(func(st *fsm.State) int { return st.TotalTimers().All - st.TotalTimers().Failed })},
		{"timers_failed", "Timers that have failed for good, and are kept.", state(func(st *fsm.State) int { return st.TotalTimers().Failed })},
		{"timers_bytes", "The memory that timers take, as timer-memory counts it.", state(func(st *fsm.State) int { return int(st.TotalTimers().Bytes) })},
		{"timers_limit_bytes", "This node's timer-memory.", func() float64 { return float64(n.config.TimerMemory) }},
		{"timers_overdue_seconds", "How long ago the oldest timer that has not been claimed was due, or 0.", state(timersOverdue)},
		{"members", "Members of the cluster.", state(func(st *fsm.State) int { return len(st.Members()) })},
		{"members_down", "Members that the leader has lost touch with.", state(membersDown)},
		{"agents", "Agents that the cluster knows.", state(func(st *fsm.State) int { return len(st.Agents()) })},
		{"agents_down", "Agents that have fallen silent or were shut down.", state(agentsDown)},
		{"alerts_pending", "Alerts in the outbox.", state((*fsm.State).PendingAlerts)},
		{"runs_queued", "Runs that wait in the queues of the cluster's destinations.", state((*fsm.State).TotalQueued)},
		{"shards", "Shards that this node owns.", func() float64 { return float64(stats().Shards) }},
		{"attempts_claimed", "Attempts that this node has claimed and not finished.", func() float64 { return float64(n.scheduler.Load().Granted) }},
		{"results_unreported", "Results that wait to be committed.", func() float64 { return float64(n.scheduler.Load().Unreported) }},
		{"fetcher_sockets", "Sockets open to targets.", func() float64 { return float64(n.fetcher.Stats().Open) }},
		{"fetcher_waiting", "Requests that are due and wait for a socket.", func() float64 { return float64(n.fetcher.Stats().Waiting) }},
		{"raft_leader", "1 on the leader.", func() float64 { return oneIf(stats().Leader) }},
		{"raft_has_leader", "1 while this node is in touch with a leader.", func() float64 { return oneIf(stats().HasLeader) }},
		{"raft_term", "The Raft term.", func() float64 { return float64(stats().Term) }},
		{"raft_last_index", "The last entry in this node's log.", func() float64 { return float64(stats().LastIndex) }},
		{"raft_applied_index", "The last entry that this node has applied.", func() float64 { return float64(stats().AppliedIndex) }},
		{"raft_log_bytes", "The size of the log's file.", func() float64 { return float64(stats().LogBytes) }},
		{"raft_snapshot_bytes", "The size of the last snapshot.", func() float64 { return float64(stats().SnapshotBytes) }},
		{"history_backlog_rows", "Rows that wait to be written to history.", func() float64 { return float64(n.history.Status().Backlog) }},
		{"history_missing_records", "Batches of history that this node has yet to copy from a peer.", func() float64 { return float64(n.historyGap()) }},
		{"history_bytes", "The size of history on disk.", func() float64 { return float64(n.history.Status().Bytes) }},
		{"history_problem", "1 while history cannot be written.", func() float64 { return oneIf(n.history.Status().Problem != "") }},
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func timersOverdue(st *fsm.State) int {
	if first := st.FirstTimer(); first != 0 {
		return int(max(time.Now().Unix()-first, 0))
	}
	return 0
}

func agentsDown(st *fsm.State) (down int) {
	for _, a := range st.Agents() {
		if a.Host.DownSince != 0 {
			down++
		}
	}
	return down
}

func membersDown(st *fsm.State) (down int) {
	for _, m := range st.Members() {
		if m.DownSince != 0 {
			down++
		}
	}
	return down
}

// lapses are those of one record. Finding their firings takes too long for the log's goroutine.
type lapses struct {
	list  []job.Lapse
	stamp int64
	fresh bool
}

// lapseBacklog is how many records' lapses may wait to be counted. History has them in any case.
const lapseBacklog = 1024

// observe counts a record, unless it is an earlier process's that the log replays. Even then it tells
// when firings were last lost.
func (m *metrics) observe(e *fsm.Effects, ready bool) {
	fresh := ready || e.Stamp >= m.started
	recounted := e.Recounted
	for i := range e.Record.Runs {
		run := &e.Record.Runs[i]
		if known := min(recounted, run.Count-1); run.Outcome == job.Skipped && known > 0 {
			run, recounted = &job.Run{Result: run.Result, Count: run.Count - known}, recounted-known
		}
		m.count(run, e.Stamp, fresh)
	}
	if recent := m.started-e.Stamp < time.Hour.Milliseconds(); len(e.Record.Lapses) > 0 && (fresh || recent) {
		select {
		case m.lapses <- lapses{e.Record.Lapses, e.Stamp, fresh}:
		default:
		}
	}
}

func (m *metrics) countLapses(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case waiting := <-m.lapses:
			for i := 0; i < len(waiting.list) && ctx.Err() == nil; i++ {
				if run, lost := waiting.list[i].Resolve(); lost {
					m.count(&run, waiting.stamp, waiting.fresh)
				}
			}
		}
	}
}

func (m *metrics) count(run *job.Run, stamp int64, fresh bool) {
	if run.Outcome == job.Logged {
		return
	}
	if last := &m.lastLost[run.Outcome]; fresh || stamp/1000 > last.Load() {
		last.Store(stamp / 1000)
	}
	switch {
	case !fresh:
	case run.Outcome != job.Ran:
		m.notRun[run.Outcome].Add(float64(max(run.Count, 1)))
	case run.Kind() == job.CheckIn:
		if counter := m.checkIns[run.Status]; counter != nil {
			counter.Inc()
		}
	case run.Node == m.self && run.Status != job.StatusUnknown:
		m.runs[run.Status].Inc()
		m.duration.Observe((time.Duration(run.Stats.Total) * time.Microsecond).Seconds())
		if run.Punctual() {
			m.lateness.Observe(float64(run.Jitter()) / 1000)
		}
	}
}

func (m *metrics) countLetter(kind job.ChannelKind, err error) {
	result := "sent"
	if err != nil {
		result = "failed"
	}
	m.letters.WithLabelValues(string(kind), result).Inc()
}

// Metrics serves the node's Prometheus metrics.
func (n *Node) Metrics() http.Handler {
	return promhttp.HandlerFor(n.metrics.registry, promhttp.HandlerOpts{})
}
