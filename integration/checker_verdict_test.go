package integration

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// rule is a part of the promise.
type rule string

const (
	neverTwice     rule = "never twice"
	neverEarly     rule = "never early"
	neverSilent    rule = "never silent"
	trueHistory    rule = "history tells the truth"
	unsentByRule   rule = "unsent only as the rules allow"
	atLeastOnce    rule = "at least once"
	retriedAsAsked rule = "retried as the job asks"
	neverTogether  rule = "one run at a time, on request"
	withinLimit    rule = "within a destination's concurrency"
	skippedByRule  rule = "skipped only for a run under way"
	cutShortByRule rule = "cut short only by a shutdown, and with an alert"
)

// sight is something that the rules are about. A run that has none of them shows nothing of its rule.
type sight string

const (
	failedRuns    sight = "failed runs"
	retriedRuns   sight = "retries"
	restartedRuns sight = "restarts"
	skippedRuns   sight = "skipped firings"
	cancelledRuns sight = "runs that a shutdown ended"
	queuedRuns    sight = "runs that went through a queue"
	oneOffs       sight = "one-offs"
	heldUpOneOffs sight = "one-offs that were due before their save was acknowledged"
)

// tally is a row of the report.
type tally struct {
	faults, firings, twice, silent, unsent, unsentAtLeastOnce, repeated int
	worst                                                               time.Duration
}

type verdict struct {
	broken map[rule][]string
	rows   map[string]*tally // By kind of fault.
	seen   map[sight]int
}

func (v *verdict) blame(r rule, format string, args ...any) {
	v.broken[r] = append(v.broken[r], fmt.Sprintf(format, args...))
}

func (v *verdict) row(kind string) *tally {
	v.rows[kind] = cmp.Or(v.rows[kind], &tally{})
	return v.rows[kind]
}

// table has a row for each kind of fault.
func (v *verdict) table() string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "\nfault\ttimes\tfirings\ttwice\tno record\tnot sent\tper fault\tworst lateness\tat-least-once: not sent\trepeated")
	for _, kind := range slices.Sorted(maps.Keys(v.rows)) {
		r := v.rows[kind]
		fmt.Fprintf(w, "%s\t%d\t%d\t%d\t%d\t%d\t%.1f\t%.2f s\t%d\t%d\n", kind, r.faults, r.firings, r.twice, r.silent,
			r.unsent, float64(r.unsent)/float64(max(r.faults, 1)), r.worst.Seconds(), r.unsentAtLeastOnce, r.repeated)
	}
	w.Flush()
	for _, what := range slices.Sorted(maps.Keys(v.seen)) {
		fmt.Fprintf(&text, "%s: %d\n", what, v.seen[what])
	}
	return text.String()
}

// complaints gives the first few breaches of each rule.
func (v *verdict) complaints() (list []string) {
	for _, r := range slices.Sorted(maps.Keys(v.broken)) {
		cases := v.broken[r]
		list = append(list, fmt.Sprintf("%q is broken %d times:\n%s", r, len(cases), strings.Join(cases[:min(len(cases), 12)], "\n")))
	}
	return list
}
