package fsm

import (
	"slices"
	"testing"

	"carillon/job"
)

func slowAfter10s(j *job.Job) { j.Notify.Slow = 10 }

func newSlowRig(t *testing.T) *chainRig {
	r := newChainRig(t, "export")
	r.change("export", slowAfter10s)
	return r
}

// lookAfter lets time pass, and acts as the leader would.
func (r *rig) lookAfter(seconds int64) {
	for r.now += seconds; r.state.SlowRunDue(r.now * 1000); {
		r.must(NoteSlowRuns{})
	}
}

func tookMillis(status job.Status, millis int64) job.Result {
	return job.Result{Status: status, Stats: job.Stats{Total: millis * 1000}}
}

func TestASlowRunIsToldOnceWhileItRuns(t *testing.T) {
	r := newSlowRig(t)
	run := r.claim(r.ids["export"])
	r.lookAfter(10)
	r.must(NoteSlowRuns{})
	r.wantAlerts()
	r.lookAfter(2)
	r.wantAlerts(job.EventSlow)
	r.must(NoteSlowRuns{})
	r.lookAfter(10)
	r.report(run, tookMillis(job.OK, 22_000))
	r.wantAlerts(job.EventSlow)
	r.want("export", "ok")
}

func TestARunThatEndsNearItsTimeIsJudgedByItsResult(t *testing.T) {
	r := newSlowRig(t)
	r.report(r.claim(r.ids["export"]), tookMillis(job.OK, 10_000))
	r.wantAlerts()
	r.report(r.claim(r.ids["export"]), tookMillis(job.FailedHTTP, 10_001))
	r.lookAfter(60)
	r.wantAlerts(job.EventSlow, job.EventFailure)
}

func TestEachAttemptHasItsOwnTime(t *testing.T) {
	r := newSlowRig(t)
	r.change("export", func(j *job.Job) { j.Retry = job.Retry{Count: 1, Backoff: 60} })
	first := r.claim(r.ids["export"])
	r.lookAfter(12)
	r.report(first, tookMillis(job.FailedHTTP, 12_000))
	r.lookAfter(60)
	r.start("export")
	r.lookAfter(9)
	r.wantAlerts(job.EventSlow)
	r.lookAfter(3)
	r.wantAlerts(job.EventSlow, job.EventSlow)
}

func TestAChangeOfTheTimeReachesARunUnderWay(t *testing.T) {
	r := newSlowRig(t)
	r.claim(r.ids["export"])
	r.change("export", func(j *job.Job) { j.Notify.Slow = 20 })
	r.lookAfter(19)
	r.wantAlerts()
	r.lookAfter(3)
	r.wantAlerts(job.EventSlow)

	r.claim(r.ids["export"])
	r.change("export", func(j *job.Job) { j.Notify.Slow = 0 })
	r.lookAfter(30)
	r.claim(r.ids["export"])
	r.wantAlerts(job.EventSlow)
	if n := r.state.slowAgenda.Len(); n != 0 {
		t.Errorf("%d runs of a job without the alert are timed", n)
	}
}

func TestTheWaitForALateResultCountsAsRunning(t *testing.T) {
	r := newAwaitRig(t)
	r.change("export", slowAfter10s)
	run := r.claim(r.ids["export"])
	r.report(run, job.Result{Status: job.OK, Started: r.now * 1000})
	r.restartNode()
	r.lookAfter(12)
	r.wantAlerts(job.EventSlow)
	r.callBack(run, job.OK)
	r.wantAlerts(job.EventSlow)
}

func TestACheckInIsSlowOnlyFromItsStart(t *testing.T) {
	r := newCheckInRig(t, slowAfter10s)
	r.after(3600)
	r.lookAfter(20)
	r.ping(job.SignalStart, "")
	r.lookAfter(9)
	r.wantAlerts()
	r.lookAfter(3)
	r.wantAlerts(job.EventSlow)
	r.ping(job.SignalSuccess, "")
	r.wantAlerts(job.EventSlow)
}

func TestSlowAlertsHoldUpNeitherAFailureNorItsRecovery(t *testing.T) {
	const jobs = 3 * maxListed
	r := newPostRig(t, jobs)
	for id := job.ID(1); id <= jobs; id++ {
		j := alertingJob(id)
		slowAfter10s(j)
		r.put(j)
	}
	crawl := func() {
		for id := job.ID(1); id <= jobs; id++ {
			run := job.Run{ID: job.RunID(r.must(r.claimOp(id, r.now)).IDs[0]), Job: r.state.entry(id).ref(), User: 7, Planned: r.now}
			result := tookMillis(job.StatusUnknown, 11_000)
			result.Outcome = job.Cancelled // It says nothing of the job's health.
			r.report(run, result)
		}
	}
	for range 10 {
		r.wait(5)
		crawl()
	}
	if len(r.letters) > 4 {
		t.Errorf("slow runs made %d letters in under a minute", len(r.letters))
	}
	for _, step := range []struct {
		status job.Status
		want   job.Event
	}{{job.FailedHTTP, job.EventFailure}, {job.OK, job.EventRecovery}} {
		r.end(step.status, jobs, jobs)
		r.wait(1)
		crawl()
		r.wait(2)
		if !slices.Contains(r.heard(jobs), step.want) {
			t.Fatalf("3 s after the %s the user had heard only %v", step.want, r.heard(jobs))
		}
		r.wait(5)
	}
}
