package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"carillon/fsm"
	"carillon/job"
)

// story is a job's history as text, with times in seconds since the world began.
func (w *world) story(id job.ID) string {
	var entries []string
	for _, runID := range slices.Sorted(maps.Keys(w.history)) {
		run := w.history[runID]
		if run.Job.ID != id {
			continue
		}
		entry := fmt.Sprintf("%v@%d", run.Outcome, run.Planned-epoch.Unix())
		if run.Count > 0 {
			entry += fmt.Sprintf("x%d", run.Count)
		}
		if run.Attempt > 0 {
			entry += fmt.Sprintf("#%d", run.Attempt)
		}
		entries = append(entries, entry)
	}
	return strings.Join(entries, " ")
}

func (w *world) want(id job.ID, story string) {
	w.t.Helper()
	if got := w.story(id); got != story {
		w.t.Errorf("history of job %d:\n got %s\nwant %s", id, got, story)
	}
}

// until runs the world up to the given number of seconds since it began.
func (w *world) until(seconds float64) {
	w.run(epoch.Add(time.Duration(seconds * float64(time.Second))).Sub(w.now))
}

func (w *world) owner(id job.ID) (owner *simNode, others []*simNode) {
	for _, n := range w.nodes {
		if fsm.Get(w.leader, func(st *fsm.State) bool { return st.MayClaim(n.id, cmp.Or(st.Job(id).Job, &job.Job{ID: id})) }) {
			owner = n
		} else {
			others = append(others, n)
		}
	}
	return owner, others
}

func skipOverlap(j *job.Job) { j.SkipOverlap, j.Timeout = true, 60 }

func TestFiringsLeaveOnTimeAndAnIdleClusterWritesNothing(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.put(1, "@every 30s")
	w.until(31)
	entries := len(w.log)
	w.until(59)
	if len(w.log) != entries {
		t.Errorf("%d commands were written with nothing due", len(w.log)-entries)
	}
	w.until(61)
	w.want(1, "ran@30 ran@60")
	for _, s := range w.sent {
		if !s.at.Equal(time.Unix(s.planned, 0)) {
			t.Errorf("firing %d left at %v", s.planned, s.at)
		}
	}
}

func TestAfterAnOutageLateBeatsNever(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.put(1, "@every 10s")
	w.put(2, "@every 1m")
	w.put(3, "@every 1m", func(j *job.Job) { j.CatchUp = 40 })
	w.until(11)
	w.nodes[0].kill()
	w.until(165)
	w.nodes[0].boot()
	w.until(171)
	w.want(1, "ran@10 missed@130x12 ran@140 ran@150 ran@160 ran@170")
	w.want(2, "missed@60 ran@120")
	w.want(3, "missed@120x2")
}

func TestAJumpAheadNeitherFloodsNorSilences(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.put(1, "@every 10s")
	w.until(11)
	w.setClocks(time.Hour)
	w.until(15)
	w.want(1, "ran@10 missed@3580x357 ran@3590 ran@3600 ran@3610")
	w.put(2, "@every 10s")
	w.setClocks(0)
	w.until(31)
	w.want(1, "ran@10 missed@3580x357 ran@3590 ran@3600 ran@3610 ran@20 ran@30")
	w.want(2, "ran@20 ran@30")

	w.until(3625)
	if story := w.story(1); !strings.HasSuffix(story, "ran@3570 ran@3580 ran@3620") {
		t.Errorf("the firings that ran under the wrong clock were not passed over: ...%s", story[len(story)-60:])
	}
}

func TestAnEditDoesNotReachIntoThePast(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.put(1, "50 * * * * *")
	w.until(30)
	w.put(1, "20 * * * * *")
	w.until(81)
	w.want(1, "ran@80")
}

func TestFiringsThatAnEditOvertakesAreOnRecord(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.put(1, "@every 10s")
	w.nodes[0].kill()
	w.until(35)
	w.put(1, "@every 10s", func(j *job.Job) { j.Enabled = false })
	w.want(1, "missed@30x3")
}

func TestAJobSwitchedOffAfterItsClaimIsNotSent(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.put(1, "@every 10s")
	w.until(9.99)
	w.put(1, "@every 10s", func(j *job.Job) { j.Enabled = false })
	w.nodes[0].follow()
	w.nodes[0].wake()
	w.until(12)
	if w.want(1, "cancelled@10"); len(w.sent) != 0 {
		t.Errorf("sent: %v", w.sent)
	}
}

func TestAGrantGoesStaleWhileItsNodeIsFrozen(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.put(1, "@every 1m", func(j *job.Job) { j.CatchUp = 0 })
	w.until(59.99)
	w.nodes[0].frozen = true
	w.until(100)
	w.nodes[0].frozen = false
	w.until(105)
	if w.want(1, "missed@60"); len(w.sent) != 0 {
		t.Errorf("sent: %v", w.sent)
	}
}

func TestOverlapSkipHoldsThroughAFailoverAndNeverSticks(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.runTime = 30 * time.Second
	w.put(1, "@every 10s", skipOverlap)
	w.until(15)
	owner, others := w.owner(1)
	owner.kill()
	w.assign(others...)
	w.until(35)
	w.want(1, "skipped@20 skipped@30")
	w.runTime = time.Second
	owner.boot()
	w.until(42)
	w.want(1, "unknown@10 skipped@20 skipped@30 ran@40")
}

func TestARunThatEndsJustInTimeCausesNoSkip(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.runTime = 9970 * time.Millisecond
	w.put(1, "@every 10s", skipOverlap)
	w.until(31)
	w.want(1, "ran@10 ran@20")
}

func TestAResultThatTurnsUpReplacesUnknown(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.runTime = time.Second
	w.put(1, "10 * * * * *")
	w.until(10.5)
	owner, _ := w.owner(1)
	owner.cut = true
	w.until(65)
	w.want(1, "unknown@10")
	owner.cut = false
	w.until(69)
	w.want(1, "ran@10")
}

func TestAtLeastOnceStartsALostFiringAgainThreeTimes(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.runTime = 4 * time.Second
	w.put(1, "10 * * * * *", func(j *job.Job) { j.AtLeastOnce = true })
	w.until(11)
	for range 5 {
		owner, others := w.owner(1)
		owner.kill()
		w.assign(others...)
		owner.boot()
		w.run(time.Second)
	}
	w.want(1, "unknown@10 unknown@10#1 unknown@10#2 unknown@10#3")
}

func TestAPendingRetrySurvivesAFailoverOnce(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.failing = true
	w.put(1, "10 * * * * *", func(j *job.Job) { j.Retry = job.Retry{Count: 2, Backoff: 5} })
	w.until(12)
	owner, others := w.owner(1)
	owner.kill()
	w.assign(others...)
	w.until(60)
	w.want(1, "ran@10 ran@10#1 ran@10#2")
	for i, want := range []int64{10, 15, 25} {
		if got := w.sent[i].at.Unix() - epoch.Unix(); got != want {
			t.Errorf("attempt %d left at %d, want %d", i, got, want)
		}
	}
	if failures := w.entry(1).Health.Failures; failures != 1 {
		t.Errorf("one firing counted as %d failures", failures)
	}
}

func TestShutdownHandsBackWhatHasNotBegun(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.put(1, "@every 10s")
	w.until(9.99)
	owner, others := w.owner(1)
	w.assign(others...)
	owner.core.inbox.post(func(n *news) { n.stop = stopStarting })
	owner.wake()
	w.until(11)
	if w.want(1, "ran@10"); w.sent[0].node == owner.id {
		t.Error("the node that was stopping sent it")
	}
}

func TestRunNowAndCancel(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.runTime = time.Minute
	w.put(1, "@every 10s", func(j *job.Job) { j.Enabled = false })
	w.until(3)
	w.commit(fsm.RunNow{User: 1, Job: 1})
	w.until(4)
	w.commit(fsm.Cancel{User: 1, Job: 1})
	w.until(5)
	if w.want(1, "cancelled@3"); len(w.sent) != 1 {
		t.Errorf("sent: %v", w.sent)
	}
}

func TestAClusterScriptRunsOnOneHolderWhileHeadersDiffer(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.holdScript(-1, "@every 4s", w.nodes[0])
	w.holdScript(-1, "@every 6s", w.nodes[1])
	w.until(13)
	w.want(-1, "ran@4 ran@6 ran@8 ran@12")
	if len(w.sent) != 4 || slices.ContainsFunc(w.sent, func(s send) bool { return s.node == w.nodes[2].id }) {
		t.Errorf("sent: %v", w.sent)
	}
}

func TestOneUsersBurstGoesBehindOtherUsersFirstFirings(t *testing.T) {
	w := &wave{}
	for i := range 10_000 {
		w.tickets = append(w.tickets, &ticket{job: &job.Job{User: 1}, ref: job.Ref{ID: job.ID(i)}, priority: 9})
	}
	small := &ticket{job: &job.Job{User: 2}}
	w.tickets = append(w.tickets, small)
	if w.order(); slices.Index(w.tickets, small) != headStart {
		t.Errorf("the small user's firing is number %d", slices.Index(w.tickets, small))
	}
}

func TestATargetThatNeverAcceptsIsATimeoutHoweverLongThatTakes(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.unreachable = true
	w.put(1, "@every 10m", func(j *job.Job) { j.Timeout = 90 })
	w.until(152)
	if w.want(1, "ran@60"); w.entry(1).Health.LastStatus != job.FailedTimeout {
		t.Errorf("health: %+v", w.entry(1).Health)
	}
}

// A node that catches up applies commands while its core is in the middle of a tick.
func TestAShardThatLeavesAndReturnsWithinATickKeepsFiring(t *testing.T) {
	w := newWorld(t, 1, 2)
	w.put(2, "@every 10s")
	w.until(5)
	owner, others := w.owner(2)
	w.assign(others...)
	owner.follow()
	owner.core.stage(epoch.Add(8 * time.Second))
	w.assign(owner)
	owner.follow()
	w.until(21)
	w.want(2, "ran@10 ran@20")
}

func TestAHolderWithAWrongClockDoesNotFloodTheLog(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.holdScript(-2, "@every 10s", w.nodes[0])
	w.nodes[0].offset = time.Hour
	w.until(5)
	entries := len(w.log)
	if w.until(65); len(w.log)-entries > 80 {
		t.Errorf("%d claims were refused in a minute", len(w.log)-entries)
	}
	w.nodes[0].offset = 0
	if w.until(71); !strings.HasSuffix(w.story(-2), "ran@70") {
		t.Errorf("with the clock put right: %s", w.story(-2))
	}
}

func TestAFailureCountsThoughItsRetryIsSkipped(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.failing, w.runTime = true, 8*time.Second
	w.put(1, "@every 10s", skipOverlap, func(j *job.Job) { j.Retry = job.Retry{Count: 1, Backoff: 5} })
	w.until(35)
	if w.want(1, "ran@10 skipped@10#1 ran@20 skipped@20#1"); w.entry(1).Health.Streak != 2 {
		t.Errorf("health: %+v", w.entry(1).Health)
	}
}

func TestARetryFromAClockThatCameBackDoesNotWaitForAYear(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.failing = true
	w.setClocks(365 * 24 * time.Hour)
	w.put(1, "10 * * * * *", func(j *job.Job) { j.Retry = job.Retry{Count: 1, Backoff: 30} })
	if w.until(12); len(w.flights(true)) != 1 {
		t.Fatal("no retry is waiting")
	}
	w.setClocks(0)
	if w.until(15); len(w.flights(true)) != 0 || !strings.Contains(w.story(1), "missed") {
		t.Errorf("the retry is not closed: %s", w.story(1))
	}
}

func TestAtLeastOnceStartsNothingAgainAfterTheCatchUpTime(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.put(1, "@every 10m", func(j *job.Job) { j.AtLeastOnce, j.CatchUp = true, 100 })
	w.until(59.99)
	w.commit(fsm.Pause{On: true})
	w.nodes[0].kill()
	w.until(170)
	w.nodes[0].boot()
	w.commit(fsm.Pause{})
	w.until(175)
	w.want(1, "unknown@60 missed@60#1")
}

func TestAClaimFromBeforeTheClockWentBackHoldsNothingUp(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.put(skipJob, "* * * * * *", func(j *job.Job) { j.SkipOverlap = true })
	w.setClocks(2 * time.Hour)
	w.run(5*time.Second - 20*time.Millisecond)
	if held := w.flights(false); len(held) != 1 {
		t.Fatalf("the coming second should have been claimed, but the flights are %v", held)
	}
	w.setClocks(0)
	w.run(5 * time.Second)
	if last := w.sent[len(w.sent)-1]; last.planned != w.now.Unix() {
		t.Errorf("at %d, the last to be sent was %+v", w.now.Unix(), last)
	}
}
