package scheduler

import (
	"slices"
	"testing"
	"time"

	"carillon/job"
)

// excursion sets all clocks off for a few seconds, and then lets them run right for a few.
func (w *world) excursion(skew time.Duration) {
	w.setClocks(skew)
	w.run(4 * time.Second)
	w.setClocks(0)
	w.run(4 * time.Second)
}

func TestNoNumberOfJumpsAheadSilencesAJob(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.put(1, "* * * * * *")
	w.run(3 * time.Second)
	for i := range 20 {
		w.excursion(time.Duration(i+1) * time.Hour)
		if f := (firing{1, w.now.Unix() - 1}); w.sends()[f] != 1 {
			t.Fatalf("after %d jumps the job does not fire; its ledger is %+v", i+1, w.entry(1).Ledger)
		}
	}
}

func TestAClockThatWasBehindCallsNoRunMissed(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.put(1, "* * * * * *")
	w.run(time.Minute)
	w.excursion(-time.Hour)
	for f := range w.sends() {
		if outcomes := w.outcomes(f); !slices.Equal(outcomes, []job.Outcome{job.Ran}) && f.planned < w.now.Unix()-1 {
			t.Fatalf("%+v was sent, and history says %v", f, outcomes)
		}
	}
}
