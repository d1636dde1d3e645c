package integration

import (
	"slices"

	"carillon/web/api"
)

// maxRestarts is rule 5's limit.
const maxRestarts = 3

// further counts the attempts that follow a failed one, and those that follow any other.
func (f *firing) further() (retries, restarts int) {
	for _, entry := range f.entries[:max(len(f.entries)-1, 0)] {
		if failed(entry) {
			retries++
		} else {
			restarts++
		}
	}
	return retries, restarts
}

// judgeAttempts wants each attempt at the firing to be in history, and to be one that the job asks for.
func (tr *trial) judgeAttempts(f *firing) {
	row, attempts := tr.verdict.row(tr.kindAt(f.planned)), countOf(f.entries, begun)
	retries, restarts := f.further()
	tr.verdict.seen[retriedRuns] += retries
	tr.verdict.seen[restartedRuns] += restarts
	// A lost attempt that was started again may turn out a failure, and its restart then looks like a retry.
	unasked := max(retries-tr.retries, 0)

	switch {
	case len(f.sent) > max(attempts, 1) || !tr.atLeastOnce && attempts > 1 && (restarts > 0 || tr.retries == 0):
		row.twice++
		tr.blame(neverTwice, f, "started twice")
	case tr.atLeastOnce && restarts+unasked > maxRestarts:
		tr.blame(atLeastOnce, f, "was restarted more than 3 times")
	case tr.atLeastOnce:
		if len(f.sent) > 1+min(retries, tr.retries) {
			row.repeated++
		}
	case unasked > 0:
		tr.blame(retriedAsAsked, f, "was retried too often")
	case restarts > 0 && attempts > 0:
		tr.blame(trueHistory, f, "has entries that contradict each other")
	}
	if n := len(f.entries); n > 0 && int(f.entries[n-1].Attempt) >= n && !f.jumpedOver {
		tr.blame(trueHistory, f, "has an attempt that history lacks")
	}
}

func (tr *trial) mayBeForgotten(f *firing) bool {
	return tr.find(func(e *episode) bool { return e.forgetful && f.livesIn(e) }) != nil
}

// judgeLastAttempt wants a reason why no further attempt followed.
func (tr *trial) judgeLastAttempt(f *firing) {
	if len(f.entries) == 0 || tr.mayBeForgotten(f) {
		return
	}
	// The pause at the end of a run keeps the newest attempts waiting.
	if slices.ContainsFunc(tr.waiting, func(a api.Attempt) bool { return a.DatePlanned == f.planned && a.Due >= tr.last-grace }) {
		return
	}
	last := f.entries[len(f.entries)-1]
	retries, restarts := f.further()
	lost := last.Outcome == "unknown" || last.Outcome == "cancelled" && tr.version >= 2
	// A node that is removed, or held up past the job's timeout, has its attempt closed as unknown, which is not retried.
	// What the node reports later, a failure or that it never began, only corrects the record.
	givenUp := tr.find(func(e *episode) bool {
		heldUp := e.stalledAt != 0 && slices.Contains(e.hindered, last.Node)
		return f.livesIn(e) && (heldUp || slices.Contains(e.removed, last.Node))
	}) != nil
	switch {
	case failed(last) && retries < tr.retries && !givenUp:
		tr.blame(retriedAsAsked, f, "failed, and was not retried")
	case lost && tr.atLeastOnce && restarts < maxRestarts:
		tr.blame(atLeastOnce, f, "was lost, and did not start again")
	case last.Attempt > 0 && !begun(last) && last.Outcome != "skipped" && !givenUp:
		// Such an attempt has the job's whole catch-up time, which outlasts every fault.
		tr.blame(unsentByRule, f, "had its further attempt given up")
	}
}

// judgeCancelled wants each cancelled run to be the work of a shutdown, and to have raised an alert.
func (tr *trial) judgeCancelled(f *firing) {
	for _, entry := range f.entries {
		if entry.Outcome != "cancelled" {
			continue
		}
		tr.verdict.seen[cancelledRuns]++
		if tr.find(func(e *episode) bool { return f.livesIn(e) && slices.Contains(e.stopped, entry.Node) }) == nil {
			tr.blame(cutShortByRule, f, "was cancelled on a node that was not stopping")
		}
		if tr.version >= 2 && !tr.alerted[entry.JobLogID] {
			tr.blame(cutShortByRule, f, "was cancelled without an alert")
		}
	}
}
