package fsm

import (
	"testing"

	"carillon/job"
)

func TestALookupFollowsItsJobAndUnpacksItOnlyAfterAChange(t *testing.T) {
	r := newRig(t)
	var l Lookup
	if e := l.Find(r.state, 1); e.Exists() {
		t.Fatal("it found a job that is not there yet")
	}
	j := chronosJob(1)
	j.Enabled = true
	r.put(j)
	r.state.jobs.dropRecent(1)
	if first, again := l.Find(r.state, 1), l.Find(r.state, 1); !first.Exists() || again.Job != first.Job {
		t.Error("it did not keep the job")
	}
	r.now++
	r.must(r.claimOp(1, r.now))
	if e := l.Find(r.state, 1); e.Ledger.Through != r.now {
		t.Errorf("after a claim it has the ledger %+v", e.Ledger)
	}
	if e := l.Find(r.state, 2); e.Exists() {
		t.Error("it took one job for another")
	}
	l.Find(r.state, 1)
	r.must(DeleteJobs{User: j.User, IDs: []job.ID{1}})
	if e := l.Find(r.state, 1); e.Exists() {
		t.Error("it found a job that is deleted")
	}
}
