package integration

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"carillon/fsm"
	"carillon/job"
	"carillon/web/api"
)

// The checker judges every firing of some jobs by two witnesses: what the target received, and what
// history says. Where a verdict depends on time, it allows for the stalls that the evidence shows.

// trial is the judging of one job.
type trial struct {
	*evidence
	*record
	verdict *verdict
	late    map[int64]time.Duration
	firings map[int64]*firing
}

func (ev *evidence) judge() *verdict {
	v := &verdict{broken: map[rule][]string{}, rows: map[string]*tally{}, seen: map[sight]int{}}
	for _, e := range ev.episodes {
		v.row(e.kind).faults++
	}
	late := ev.lateness()
	for i := range ev.records {
		tr := trial{evidence: ev, record: &ev.records[i], verdict: v, late: late, firings: map[int64]*firing{}}
		if tr.windowed() {
			tr.judgeWindowed()
			continue
		}
		tr.gather()
		tr.judgeJob()
	}
	ev.judgeConcurrency(v)
	return v
}

const calm = "between faults"

// firing is one planned second of one job.
type firing struct {
	planned int64
	sent    []sending
	entries []api.HistoryItem // In the order of their attempts.
	// owed is set if it must be on record.
	owed bool
	// jumpedOver is set if it lies in a stretch that was recorded ahead of time, by a wrong clock.
	jumpedOver bool
	// nextSent is when the job's next later firing arrived.
	nextSent time.Time
}

func (f *firing) count(outcome string) int {
	return countOf(f.entries, func(e api.HistoryItem) bool { return e.Outcome == outcome })
}

// lastSeen is the second in which the target last had to do with the firing, or else the planned one.
func (f *firing) lastSeen() int64 {
	if len(f.sent) == 0 {
		return f.planned
	}
	return f.sent[len(f.sent)-1].ended.Unix()
}

// livesIn reports whether any attempt at the firing may have been waiting or under way in the episode.
func (f *firing) livesIn(e *episode) bool {
	return e.meets(min(f.planned, f.lastSeen()), max(f.planned, f.lastSeen()))
}

func (f *firing) String() string {
	text, planned := fmt.Sprintf("planned %d", f.planned), time.Unix(f.planned, 0)
	for _, s := range f.sent {
		text += fmt.Sprintf(", sent by %q after %v for %v", s.node, s.at.Sub(planned).Round(time.Millisecond), s.ended.Sub(s.at).Round(time.Millisecond))
	}
	for _, e := range f.entries {
		text += fmt.Sprintf(", history has attempt %d on %q as %s (%s; %d from %d)", e.Attempt, e.Node, e.Outcome, e.StatusText, e.Count, e.FirstPlanned)
	}
	return text
}

// begun reports whether the entry's attempt may have reached the target.
func begun(e api.HistoryItem) bool {
	return e.Ran() || e.Outcome == "unknown" || e.Outcome == "cancelled"
}

func failed(e api.HistoryItem) bool { return e.Ran() && !e.Succeeded() }

func (tr *trial) firing(planned int64) *firing {
	tr.firings[planned] = cmp.Or(tr.firings[planned], &firing{planned: planned})
	return tr.firings[planned]
}

// gather sorts the job's requests and entries by firing.
func (tr *trial) gather() {
	first, last := tr.owed(tr.record)
	for planned := first; planned <= last; planned++ {
		tr.firing(planned).owed = true
	}
	for _, s := range tr.sent {
		f := tr.firing(s.planned)
		f.sent = append(f.sent, s)
	}
	for _, entry := range tr.history {
		if entry.Count != entry.DatePlanned-entry.FirstPlanned+1 {
			tr.verdict.blame(trueHistory, "job %d: an entry counts %d firings from %d to %d", tr.id, entry.Count, entry.FirstPlanned, entry.DatePlanned)
		}
		// A span that a clock jumped over is missed, and yet fires when the clock comes back. It is no
		// record of anything after its episode.
		jump := tr.find(func(e *episode) bool { return e.forgetful && e.touches(entry.FirstPlanned) })
		switch {
		case entry.FirstPlanned == entry.DatePlanned && (entry.Outcome != "missed" || entry.Attempt > 0 || jump == nil):
			f := tr.firing(entry.DatePlanned)
			f.entries = append(f.entries, entry)
		case jump != nil:
			for planned := entry.FirstPlanned; planned <= min(entry.DatePlanned, jump.to); planned++ {
				tr.firing(planned).jumpedOver = true
			}
		default:
			for planned := max(entry.FirstPlanned, first); planned <= min(entry.DatePlanned, last); planned++ {
				f := tr.firing(planned)
				f.entries = append(f.entries, entry)
			}
		}
	}
}

func (tr *trial) judgeJob() {
	var nextSent time.Time
	for _, planned := range slices.Backward(slices.Sorted(maps.Keys(tr.firings))) {
		f := tr.firings[planned]
		f.nextSent = nextSent
		tr.judgeRequests(f)
		tr.judgeResults(f)
		tr.judgeAttempts(f)
		tr.judgeCancelled(f)
		if f.owed && tr.queued {
			tr.judgeQueued(f)
		} else if f.owed {
			tr.judgeFate(f)
			tr.judgeLastAttempt(f)
			tr.judgeSkipped(f)
		}
		if len(f.sent) > 0 {
			nextSent = f.sent[0].at
		}
	}
	tr.judgeOverlap()
}

// kindAt is the kind of fault in whose episode the second lies.
func (tr *trial) kindAt(second int64) string {
	if e := tr.find(func(e *episode) bool { return e.from <= second && second <= e.to }); e != nil {
		return e.kind
	}
	return calm
}

func (tr *trial) blame(broken rule, f *firing, what string) {
	tr.verdict.blame(broken, "%s: job %d %+v %s: %v", tr.kindAt(min(f.planned, f.lastSeen())), tr.id, tr.settings, what, f)
}

func (tr *trial) judgeRequests(f *firing) {
	for i, s := range f.sent {
		// A retry is timed from the failure before it, even if the clock has been set back since.
		retry := i > 0 && tr.retries > 0 && f.sent[i-1].ending != served
		if s.senderTime.Before(time.Unix(f.planned, 0)) && !retry {
			tr.blame(neverEarly, f, "left early")
		}
		if tr.atLeastOnce && s.key != fmt.Sprintf("%d-%d", tr.id, f.planned) {
			tr.blame(atLeastOnce, f, "has the Idempotency-Key "+s.key)
		}
		tells := func(e api.HistoryItem) bool { return begun(e) && (s.mayBeFrom(e.Node) || e.Node == "") }
		if (len(f.entries) > 0 || !f.jumpedOver) && !slices.ContainsFunc(f.entries, tells) {
			tr.blame(trueHistory, f, "was sent, and history does not say so")
		}
	}
}

func (s *sending) mayBeFrom(node string) bool { return s.node == "" || s.node == node }

// judgeResults wants each result in history to be one that the target gave.
func (tr *trial) judgeResults(f *firing) {
	tr.verdict.seen[failedRuns] += countOf(f.entries, failed)
	gave := func(end ending) int { return countOf(f.sent, func(s sending) bool { return s.ending == end }) }
	switch {
	case f.count("ran") > len(f.sent):
		tr.blame(trueHistory, f, "has a run that the target did not see")
	case countOf(f.entries, func(e api.HistoryItem) bool { return e.Succeeded() }) > gave(served):
		tr.blame(trueHistory, f, "is called ok, though the target did not serve it")
	case countOf(f.entries, func(e api.HistoryItem) bool { return e.Status == job.FailedHTTP }) > gave(rejected)+gave(brokenOff):
		tr.blame(trueHistory, f, "has a bad answer that the target did not give")
	}
}

// judgeFate wants the firing on record, and sent unless a fault or its overlap rule excuses that.
func (tr *trial) judgeFate(f *firing) {
	row, planned := tr.verdict.row(tr.kindAt(f.planned)), time.Unix(f.planned, 0)
	row.firings++
	if tr.oneOff != 0 {
		tr.verdict.seen[oneOffs]++
	}
	if tr.acknowledged.After(planned) {
		tr.verdict.seen[heldUpOneOffs]++
	}
	if len(f.entries) == 0 && !f.jumpedOver {
		row.silent++
		tr.blame(neverSilent, f, "is not in history")
	}
	if len(f.sent) > 0 {
		row.worst = max(row.worst, f.sent[0].at.Sub(planned))
		return
	}
	if f.count("skipped") > 0 {
		return
	}
	// Nothing of the job arrived in this firing's grace, and a newer one came due, so rule 4 gives it up.
	stale := f.count("missed") > 0 && f.nextSent.Sub(planned) > fsm.Grace-time.Second
	cause := tr.find(func(e *episode) bool { return e.touches(f.planned) && tr.costs(e, f, stale) })
	if cause != nil {
		row = tr.verdict.row(cause.kind)
	}
	if row.unsent++; tr.atLeastOnce {
		row.unsentAtLeastOnce++
	}
	if excused := cause != nil || stale && tr.stoodStill(f.planned); !excused {
		tr.blame(unsentByRule, f, "was not sent")
	}
}

// costs reports whether the episode's fault may cost the firing, which was not sent.
func (tr *trial) costs(e *episode, f *firing, stale bool) bool {
	// What is planned once the majority is back has its whole grace to start in.
	if e.forgetful || stale && f.planned <= e.outageUntil {
		return true
	}
	lostWithNode := func(entry api.HistoryItem) bool {
		return entry.Outcome == "unknown" && slices.Contains(e.killed, entry.Node) ||
			entry.Outcome == "cancelled" && slices.Contains(e.stopped, entry.Node)
	}
	// Rule 5 takes a firing from a node that is held up, unless the job forbids overlap.
	expired := f.planned <= e.stalledAt+1 && f.count("missed") > 0 && (!tr.atLeastOnce || tr.skipOverlap)
	return expired || !tr.atLeastOnce && slices.ContainsFunc(f.entries, lostWithNode)
}
