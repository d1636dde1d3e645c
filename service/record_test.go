package service

import (
	"testing"

	"carillon/job"
)

func TestTheLastWordOnAPlannedTime(t *testing.T) {
	stretch := func(id job.RunID, first, last int64, result job.Outcome) job.Run {
		return job.Run{ID: id, First: first, Planned: last, Count: last - first + 1, Result: job.Result{Outcome: result}}
	}
	excluded, dropped := stretch(1, 10, 40, job.Skipped), stretch(6, 1, 50, job.Cancelled)
	excluded.Meant, dropped.Trigger, dropped.Asked = true, job.Replay, 99
	var known record
	for _, run := range []job.Run{
		excluded, stretch(2, 20, 30, job.Missed), dropped,
		{ID: 4, Planned: 21, Trigger: job.Replay, Asked: 99, Result: job.Result{Status: job.OK}},
		{ID: 5, Planned: 5, Attempt: 1, Result: job.Result{Status: job.OK}},
		{ID: 3, Planned: 5, Result: job.Result{Status: job.FailedHTTP}},
		{ID: 7, Planned: 5, Trigger: job.Replay, Asked: 99, Result: job.Result{Outcome: job.Cancelled}},
		{ID: 8, Planned: 5, Extra: true, Meant: true, Result: job.Result{Outcome: job.Logged}},
	} {
		known.add(&run)
	}
	for planned, want := range map[int64]job.RunID{4: 0, 5: 5, 10: 1, 20: 2, 21: 4, 30: 2, 31: 1} {
		if got, _ := known.lastWord(planned); got.id != want || want != 0 && got.isProblem() != (want == 2) {
			t.Errorf("for %d it is %+v, want entry %d", planned, got, want)
		}
	}
}
