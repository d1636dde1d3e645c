package node

import (
	"testing"
	"time"

	"carillon/fsm"
	"carillon/job"
)

// unknown counts the firings that history has as unknown.
func (r *watchRig) unknown() (firings int64) {
	for _, run := range r.runs {
		if run.Outcome == job.Unknown {
			firings += max(run.Count, 1)
		}
	}
	return firings
}

func (r *watchRig) restartAndWant(unknown int64) {
	r.t.Helper()
	r.hello("a", "a", 2)
	r.pass(20 * time.Second)
	if r.wantAlerts(job.EventMissed); r.unknown() != unknown {
		r.t.Errorf("%d firings are unknown, want %d: %+v", r.unknown(), unknown, r.runs)
	}
}

func TestAnOrdinaryScriptsDowntimeOutlastsARefound(t *testing.T) {
	for _, copied := range []bool{true, false} {
		r := newWatchRig(t)
		r.hold("a", testScript("0 * * * * *", true), fsm.Copy{})
		r.now += 3 * 3600
		if !copied {
			r.Detach("a")
		}
		r.do(fsm.Refound{Copied: copied})
		r.restartAndWant(180)
	}
}

func TestARecoveryTellsOfTheScriptsOfTheNodesThatItLost(t *testing.T) {
	r := newWatchRig(t)
	r.hold("b", testScript("0 * * * * *", true), fsm.Copy{})
	r.Detach("a")
	r.do(fsm.Refound{})
	r.pass(5 * time.Minute)
	r.wantAlerts(job.EventMissed)
	r.wantText("node b has not joined since")
	if !r.listed() {
		t.Error("the script is gone")
	}
}

func TestAKeptResultHidesNoFiringAfterIt(t *testing.T) {
	const hour, day = 3600, watchStart / 86400 * 86400
	r := newWatchRig(t)
	r.hold("a", testScript("0 0 9-17 * * *", true), fsm.Copy{})
	r.now = day + 17*hour
	r.succeed(r.now)
	r.now = day + (24+15)*hour + 30
	r.hello("a", "a", 2)
	kept := job.Run{Job: job.Ref{ID: theScript}, Planned: day + (24+9)*hour, Result: job.Result{Status: job.OK}}
	r.do(fsm.Report{Node: "a", Runs: []job.Run{kept}, Kept: true})
	r.restartAndWant(6)
}

func TestALongRunThatACrashEndsIsOnRecordThoughLaterOnesWereSkipped(t *testing.T) {
	r := newWatchRig(t)
	r.hold("a", testScript("0 * * * * *", true), fsm.Copy{})
	r.now += 120
	skipped := job.Run{Job: job.Ref{ID: theScript}, Planned: r.now, Unfinished: r.now - 60, Result: job.Result{Outcome: job.Skipped}}
	r.do(fsm.Report{Node: "a", Runs: []job.Run{skipped}})
	r.now += 10
	r.restartAndWant(1)
}
