package integration

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"carillon/job"
	"carillon/web/api"
)

// madeUp is the evidence of one job that fired without fault from second 100 to 110, on node a. Its
// methods change what became of the firing in the middle.
type madeUp struct {
	*evidence
	*record
}

const middle = 105

func newMadeUp(s settings) madeUp {
	ev := &evidence{first: 100, last: 110, version: 2, records: []record{{id: 7, settings: s}}, alerted: map[job.RunID]bool{}}
	m := madeUp{ev, &ev.records[0]}
	for planned := ev.first; planned <= ev.last; planned++ {
		if s.oneOff == 0 || s.oneOff == planned {
			m.set(planned, "ok")
		}
	}
	return m
}

// set replaces a firing's attempts. Each is ok, failed or an outcome, and is sent unless it starts with "unsent ".
func (m madeUp) set(planned int64, attempts ...string) {
	m.sent = slices.DeleteFunc(m.sent, func(s sending) bool { return s.planned == planned })
	m.history = slices.DeleteFunc(m.history, func(e api.HistoryItem) bool { return e.DatePlanned == planned })
	for i, text := range attempts {
		at := time.Unix(planned, int64(i))
		s := sending{planned: planned, at: at, ended: at, senderTime: at, node: "a", key: fmt.Sprint("7-", planned)}
		outcome, unsent := strings.CutPrefix(text, "unsent ")
		result := api.Result{Outcome: outcome, Date: planned}
		switch outcome {
		case "ok":
			result.Outcome, result.Status = "ran", job.OK
		case "failed":
			result.Outcome, result.Status, s.ending = "ran", job.FailedHTTP, rejected
		}
		if !unsent {
			m.sent = append(m.sent, s)
		}
		m.history = append(m.history, api.HistoryItem{
			JobLogID: job.RunID(10*planned) + job.RunID(i), Result: result, Attempt: int32(i),
			DatePlanned: planned, FirstPlanned: planned, Count: 1, Node: "a",
		})
	}
}

func (m madeUp) request(planned int64) *sending {
	return &m.sent[slices.IndexFunc(m.sent, func(s sending) bool { return s.planned == planned })]
}

// spoiler is one change to made-up evidence.
type spoiler func(madeUp)

func becomes(attempts ...string) spoiler { return func(m madeUp) { m.set(middle, attempts...) } }

func struck(h harm) spoiler {
	return func(m madeUp) { m.episodes = []episode{{kind: "fault", from: 102, to: 108, undone: 107, harm: h}} }
}

func endsAs(end ending) spoiler { return func(m madeUp) { m.request(middle).ending = end } }

// earlierRunTakes stretches the run before the middle one.
func earlierRunTakes(d time.Duration) spoiler {
	return func(m madeUp) { m.request(middle - 1).ended = time.Unix(middle-1, 0).Add(d) }
}

func sentTwice(m madeUp)  { m.sent = append(m.sent, *m.request(middle)) }
func alerted(m madeUp)    { m.alerted[10*middle] = true }
func atVersion1(m madeUp) { m.version = 1 }

// nothingInGrace misses the middle firing, and has the next one come when its grace is over.
func nothingInGrace(m madeUp) {
	m.set(middle, "unsent missed")
	m.request(middle + 1).at = time.Unix(middle+grace+1, 0)
}

// skippedForLong skips the middle firing and the three before it.
func skippedForLong(m madeUp) {
	for planned := int64(middle - 3); planned <= middle; planned++ {
		m.set(planned, "unsent skipped")
	}
}

func savedAt(second int64) spoiler { return func(m madeUp) { m.acknowledged = time.Unix(second, 0) } }

func retryWaitsSince(second int64) spoiler {
	return func(m madeUp) { m.waiting = []api.Attempt{{DatePlanned: middle, Due: second}} }
}

// Each case spoils faultless evidence, and names the rules that this breaks.
func TestTheCheckerSeesEachKindOfBreach(t *testing.T) {
	type by = []spoiler
	type breaks = []rule
	var plain settings
	insistent, retrying := settings{atLeastOnce: true}, settings{retries: 2}
	skipping, oneOff := settings{skipOverlap: true}, settings{oneOff: middle}
	a, b := []string{"a"}, []string{"b"}
	shutdown := struck(harm{stopped: a})
	for name, c := range map[string]struct {
		job      settings
		spoilers by
		want     breaks
	}{
		"nothing":     {plain, nil, nil},
		"sent twice":  {plain, by{sentTwice}, breaks{neverTwice}},
		"run twice":   {plain, by{becomes("failed", "ok")}, breaks{neverTwice}},
		"sent early":  {plain, by{func(m madeUp) { m.request(middle).senderTime = time.Unix(middle, -1) }}, breaks{neverEarly}},
		"no entry":    {plain, by{func(m madeUp) { m.history = m.history[1:] }}, breaks{trueHistory, neverSilent}},
		"wrong node":  {plain, by{func(m madeUp) { m.request(middle).node = "b" }}, breaks{trueHistory}},
		"false miss":  {plain, by{becomes("missed")}, breaks{trueHistory}},
		"false run":   {plain, by{becomes("unsent ok")}, breaks{trueHistory, unsentByRule}},
		"lost unhurt": {plain, by{becomes("unsent unknown"), struck(harm{killed: b})}, breaks{unsentByRule}},
		"lost killed": {plain, by{becomes("unsent unknown"), struck(harm{killed: a})}, nil},

		"missed in an outage":        {plain, by{nothingInGrace, struck(harm{outageUntil: middle})}, nil},
		"missed hastily in it":       {plain, by{becomes("unsent missed"), struck(harm{outageUntil: middle})}, breaks{unsentByRule}},
		"missed after it":            {plain, by{nothingInGrace, struck(harm{outageUntil: middle - 1})}, breaks{unsentByRule}},
		"missed with no fault":       {plain, by{nothingInGrace}, breaks{unsentByRule}},
		"missed for one node's loss": {plain, by{nothingInGrace, struck(harm{killed: a})}, breaks{unsentByRule}},
		"missed on a held-up node":   {plain, by{becomes("unsent missed"), struck(harm{stalledAt: middle})}, nil},
		"the same, at-least-once":    {insistent, by{becomes("unsent missed"), struck(harm{stalledAt: middle})}, breaks{unsentByRule}},
		"missed for a wrong clock":   {plain, by{becomes("unsent missed"), struck(harm{forgetful: true})}, nil},
		"missed long after that": {plain, by{becomes("unsent missed"), func(m madeUp) {
			m.episodes = []episode{{from: 50, undone: middle - grace - 1, to: 108, harm: harm{forgetful: true}}}
		}}, breaks{unsentByRule}},
		"missed as the machine stood": {plain, by{nothingInGrace, func(m madeUp) {
			m.standstill = map[int64]bool{}
			for second := range grace {
				m.standstill[middle+second] = true
			}
		}}, nil},

		"failed":             {plain, by{becomes("failed")}, nil},
		"ok though rejected": {plain, by{endsAs(rejected)}, breaks{trueHistory}},
		"ok though cut":      {plain, by{endsAs(brokenOff)}, breaks{trueHistory}},
		"ok though hung up":  {plain, by{endsAs(abandoned)}, breaks{trueHistory}},
		"failed though ok":   {plain, by{becomes("failed"), endsAs(served)}, breaks{trueHistory}},

		"retried":               {retrying, by{becomes("failed", "failed", "ok")}, nil},
		"retried too often":     {retrying, by{becomes("failed", "failed", "failed", "ok")}, breaks{retriedAsAsked}},
		"retried too seldom":    {retrying, by{becomes("failed", "failed")}, breaks{retriedAsAsked}},
		"retried a success":     {retrying, by{becomes("ok", "ok")}, breaks{neverTwice}},
		"retried what was lost": {retrying, by{becomes("unknown", "ok")}, breaks{neverTwice}},
		"retry not in history":  {retrying, by{becomes("failed", "ok"), sentTwice}, breaks{neverTwice}},
		"retry misnumbered":     {retrying, by{becomes("failed", "ok"), func(m madeUp) { m.history[len(m.history)-1].Attempt++ }}, breaks{trueHistory}},
		"retry missed":          {retrying, by{becomes("failed", "unsent missed")}, breaks{unsentByRule}},
		"retry still to come":   {retrying, by{becomes("failed"), retryWaitsSince(110)}, nil},
		"retry left waiting":    {retrying, by{becomes("failed"), retryWaitsSince(109 - grace)}, breaks{retriedAsAsked}},

		"not retried for a node's removal": {retrying, by{becomes("failed"), struck(harm{killed: a, removed: a})}, nil},
		"the same, for another's":          {retrying, by{becomes("failed"), struck(harm{killed: b, removed: b})}, breaks{retriedAsAsked}},
		"not retried for a node's death":   {retrying, by{becomes("failed"), struck(harm{killed: a})}, breaks{retriedAsAsked}},

		"restarted":                         {insistent, by{becomes("unknown", "unknown", "unknown", "ok")}, nil},
		"restarted before the first second": {insistent, by{becomes("unsent missed", "ok"), func(m madeUp) { m.first = middle + 1 }}, nil},
		"restarted too often":               {insistent, by{becomes("unknown", "unknown", "unknown", "unknown", "ok")}, breaks{atLeastOnce}},
		"not restarted":                     {insistent, by{becomes("unknown"), struck(harm{killed: a})}, breaks{atLeastOnce}},
		"never sent":                        {insistent, by{becomes("unsent unknown"), struck(harm{killed: a})}, breaks{atLeastOnce, unsentByRule}},
		"no key":                            {insistent, by{func(m madeUp) { m.request(middle).key = "" }}, breaks{atLeastOnce}},

		"cancelled":                  {plain, by{becomes("cancelled"), shutdown, alerted}, nil},
		"cancelled in silence":       {plain, by{becomes("cancelled"), shutdown}, breaks{cutShortByRule}},
		"cancelled for no reason":    {plain, by{becomes("cancelled"), struck(harm{stopped: b}), alerted}, breaks{cutShortByRule}},
		"cancelled and restarted":    {insistent, by{becomes("cancelled", "ok"), shutdown, alerted}, nil},
		"cancelled for good":         {insistent, by{becomes("cancelled"), shutdown, alerted}, breaks{atLeastOnce}},
		"cancelled under version 1":  {insistent, by{becomes("cancelled"), shutdown, atVersion1}, nil},
		"one-off":                    {oneOff, by{savedAt(middle + 1)}, nil},
		"one-off sent twice":         {oneOff, by{sentTwice}, breaks{neverTwice}},
		"one-off never saved":        {oneOff, by{becomes(), func(m madeUp) { m.id = 0 }}, nil},
		"one-off forgotten":          {oneOff, by{savedAt(middle - 2), becomes(), func(m madeUp) { m.id = 0 }}, breaks{neverSilent, unsentByRule}},
		"one-off missed":             {oneOff, by{becomes("unsent missed"), struck(harm{outageUntil: middle})}, breaks{unsentByRule}},
		"held-up one-off lost":       {oneOff, by{savedAt(middle + 1), becomes()}, breaks{neverSilent, unsentByRule}},
		"the same under version 1":   {oneOff, by{savedAt(middle + 1), becomes(), atVersion1}, nil},
		"timely one under version 1": {oneOff, by{savedAt(middle - 2), becomes(), atVersion1}, breaks{neverSilent, unsentByRule}},

		"overlapped as allowed":     {plain, by{earlierRunTakes(1500 * time.Millisecond)}, nil},
		"overlapped":                {skipping, by{earlierRunTakes(1001 * time.Millisecond)}, breaks{neverTogether}},
		"skipped":                   {skipping, by{earlierRunTakes(1500 * time.Millisecond), becomes("unsent skipped")}, nil},
		"skipped unasked":           {plain, by{earlierRunTakes(1500 * time.Millisecond), becomes("unsent skipped")}, breaks{skippedByRule}},
		"skipped and sent":          {skipping, by{becomes("skipped")}, breaks{trueHistory}},
		"skipped for nothing":       {skipping, by{skippedForLong}, breaks{skippedByRule}},
		"skipped for a silent node": {skipping, by{skippedForLong, struck(harm{hindered: a})}, nil},
		"skipped for another node":  {skipping, by{skippedForLong, struck(harm{hindered: b})}, breaks{skippedByRule}},
		"skipped as all was late": {skipping, by{skippedForLong, func(m madeUp) {
			late := newMadeUp(plain)
			for planned := int64(middle - 3); planned < middle; planned++ {
				late.request(planned).at = time.Unix(middle, 0)
			}
			m.records = append(m.records, *late.record)
		}}, nil},
	} {
		m := newMadeUp(c.job)
		for _, spoil := range c.spoilers {
			spoil(m)
		}
		if got := slices.Sorted(maps.Keys(m.judge().broken)); !slices.Equal(got, c.want) {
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
