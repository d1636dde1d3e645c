package integration

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"carillon/fsm"
	"carillon/web/api"
)

// The checker judges every firing of some every-second jobs by two witnesses: what the target
// received, and what history says. No verdict depends on how fast the machine was.

// rule is a part of the promise.
type rule string

const (
	neverTwice   rule = "never twice"
	neverEarly   rule = "never early"
	neverSilent  rule = "never silent"
	trueHistory  rule = "history tells the truth"
	unsentByRule rule = "unsent only as the rules allow"
	atLeastOnce  rule = "at least once"
)

// sending is a request that reached the target.
type sending struct {
	planned int64
	at      time.Time
	// senderTime is the latest that the sender's clock can have shown.
	senderTime time.Time
	node       string // Empty if the target cannot tell.
	key        string // Its Idempotency-Key.
}

// record is all that is known of one job.
type record struct {
	id          int64
	atLeastOnce bool
	sent        []sending
	history     []api.HistoryItem
}

// harm is what a fault excuses.
type harm struct {
	// killed nodes lose what they had claimed.
	killed []string
	// stalledAt is the second in which a node was held up for longer than its grants live, or 0.
	stalledAt int64
	// forgetful is set if the cluster may give up firings or lose track of them: a clock jumped, or the
	// state came from a backup. They must still be on record, and never be sent twice.
	forgetful bool
}

// episode is one fault. It spans the planned seconds from just before it until all jobs fire again.
type episode struct {
	kind     string
	from, to int64
	harm
}

// straggle is how many seconds before an episode a firing may be planned, and still be under way in it.
const straggle = 3

func (e *episode) touches(planned int64) bool { return e.from-straggle <= planned && planned <= e.to }

// evidence is what a run leaves. Every second from first to last was planned for each job.
type evidence struct {
	first, last int64
	episodes    []episode
	records     []record
}

// tally is a row of the report.
type tally struct {
	faults, firings, twice, silent, unsent, unsentAtLeastOnce, repeated int
	worst                                                               time.Duration
}

type verdict struct {
	broken map[rule][]string
	rows   map[string]*tally // By kind of fault.
}

func (v *verdict) blame(r rule, format string, args ...any) {
	v.broken[r] = append(v.broken[r], fmt.Sprintf(format, args...))
}

func (v *verdict) row(kind string) *tally {
	v.rows[kind] = cmp.Or(v.rows[kind], &tally{})
	return v.rows[kind]
}

func (ev *evidence) judge() *verdict {
	v := &verdict{broken: map[rule][]string{}, rows: map[string]*tally{}}
	for _, e := range ev.episodes {
		v.row(e.kind).faults++
	}
	for i := range ev.records {
		ev.judgeJob(v, &ev.records[i])
	}
	return v
}

func (ev *evidence) find(match func(*episode) bool) *episode {
	for i := range ev.episodes {
		if match(&ev.episodes[i]) {
			return &ev.episodes[i]
		}
	}
	return nil
}

const calm = "between faults"

// firing is one planned second of one job.
type firing struct {
	planned int64
	sent    []sending
	entries []api.HistoryItem
	// jumpedOver is set if it lies in a stretch that was recorded ahead of time, by a wrong clock.
	jumpedOver bool
	// nextSent is when the job's next later firing arrived.
	nextSent time.Time
}

func (ev *evidence) judgeJob(v *verdict, r *record) {
	firings := map[int64]*firing{}
	at := func(planned int64) *firing {
		firings[planned] = cmp.Or(firings[planned], &firing{planned: planned})
		return firings[planned]
	}
	for planned := ev.first; planned <= ev.last; planned++ {
		at(planned)
	}
	for _, s := range r.sent {
		at(s.planned).sent = append(at(s.planned).sent, s)
	}
	for _, entry := range r.history {
		if entry.Count != entry.DatePlanned-entry.FirstPlanned+1 {
			v.blame(trueHistory, "job %d: an entry counts %d firings from %d to %d", r.id, entry.Count, entry.FirstPlanned, entry.DatePlanned)
		}
		// A span that a clock jumped over is missed, and yet fires when the clock comes back. It is no
		// record of anything after its episode.
		jump := ev.find(func(e *episode) bool { return e.forgetful && e.touches(entry.FirstPlanned) })
		switch {
		case entry.FirstPlanned == entry.DatePlanned && entry.Outcome != "missed":
			at(entry.DatePlanned).entries = append(at(entry.DatePlanned).entries, entry)
		case jump != nil:
			for planned := entry.FirstPlanned; planned <= min(entry.DatePlanned, jump.to); planned++ {
				at(planned).jumpedOver = true
			}
		default:
			for planned := max(entry.FirstPlanned, ev.first); planned <= min(entry.DatePlanned, ev.last); planned++ {
				at(planned).entries = append(at(planned).entries, entry)
			}
		}
	}
	var nextSent time.Time
	for _, planned := range slices.Backward(slices.Sorted(maps.Keys(firings))) {
		f := firings[planned]
		f.nextSent = nextSent
		ev.judgeFiring(v, r, f)
		if len(f.sent) > 0 {
			nextSent = f.sent[0].at
		}
	}
}

func (f *firing) count(outcome string) (n int) {
	for _, entry := range f.entries {
		if entry.Outcome == outcome {
			n++
		}
	}
	return n
}

func (f *firing) String() string {
	text := fmt.Sprintf("planned %d", f.planned)
	for _, s := range f.sent {
		text += fmt.Sprintf(", sent by %q after %v", s.node, s.at.Sub(time.Unix(f.planned, 0)).Round(time.Millisecond))
	}
	for _, e := range f.entries {
		text += fmt.Sprintf(", history has attempt %d on %q as %s (%s; %d from %d)", e.Attempt, e.Node, e.Outcome, e.StatusText, e.Count, e.FirstPlanned)
	}
	return text
}

func (ev *evidence) judgeFiring(v *verdict, r *record, f *firing) {
	kind := calm
	if e := ev.find(func(e *episode) bool { return e.from <= f.planned && f.planned <= e.to }); e != nil {
		kind = e.kind
	}
	blame := func(broken rule, what string) { v.blame(broken, "%s: job %d %s: %v", kind, r.id, what, f) }
	row, expected := v.row(kind), ev.first <= f.planned && f.planned <= ev.last
	attempts := f.count("ran") + f.count("unknown")

	switch most := max(len(f.sent), attempts); {
	case most > 1 && !r.atLeastOnce || len(f.sent) > max(attempts, 1):
		row.twice++
		blame(neverTwice, "started twice")
	case most > 4:
		blame(atLeastOnce, "was restarted more than 3 times")
	case len(f.sent) > 1:
		row.repeated++
	}
	for _, s := range f.sent {
		if s.senderTime.Before(time.Unix(f.planned, 0)) {
			blame(neverEarly, "left early")
		}
		if r.atLeastOnce && s.key != fmt.Sprintf("%d-%d", r.id, f.planned) {
			blame(atLeastOnce, "has the Idempotency-Key "+s.key)
		}
		tells := func(e api.HistoryItem) bool {
			return (e.Ran() || e.Outcome == "unknown") && (s.node == "" || e.Node == s.node || e.Node == "")
		}
		if (len(f.entries) > 0 || !f.jumpedOver) && !slices.ContainsFunc(f.entries, tells) {
			blame(trueHistory, "was sent, and history does not say so")
		}
	}
	if f.count("ran") > len(f.sent) {
		blame(trueHistory, "has a run that the target did not see")
	}
	if !r.atLeastOnce && attempts == 1 && len(f.entries) > 1 {
		blame(trueHistory, "has entries that contradict each other")
	}
	if !expected {
		return
	}

	row.firings++
	if len(f.entries) == 0 && !f.jumpedOver {
		row.silent++
		blame(neverSilent, "is not in history")
	}
	if len(f.sent) > 0 {
		row.worst = max(row.worst, f.sent[0].at.Sub(time.Unix(f.planned, 0)))
		return
	}
	cause := ev.find(func(e *episode) bool {
		lostWithNode := func(entry api.HistoryItem) bool {
			return entry.Outcome == "unknown" && slices.Contains(e.killed, entry.Node)
		}
		expired := f.planned <= e.stalledAt+1 && f.count("missed") > 0
		return e.touches(f.planned) && (e.forgetful || !r.atLeastOnce && (expired || slices.ContainsFunc(f.entries, lostWithNode)))
	})
	if cause != nil {
		row = v.row(cause.kind)
	}
	if row.unsent++; r.atLeastOnce {
		row.unsentAtLeastOnce++
	}
	// Nothing of the job arrived in this firing's grace, so it was rightly given up.
	stale := f.count("missed") > 0 && f.nextSent.Sub(time.Unix(f.planned, 0)) > fsm.Grace-time.Second
	if cause == nil && !stale {
		blame(unsentByRule, "was not sent")
	}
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
