package scheduler

import (
	"slices"
	"testing"
	"time"

	"carillon/fsm"
	"carillon/job"
)

// The chain's jobs. join comes after middle and side, and cleanUp after a failure of join.
const (
	firstJob job.ID = iota + 1
	sideJob
	middleStep
	joinStep
	cleanUpStep
	replayedJob
	replayedStep
)

// replayedTimes is enough for the range to last through the faults.
const replayedTimes = 60

func TestSimulatedChainsAndReplaysKeepThePromise(t *testing.T) {
	simulateEach(t, *schedules/10, (*world).simulateChains)
}

func (w *world) putStep(id job.ID, name string, when job.AfterWhen, after ...string) {
	w.put(id, "", func(j *job.Job) { j.Name, j.After, j.AfterWhen = name, after, when })
}

func (w *world) simulateChains() {
	const cron = "*/3 * * * * *"
	w.runTime = 300 * time.Millisecond
	w.put(firstJob, cron, func(j *job.Job) { j.Name = "first" })
	w.put(sideJob, cron, func(j *job.Job) { j.Name = "side" })
	w.putStep(middleStep, "middle", job.AfterSuccess, "first")
	w.putStep(joinStep, "join", job.AfterSuccess, "middle", "side")
	w.putStep(cleanUpStep, "clean-up", job.AfterFailure, "join")
	w.put(replayedJob, cron, func(j *job.Job) { j.Name, j.Enabled = "replayed", false })
	w.putStep(replayedStep, "replayed-step", job.AfterAlways, "replayed")
	replay := fsm.Replay{User: 1, Job: replayedJob, Parallel: 1}
	for i := range int64(replayedTimes) {
		replay.Times = append(replay.Times, fsm.ReplayTime{Planned: epoch.Unix() - 86400 + i})
	}
	w.commit(replay)
	// The side job always fails for some times, and never for two in a row, which could disable it.
	w.received = func(task job.Task) { w.failing = task.Job.ID == sideJob && task.Planned%9 == 0 }

	for range 6 {
		w.run(w.upTo(8 * time.Second))
		w.fault(faultsOfNodes)
	}
	w.run(w.upTo(10 * time.Second))
	w.heal()
	w.run(20 * time.Second)
	end := w.now.Unix() - 1
	for _, id := range []job.ID{firstJob, sideJob} {
		w.put(id, cron, func(j *job.Job) { j.Name, j.Enabled = w.entry(id).Job.Name, false })
	}
	for len(w.flights(true))+len(w.flights(false)) > 0 && w.now.Unix() < end+300 {
		w.run(time.Second)
	}
	w.checkNeverTwiceNorEarly()
	w.checkChain(end)
	w.checkRange(replay.Times)
}

// sentAt is the place of a firing's request among all that were sent, or -1.
func (w *world) sentAt(id job.ID, planned int64) int {
	return slices.IndexFunc(w.sent, func(s send) bool { return s.firing == firing{id, planned} })
}

// checkOnRecord wants exactly one entry for the firing, which agrees with what the target saw.
func (w *world) checkOnRecord(f firing) {
	switch outcomes, sent := w.outcomes(f), w.sentAt(f.job, f.planned) >= 0; {
	case len(outcomes) != 1:
		w.t.Errorf("history has %v for %+v", outcomes, f)
	case sent && (outcomes[0] == job.Skipped || outcomes[0] == job.Missed), !sent && outcomes[0] == job.Ran:
		w.t.Errorf("history has %v for %+v; sent: %t", outcomes, f, sent)
	}
}

func (w *world) checkChain(end int64) {
	complete, cleanedUp := 0, 0
	for _, f := range w.planned(firstJob, epoch.Unix(), end) {
		for id := firstJob; id <= cleanUpStep; id++ {
			w.checkOnRecord(firing{id, f.planned})
		}
		at := func(id job.ID) int { return w.sentAt(id, f.planned) }
		follows := func(step, before job.ID) bool { return at(step) < 0 || at(before) >= 0 && at(before) < at(step) }
		if !follows(middleStep, firstJob) || !follows(joinStep, middleStep) || !follows(joinStep, sideJob) {
			w.t.Errorf("for %d, a step was sent before a job that it waits for", f.planned)
		}
		if at(joinStep) >= 0 && f.planned%9 == 0 {
			w.t.Errorf("for %d, the join was sent after a failure", f.planned)
		}
		if at(joinStep) >= 0 {
			complete++
		}
		if at(cleanUpStep) >= 0 {
			cleanedUp++
		}
	}
	if complete == 0 || cleanedUp == 0 {
		w.t.Errorf("%d passes were complete, and %d cleaned up after", complete, cleanedUp)
	}
}

func (w *world) checkRange(times []fsm.ReplayTime) {
	last := -1
	for _, at := range times {
		for _, id := range []job.ID{replayedJob, replayedStep} {
			w.checkOnRecord(firing{id, at.Planned})
			if sent := w.sentAt(id, at.Planned); sent >= 0 && sent < last {
				w.t.Errorf("job %d was replayed for %d out of order", id, at.Planned)
			} else {
				last = max(last, sent)
			}
		}
	}
	r := fsm.Get(w.leader, func(st *fsm.State) fsm.Range { return st.RangeOf(replayedJob) })
	if !r.Over() || r.Succeeded+r.Failed != replayedTimes || r.Succeeded == 0 {
		w.t.Errorf("of the range, %s", r.Summary())
	}
}
