package service

import (
	"testing"

	"carillon/job"
)

func TestAnEditKeepsAKindAndOneWayOfTiming(t *testing.T) {
	periodic := job.Usual()
	periodic.StoredKind, periodic.Period = job.CheckIn, 60
	scheduled := periodic
	scheduled.Schedule.Cron = "@daily"
	if err := keepKind(&periodic, &scheduled, true); err != nil || scheduled.Period != 0 {
		t.Errorf("a new schedule leaves the period %d, and gives %v", scheduled.Period, err)
	}
	back := scheduled
	back.Period = 60
	if err := keepKind(&scheduled, &back, true); err != nil || back.Schedule.Cron != "" {
		t.Errorf("a new period leaves the schedule %q, and gives %v", back.Schedule.Cron, err)
	}
	if keepKind(&periodic, new(job.Usual()), true) == nil || keepKind(new(job.Usual()), &job.Job{StoredKind: job.Script}, false) == nil {
		t.Error("a kind was changed, or a script made")
	}
}
