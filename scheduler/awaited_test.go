package scheduler

import (
	"slices"
	"testing"
	"time"

	"carillon/fsm"
	"carillon/job"
)

func TestSimulatedFaultsLoseNoLateResult(t *testing.T) {
	simulateEach(t, *schedules/10, (*world).simulateLateResults)
}

func (w *world) simulateLateResults() {
	const await = 100 // Longer than the target takes and any fault lasts.
	// The target succeeds, fails or stays silent, by the planned time.
	answerTo := func(planned int64) job.Status {
		return []job.Status{job.OK, job.FailedOther, job.FailedTimeout}[planned%3]
	}
	w.received = func(task job.Task) {
		op := fsm.CallBack{Run: task.Callback, Answer: fsm.Answer{Status: answerTo(task.Planned)}}
		var callBack func()
		callBack = func() {
			if !w.outage {
				w.commit(op)
			}
			if w.outage || w.rand.IntN(3) == 0 {
				w.after(time.Second, callBack)
			}
		}
		if op.Answer.Status != job.FailedTimeout {
			w.after(w.upTo([]time.Duration{w.runTime, 20 * time.Second}[w.rand.IntN(2)]), callBack)
		}
	}
	w.put(plainJob, "*/2 * * * * *", func(j *job.Job) { j.AwaitResult = await })
	for range 6 {
		w.run(w.upTo(8 * time.Second))
		w.fault(faultsOfNodes)
	}
	w.run(w.upTo(10 * time.Second))
	w.heal()
	w.run(15 * time.Second)
	end := w.now.Unix() - 1
	w.commit(fsm.Pause{On: true})
	w.run(3 * await * time.Second)

	w.checkNeverTwiceNorEarly()
	sends := w.sends()
	for _, f := range w.planned(plainJob, epoch.Unix(), end) {
		if len(w.outcomes(f)) != 1 {
			w.t.Errorf("%+v has the entries %v", f, w.outcomes(f))
		}
	}
	for _, run := range w.history {
		sent, want := sends[firing{plainJob, run.Planned}] > 0, answerTo(run.Planned)
		excused := []job.Outcome{job.Cancelled}
		if want == job.FailedTimeout {
			excused = append(excused, job.Unknown)
		}
		switch {
		case !sent && run.Outcome == job.Ran:
			w.t.Errorf("%+v was never sent", run)
		case sent && !slices.Contains(excused, run.Outcome) && (run.Outcome != job.Ran || run.Status != want):
			w.t.Errorf("%+v should have ended with the status %v", run, want)
		}
	}
}
