package integration

import (
	"fmt"
	"slices"
	"time"

	"carillon/web/api"
)

const (
	// noticeLag is how long the target may take to see that a sender has hung up.
	noticeLag = time.Second
	// reportLag is how long a run that has ended may still count as going, on top of the plain jobs'
	// lateness. A stall of the machine shows in that, but for the second between two firings.
	reportLag = 2 * time.Second
)

// judgeOverlap wants the target never to have had two runs at once of a job that forbids it.
func (tr *trial) judgeOverlap() {
	if !tr.skipOverlap {
		return
	}
	var busyUntil time.Time
	var busyWith int64
	for _, s := range slices.SortedFunc(slices.Values(tr.sent), func(a, b sending) int { return a.at.Compare(b.at) }) {
		until := s.ended
		if s.ending == abandoned {
			until = until.Add(-noticeLag)
		}
		if s.at.Before(busyUntil) && !until.Before(s.at) {
			tr.blame(neverTogether, tr.firing(s.planned), fmt.Sprintf("began during the run (%v)", tr.firing(busyWith)))
		}
		if until.After(busyUntil) {
			busyUntil, busyWith = until, s.planned
		}
	}
}

// judgeSkipped wants another run of the job to have been going when an attempt was skipped.
func (tr *trial) judgeSkipped(f *firing) {
	for _, skip := range f.entries {
		if skip.Outcome != "skipped" {
			continue
		}
		tr.verdict.seen[skippedRuns]++
		// Only the cluster's clock tells when a further attempt was due, so a wrong one leaves nothing to go by.
		undated := skip.Attempt > 0 && tr.mayBeForgotten(f)
		blocked := slices.ContainsFunc(tr.history, func(other api.HistoryItem) bool { return tr.blocks(other, skip) })
		if !tr.skipOverlap || !blocked && !undated {
			tr.blame(skippedByRule, f, "was skipped while no run was going")
		}
	}
}

// blocks reports whether the other attempt may have counted as running when skip was due.
func (tr *trial) blocks(other, skip api.HistoryItem) bool {
	// Ids follow the order of claims, but a further attempt has its id while it still waits for one.
	claimedFirst := other.JobLogID < skip.JobLogID || skip.Attempt > 0 && other.DatePlanned <= skip.Date+straggle
	if other.DatePlanned > skip.Date+grace && claimedFirst && tr.mayBeForgotten(tr.firing(skip.DatePlanned)) {
		return true // It was claimed while the clocks were ahead, and is handed back as they return.
	}
	f := tr.firings[other.DatePlanned]
	if f == nil || !claimedFirst || other.Outcome == "skipped" || other.DatePlanned == skip.DatePlanned {
		return false
	}
	counted := time.Unix(skip.Date, 0).Add(-reportLag - tr.worstLateness(skip.Date))
	if slices.ContainsFunc(f.sent, func(s sending) bool { return s.ended.After(counted) }) {
		return true
	}
	// A claim counts as running for as long as a fault keeps its node from saying otherwise.
	return tr.find(func(e *episode) bool {
		silenced := slices.Contains(e.killed, other.Node) || slices.Contains(e.hindered, other.Node)
		handedBack := e.stalledAt != 0 && other.Outcome == "missed"
		return (silenced || handedBack) && f.livesIn(e) && e.meets(counted.Unix(), skip.Date)
	}) != nil
}

// worstLateness is that of the plain firings which were due by the given second, and came about then or later.
func (tr *trial) worstLateness(second int64) (worst time.Duration) {
	for planned := second - 2*grace; planned <= second; planned++ {
		if late := tr.late[planned]; late > time.Duration(second-planned)*time.Second-reportLag {
			worst = max(worst, late)
		}
	}
	return worst
}
