package scheduler

import (
	"testing"
	"time"

	"carillon/fsm"
	"carillon/job"
	"carillon/job/schedule"
)

func TestANodeWithOtherZoneDataNeitherRepeatsNorDropsATimeOfDay(t *testing.T) {
	j := &job.Job{ID: 1, Schedule: schedule.Spec{Cron: "0,30 9 * * *", Zone: "Asia/Tokyo"}}
	timetable, err := j.Timetable()
	if err != nil {
		t.Fatal(err)
	}
	const hour, half, day = 3600, 1800, 86400
	nine := time.Date(2027, 1, 5, 0, 0, 0, 0, time.UTC).Unix() // By this node's data.
	// Another node has fired 09:00, so much later than this one would have.
	for later, want := range map[int64]struct{ next, missed int64 }{
		0:     {next: nine + half},
		-hour: {next: nine + half},
		hour:  {next: nine + day, missed: 1},
	} {
		fired := nine + later
		e := fsm.Entry{Ledger: fsm.Ledger{Through: fired, Spent: []fsm.Span{{From: fired, To: fired}}, Wall: timetable.Wall(nine)}}
		due := appendDue(nil, &e, j, timetable, time.Unix(want.next, 0), want.next, allDue)
		if len(due) != 1 || due[0].Planned != want.next || due[0].Missed.Count != want.missed {
			t.Errorf("%d s later: it claims %+v, want %+v", later, due, want)
		}
	}
}
