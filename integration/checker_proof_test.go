package integration

import (
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"carillon/web/api"
)

// Each case spoils the middle firing of a faultless record, and names the rules that this breaks.
func TestTheCheckerSeesEachKindOfBreach(t *testing.T) {
	const planned = 101
	unsent := func(r *record, outcome string) {
		r.sent, r.history[1].Outcome = slices.Delete(r.sent, 1, 2), outcome
	}
	kill := func(ev *evidence, name string) {
		ev.episodes = []episode{{kind: "kill", from: planned, to: planned, harm: harm{killed: []string{name}}}}
	}
	for name, c := range map[string]struct {
		spoil func(*evidence, *record)
		want  []rule
	}{
		"nothing":     {func(*evidence, *record) {}, nil},
		"sent twice":  {func(_ *evidence, r *record) { r.sent = append(r.sent, r.sent[1]) }, []rule{neverTwice}},
		"sent early":  {func(_ *evidence, r *record) { r.sent[1].senderTime = time.Unix(planned, -1) }, []rule{neverEarly}},
		"no entry":    {func(_ *evidence, r *record) { r.history = slices.Delete(r.history, 1, 2) }, []rule{trueHistory, neverSilent}},
		"wrong node":  {func(_ *evidence, r *record) { r.history[1].Node = "b" }, []rule{trueHistory}},
		"false miss":  {func(_ *evidence, r *record) { r.history[1].Outcome = "missed" }, []rule{trueHistory}},
		"false run":   {func(_ *evidence, r *record) { unsent(r, "ran") }, []rule{trueHistory, unsentByRule}},
		"hasty miss":  {func(_ *evidence, r *record) { unsent(r, "missed") }, []rule{unsentByRule}},
		"lost unhurt": {func(ev *evidence, r *record) { unsent(r, "unknown"); kill(ev, "b") }, []rule{unsentByRule}},
		"lost killed": {func(ev *evidence, r *record) { unsent(r, "unknown"); kill(ev, "a") }, nil},
		"missed in an outage": {func(_ *evidence, r *record) {
			r.sent[2].at = time.Unix(planned+31, 0)
			unsent(r, "missed")
		}, nil},
		"at-least-once, lost killed": {func(ev *evidence, r *record) {
			unsent(r, "unknown")
			kill(ev, "a")
			r.atLeastOnce, r.sent[0].key, r.sent[1].key = true, "7-100", "7-102"
		}, []rule{unsentByRule}},
		"at-least-once, no key": {func(_ *evidence, r *record) { r.atLeastOnce = true }, []rule{atLeastOnce}},
	} {
		ev := evidence{first: planned - 1, last: planned + 1, records: []record{{id: 7}}}
		r := &ev.records[0]
		for second := ev.first; second <= ev.last; second++ {
			at := time.Unix(second, 0)
			r.sent = append(r.sent, sending{planned: second, at: at, senderTime: at, node: "a"})
			r.history = append(r.history, api.HistoryItem{
				Result: api.Result{Outcome: "ran"}, DatePlanned: second, FirstPlanned: second, Count: 1, Node: "a",
			})
		}
		c.spoil(&ev, r)
		if got := slices.Sorted(maps.Keys(ev.judge().broken)); !slices.Equal(got, c.want) {
			t.Errorf("%s breaks %q, and should break %q", name, got, c.want)
		}
	}
}

func TestTheCRUDModelRefusesAStaleRead(t *testing.T) {
	made := named{"url", "title"}
	history := func(write crudAnswer, returned int64, seen ...named) []porcupine.Operation {
		ops := []porcupine.Operation{{Input: crudCall{verb: create, named: made}, Output: write, Return: returned}}
		for i, value := range seen {
			at := int64(10 * (i + 1))
			ops = append(ops, porcupine.Operation{Input: crudCall{verb: read}, Output: crudAnswer{seen: value}, Call: at, Return: at + 1})
		}
		return ops
	}
	uncertain := crudAnswer{uncertain: true}
	for name, c := range map[string]struct {
		ops  []porcupine.Operation
		want bool
	}{
		"fresh":                     {history(crudAnswer{}, 1, made), true},
		"stale":                     {history(crudAnswer{}, 1, named{}), false},
		"refused without cause":     {history(crudAnswer{refused: true}, 1), false},
		"uncertain, and late":       {history(uncertain, math.MaxInt64, named{}, made), true},
		"uncertain, and then taken": {history(uncertain, math.MaxInt64, made, named{}), false},
	} {
		if got := porcupine.CheckOperations(crudModel, c.ops); got != c.want {
			t.Errorf("%s: linearizable is %v", name, got)
		}
	}
}
