package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"carillon/fsm"
	"carillon/job"
)

const notResumed = "was not sent, though all was well"

// checkFiringResumed wants every firing of a calm time sent, but for those that were used up before it.
func (w *world) checkFiringResumed(after, through int64, usedUp map[firing]bool) {
	sends := w.sends()
	for _, f := range w.planned(plainJob, after, through) {
		if sends[f] == 0 && !usedUp[f] {
			w.t.Errorf("%+v %s: history says %v", f, notResumed, w.outcomes(f))
		}
	}
}

// noteGrantsAhead notes the claimed firings that the true time would not let anyone claim yet.
func (w *world) noteGrantsAhead() {
	if w.skew <= 0 {
		return
	}
	for _, f := range w.flights(false) {
		if f.Planned > w.now.Add(fsm.ClaimReach).Unix() {
			w.grantedAhead[firing{f.Job.ID, f.Planned}] = true
		}
	}
}

// usedUpAhead is the firings that a clock which was ahead has spent so far. One that was handed back is
// not among them, since it can still start when its time comes.
func (w *world) usedUpAhead() map[firing]bool {
	usedUp := maps.Clone(w.grantedAhead)
	for _, f := range w.flights(true) {
		delete(usedUp, firing{f.Job.ID, f.Planned})
	}
	return usedUp
}

// complaints collects a check's errors in place of failing the test.
type complaints struct {
	testing.TB
	list []string
}

func (c *complaints) Errorf(format string, args ...any) {
	c.list = append(c.list, fmt.Sprintf(format, args...))
}

// missEverything turns each firing of a claim into a missed one.
func missEverything(op fsm.Claim) fsm.Claim {
	op.Firings = slices.Clone(op.Firings)
	for i := range op.Firings {
		f := &op.Firings[i]
		if f.Planned == 0 {
			continue
		}
		if f.Missed.Count == 0 {
			f.Missed.First = f.Planned
		}
		f.Missed, f.Planned = job.Stretch{First: f.Missed.First, Last: f.Planned, Count: f.Missed.Count + 1}, 0
	}
	return op
}

// Such a scheduler sends nothing twice and leaves nothing out of history, so only one check can catch it.
func TestTheSimulationFailsASchedulerThatMissesEverything(t *testing.T) {
	for seed := range uint64(100) {
		heard := &complaints{TB: t}
		w := newWorld(heard, seed, 3)
		w.rewrite = missEverything
		w.simulate()
		caught := func(complaint string) bool {
			return strings.Contains(complaint, notResumed+": history says [missed")
		}
		if len(w.sent) > 0 || !slices.ContainsFunc(heard.list, caught) {
			t.Fatalf("seed %d: %d requests were sent, and the checks say %q", seed, len(w.sent), heard.list)
		}
	}
}
