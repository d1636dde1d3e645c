package fsm

import (
	"testing"

	"carillon/job"
)

func TestAGroupStaysWhileAJobIsInIt(t *testing.T) {
	r := newRig(t)
	r.must(PutGroups{Groups: []job.Group{{ID: 2, Limits: job.StandardLimits()}}})
	j := chronosJob(1) // Its owner is not registered.
	j.Group = 2
	r.put(j)
	if _, err := r.Command(DeleteGroup{Group: 2}); !job.Is(err, job.CodeConflict) {
		t.Errorf("under version 1 the sender said %v", err)
	}
	r.must(Upgrade{To: 2})
	r.refused(DeleteGroup{Group: 2}, job.CodeConflict)
	r.must(ChangeUserJobs{User: 7, Group: new(job.ChronosGroup)})
	r.must(DeleteGroup{Group: 2})
}
