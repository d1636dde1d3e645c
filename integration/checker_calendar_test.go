package integration

import (
	"slices"
	"strings"
	"testing"
	"time"

	"carillon/job"
	"carillon/web/api"
)

// The workload's calendar excludes the first windowLength seconds of every windowPeriod, for over five hours.
const (
	windowCalendar             = "windows"
	windowPeriod, windowLength = 10, 4
)

const (
	neverExcluded   rule  = "nothing that a calendar excludes is sent"
	excludedFirings sight = "firings that a calendar excluded"
)

// addWindowed adds jobs that keep running into maintenance windows.
func (w *workload) addWindowed(n *node) {
	w.t.Helper()
	var dates api.Dates
	for from := time.Now().Unix() / windowPeriod * windowPeriod; len(dates.Spans) < job.MaxCalendarSpans; from += windowPeriod {
		dates.Spans = append(dates.Spans, api.Span{From: from, To: from + windowLength})
	}
	must(n.api().SetCalendar(w.t.Context(), windowCalendar, dates))(w.t)
	for range 3 {
		w.add(n, settings{windows: job.Window{From: dates.Spans[0].From, To: dates.Spans[len(dates.Spans)-1].To}}, conduct{})
	}
}

func (s settings) windowed() bool { return s.windows != job.Window{} }

func (s settings) excludes(planned int64) bool {
	return s.windows.Holds(planned) && planned%windowPeriod < windowLength
}

// judgeWindowed takes the place of judgeJob. After a restore one entry stands for all the excluded firings of a span
// and another for the rest, so an entry speaks only for the firings of its own sort.
func (tr *trial) judgeWindowed() {
	for _, s := range tr.sent {
		f := tr.firing(s.planned)
		f.sent = append(f.sent, s)
	}
	for planned := tr.first; planned <= tr.last; planned++ {
		tr.firing(planned).owed = true
	}
	for planned, f := range tr.firings {
		for _, e := range tr.history {
			if e.FirstPlanned <= planned && planned <= e.DatePlanned && (e.Outcome == "skipped") == tr.excludes(planned) {
				f.entries = append(f.entries, e)
			}
		}
		shutOut := slices.ContainsFunc(f.entries, func(e api.HistoryItem) bool { return strings.Contains(e.StatusText, "by the time it could start") })
		switch {
		case len(f.sent) > 1:
			tr.blame(neverTwice, f, "was sent twice")
		case tr.excludes(planned) && len(f.sent) > 0:
			tr.blame(neverExcluded, f, "was sent")
		case !f.owed:
		case len(f.entries) == 0:
			tr.blame(neverSilent, f, "is not in history as what it was")
		case tr.excludes(planned):
			tr.verdict.seen[excludedFirings]++
		case len(f.sent) == 0 && !shutOut && !tr.stoodStill(planned) && tr.find(func(e *episode) bool { return e.touches(planned) }) == nil:
			tr.blame(unsentByRule, f, "was not sent")
		}
	}
}

func TestATimedPauseOutlastsAKillAndIsCountedOnce(t *testing.T) {
	t.Parallel()
	n := newNode(t, "a").start()
	n.cli("job", "add", "http://127.0.0.1:1/", "--name", "tick", "--cron", everySecond)
	n.cli("job", "pause", "tick", "--until", "+1h")
	id := must(n.api().Jobs(t.Context(), api.JobQuery{}))(t).Jobs[0].JobID
	latest := func() (last api.HistoryItem) {
		if all := n.wholeHistory(id); len(all) > 0 {
			last = all[len(all)-1]
		}
		return last
	}
	eventually(t, "some firings to be skipped", func() bool { return latest().Count >= 3 })
	awaitQuiet(n)
	before, skipped := latest(), int64(0)
	for _, e := range n.wholeHistory(id) { // A firing that was claimed as the pause came has an entry of its own.
		if e.Outcome == "skipped" {
			skipped += max(e.Count, 1)
		}
	}
	if counted := n.metrics()[`carillon_firings_not_run_total{outcome="skipped"}`]; int64(counted) != skipped {
		t.Errorf("%d firings were skipped, and %v counted", skipped, counted)
	}
	n.cli("cluster", "resume")
	n.kill()
	n.start()
	restarted := time.Now().Unix()
	eventually(t, "the stretch to go on", func() bool { return latest().DatePlanned > restarted })
	const day = 24 * 60 * 60 // A stretch ends at midnight.
	if e := latest(); e.Outcome != "skipped" || e.DatePlanned/day == before.DatePlanned/day &&
		(e.JobLogID != before.JobLogID || e.Count != e.DatePlanned-before.FirstPlanned+1) {
		t.Errorf("the entry %+v has become %+v", before, e)
	}
	n.cli("job", "resume", "tick")
	eventually(t, "the job to run", func() bool { return latest().Outcome != "skipped" })
}
