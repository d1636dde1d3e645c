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
		e := fsm.Entry{Job: j, Ledger: fsm.Ledger{Through: fired, Spent: []fsm.Span{{From: fired, To: fired}}, Wall: timetable.Wall(nine)}}
		due := appendDue(nil, &e, j, timetable, time.Unix(want.next, 0), want.next, allDue)
		if len(due) != 1 || due[0].Planned != want.next || due[0].Missed.Count != want.missed {
			t.Errorf("%d s later: it claims %+v, want %+v", later, due, want)
		}
	}
}

// During a deploy, one node has fired a script by a schedule that another node's file no longer has.
func TestATimeOfDayFromAnotherScheduleHoldsNothingBack(t *testing.T) {
	const fired = 1_800_000_000
	stored := &job.Job{ID: -1, Schedule: schedule.Spec{Cron: "0 */5 7-17 * * *", Zone: "Europe/Berlin"}}
	e := fsm.Entry{Job: stored, Ledger: fsm.Ledger{Through: fired, Wall: fired + 3600}}
	for _, own := range []schedule.Spec{{Cron: "0 */5 * * * *", Zone: "Europe/Berlin"}, {Cron: "0 */5 7-17 * * *", Zone: "Europe/London"}} {
		j := &job.Job{ID: -1, Schedule: own}
		timetable, err := j.Timetable()
		if err != nil {
			t.Fatal(err)
		}
		due := appendDue(nil, &e, j, timetable, time.Unix(fired+300, 0), fired+300, allDue)
		if len(due) != 1 || due[0] != (fsm.Firing{Job: -1, After: fired, Planned: fired + 300}) {
			t.Errorf("with %+v it claims %+v", own, due)
		}
	}
}
