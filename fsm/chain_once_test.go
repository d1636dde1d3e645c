package fsm

import (
	"testing"

	"carillon/job"
)

// These tests have a firing end more than once for a step, or not at all, if the state lets it.

// holdScript announces a cluster-scoped script, from a description as for newChainRig.
func (r *chainRig) holdScript(id job.ID, text string) {
	j := r.job(text)
	j.ID, j.StoredKind, j.User, j.Title, j.Name = id, job.Script, job.System, j.Name, ""
	r.ids[j.Title] = id
	r.must(HoldScripts{Node: testNode, Hold: []*job.Job{j}})
}

// claimNow is claim for a job that fires in the same second as another.
func (r *chainRig) claimNow(name string) job.Run {
	r.now--
	return r.claim(r.ids[name])
}

func (r *chainRig) wantFlights(name string, want int) {
	r.t.Helper()
	if got := len(r.state.FlightsOf(r.ids[name])); got != want {
		r.t.Errorf("%s has %d flights, want %d", name, got, want)
	}
}

func TestAPassEndsAtACycleOfScripts(t *testing.T) {
	r := newChainRig(t)
	r.holdScript(-1, "one success two")
	r.holdScript(-2, "two success one")
	r.holdScript(-3, "three always two")
	r.must(RunNow{User: job.System, Job: -1})
	r.must(Claim{Node: testNode, Made: r.now * 1000, Resume: []Resume{{Run: r.state.FlightsOf(-1)[0].ID}}})
	r.want("two", "missed: it is in a cycle")
	r.want("three", "skipped: two was missed")
	r.wantIdle()
}

func TestAStepDoesNotWaitForItself(t *testing.T) {
	r := newChainRig(t, "a", "slow", "y success slow", "x success a y")
	r.fire(r.ids["a"], 1, job.OK)
	slow := r.claimNow("slow")
	r.put(r.job("x success a"))
	r.put(r.job("y success x"))
	r.report(slow, job.Result{Status: job.OK})
	r.sweepAfter(1)
	r.want("x", "skipped: y did not fire")
	r.wantIdle()

	r = newChainRig(t)
	r.holdScript(-1, "a")
	r.holdScript(-2, "y")
	r.holdScript(-3, "x success a y")
	r.fire(-1, 1, job.OK)
	r.holdScript(-2, "y success x")
	r.sweepAfter(1)
	r.want("x", "missed: it is in a cycle")
	r.wantIdle()
}

func TestAnEditCannotMakeALaterStepFireTwice(t *testing.T) {
	r := newChainRig(t, "a", "b", "step success a", "tidy always step")
	r.fire(r.ids["a"], 1, job.OK)
	b := r.claimNow("b")
	r.run("step", job.OK)
	r.run("tidy", job.OK)
	r.put(r.job("step success b"))
	r.report(b, job.Result{Status: job.OK})
	r.wantIdle()
}

func TestAStepThatHasNoRoomStartsItsCleanUpAtMostOnce(t *testing.T) {
	r := newChainRig(t, "a", "b", "both success a b", "mend failure both")
	r.fire(r.ids["a"], maxWaiting+1, job.OK)
	r.report(r.claimNow("b"), job.Result{Status: job.OK})
	r.want("mend", "skipped: both was refused", "skipped: both was refused")
	r.wantFlights("mend", 0)
}

func TestAStepWaitsForAPeriodThatMayStillHaveItsTime(t *testing.T) {
	r := newCheckInRig(t, everyHour)
	other := *r.backup().Job
	other.ID, other.Name, other.PingID, other.Grace = r.job("other").ID, "other", job.NewPingID(), 60
	r.put(&other)
	r.put(r.job("upload failure backup other"))
	r.after(3600 + 61)
	r.after(1)
	r.wantFlights("upload", 1)
	r.after(600)
	r.after(1)
	r.wantFlights("upload", 1)
	r.run("upload", job.OK)
	r.want("upload", "ok")
}

func TestStepsThatAreSkippedAsTheOwnerWantedAreNoProblem(t *testing.T) {
	r := newChainRig(t, "export", "upload success export", "tidy always upload", "mend failure upload")
	r.change("export", func(j *job.Job) { j.SkipOverlap = true })
	r.claim(r.ids["export"])
	r.now++
	r.must(r.claimOp(r.ids["export"], r.now))
	overlapped := r.now
	r.now++
	holiday := r.claimOp(r.ids["export"], 0)
	holiday.Firings[0].Missed, holiday.Firings[0].Excluded = job.Stretch{First: r.now, Last: r.now, Count: 1}, "a holiday"
	r.must(holiday)
	for _, name := range []string{"upload", "tidy", "mend"} {
		r.want(name, "skipped", "skipped")
	}
	for _, run := range r.entries {
		if run.Meant == (run.Planned == overlapped) {
			t.Errorf("Meant is wrong in %+v", run)
		}
	}
}
