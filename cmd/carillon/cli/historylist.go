package cli

import (
	"cmp"
	"fmt"
	"slices"

	"carillon/job"
	"carillon/web/api"
)

// historyLayout is the columns that a list of runs needs beside the usual ones.
type historyLayout struct{ jobs, users bool }

func layoutOf(of runSource, page *api.History) historyLayout {
	return historyLayout{jobs: of == runSource{}, users: page.Everyone}
}

func (l historyLayout) heading() row {
	return l.with(row{"ENTRY", "PLANNED", "LATE", "TOOK", "NODE", "RESULT"}, "USER", "JOB")
}

// row shows a job without a name by its URL.
func (l historyLayout) row(item api.HistoryItem) row {
	late, took := "-", "-"
	if timed(&item) {
		late, took = lateness(&item), fmt.Sprintf("%dms", item.Duration)
	}
	owner := orZero(item.UserID)
	user := choose(owner == job.System, "(script)", cmp.Or(item.UserName, fmt.Sprint(owner)))
	name := job.Clip(cmp.Or(item.JobName, job.HideQuery(item.URL)), 40)
	if item.Timer != "" {
		name = timerLabel(item.Timer)
	}
	return l.with(row{item.Identifier, when(item.DatePlanned), late, took, item.Node, entryWords(&item)}, user, name)
}

// timerLabel is not cut short, since timers' names often differ only at their ends.
func timerLabel(name string) string { return "timer " + name }

func (l historyLayout) with(r row, user, name string) row {
	if l.jobs {
		r = slices.Insert(r, 1, any(name))
	}
	if l.users {
		r = slices.Insert(r, 1, any(user))
	}
	return r
}

// noEntries stands in for an empty list. It gives the all-clear only for a search that had no gaps.
func noEntries(query api.HistoryQuery, page *api.History) string {
	switch {
	case len(page.Gaps) > 0:
		return "Nothing was found, but this history is incomplete."
	case !query.Problems && !surveys(query):
		return "There are no runs yet."
	}
	scope := choose(page.Everyone, " for any user or script", "")
	if page.Since != 0 { // An older node does not say.
		scope += " since " + when(page.Since)
	}
	if query.Until != 0 {
		scope += " until " + when(query.Until)
	}
	return "There are no " + choose(query.Problems, "problems", "runs") + " on record" + scope + "."
}

func (s *session) noteGaps(gaps []string) {
	for _, gap := range gaps {
		s.note("%s", gap)
	}
}
