package integration

import (
	"slices"
	"time"

	"carillon/web/api"
)

const (
	limitedDestination = "limited"
	concurrencyLimit   = 2
)

// addQueued adds more jobs than their destination takes at once.
func (w *workload) addQueued(n *node) {
	w.t.Helper()
	must(n.api().SetDestination(w.t.Context(), api.Destination{Name: limitedDestination, Concurrency: concurrencyLimit}))(w.t)
	for range 3 * concurrencyLimit {
		w.add(n, settings{queued: true}, conduct{takes: 100 * time.Millisecond})
	}
}

// judgeQueued is judgeFate for a firing that may wait any time, and so meet a fault that came long after it.
func (tr *trial) judgeQueued(f *firing) {
	if slices.ContainsFunc(tr.waiting, func(a api.Attempt) bool { return a.DatePlanned == f.planned }) {
		return // The pause at the end keeps it waiting.
	}
	tr.verdict.seen[queuedRuns] += len(f.sent)
	stale := f.count("missed") > 0 && f.nextSent.Sub(time.Unix(f.planned, 0)) > time.Duration(grace-1)*time.Second
	cause := tr.find(func(e *episode) bool {
		return (e.touches(f.planned) || e.from > f.planned && f.count("missed") == 0) && tr.costs(e, f, stale)
	})
	switch {
	case len(f.entries) == 0 && !f.jumpedOver:
		tr.blame(neverSilent, f, "is not in history")
	case len(f.sent) == 0 && cause == nil && !tr.stoodStill(f.planned):
		tr.blame(unsentByRule, f, "was not sent")
	}
}

// judgeConcurrency wants the target never to have had more of the destination's requests than it allows.
func (ev *evidence) judgeConcurrency(v *verdict) {
	var all []sending
	for _, r := range ev.records {
		if r.queued {
			all = append(all, r.sent...)
		}
	}
	if most, at := mostOpen(all); most > concurrencyLimit {
		v.blame(withinLimit, "the target had %d requests at once, at %s", most, at.Format("15:04:05.000"))
	}
}

// mostOpen is the greatest number of the requests that the target had at one time.
func mostOpen(all []sending) (most int, at time.Time) {
	var ends []time.Time
	for _, s := range slices.SortedFunc(slices.Values(all), func(a, b sending) int { return a.at.Compare(b.at) }) {
		ends = append(slices.DeleteFunc(ends, func(end time.Time) bool { return !end.After(s.at) }), s.ended)
		if len(ends) > most {
			most, at = len(ends), s.at
		}
	}
	return most, at
}
