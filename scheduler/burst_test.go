package scheduler

import (
	"testing"
	"time"

	"carillon/fsm"
	"carillon/job"
)

// secondFive is when atSecond5 first fires.
var secondFive = epoch.Add(5 * time.Second)

func TestABurstIsClaimedAndReportedAsIfEveryNodeHadOne(t *testing.T) {
	const jobs, nodes = 2000, 3
	const span = jobs * nodes * leadPerFiring
	w := newLimitedWorld(t, 0, 0)
	w.putDestined(jobs, atSecond5)
	var claimed time.Time
	w.rewrite = func(op fsm.Claim) fsm.Claim { claimed = time.UnixMilli(op.Made); return op }
	w.run(secondFive.Add(2*span - time.Millisecond).Sub(w.now))
	if lead := secondFive.Sub(claimed); lead != minLead+span {
		t.Errorf("it was claimed %v ahead", lead)
	}
	if len(w.sent) != jobs || len(w.history) > 0 {
		t.Errorf("%d were sent, and %d are reported already", len(w.sent), len(w.history))
	}
	w.run(50 * time.Millisecond)
	w.wantAllRanInOrder(jobs)
}

func TestAQuickDestinationIsSoonKeptBusy(t *testing.T) {
	const jobs, concurrency = 12_000, 32
	w := newLimitedWorld(t, concurrency, 0)
	w.runTime = 4 * time.Millisecond
	w.putDestined(jobs, atSecond5)
	w.until(4)
	owner, _ := w.owner(firstDestined)
	prepared, prepare := 0, owner.core.Prepare
	for _, t := range owner.core.stagedJobs {
		if t.call != nil {
			prepared++
		}
	}
	owner.core.Prepare = func(tasks []job.Task) []job.Call { prepared += len(tasks); return prepare(tasks) }
	ideal := jobs / concurrency * w.runTime
	w.until(10)
	w.wantAllRanInOrder(jobs)
	if took := w.sent[jobs-1].at.Sub(secondFive); took > ideal*11/10 {
		t.Errorf("they took %v, where the limit allows %v", took, ideal)
	}
	if prepared != jobs+warmRuns {
		t.Errorf("the runner heard of %d runs", prepared)
	}
}
