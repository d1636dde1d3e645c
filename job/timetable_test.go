package job

import (
	"slices"
	"testing"

	"carillon/job/schedule"
)

func scheduled(cron string) *Job {
	return &Job{ID: 1, Schedule: schedule.Spec{Cron: cron, Zone: "UTC"}}
}

func timetableOf(t *testing.T, j *Job) Timetable {
	t.Helper()
	timetable, err := j.Timetable()
	if err != nil {
		t.Fatal(err)
	}
	return timetable
}

func TestSpreadMovesEveryFiringAlike(t *testing.T) {
	offsets := map[int64]bool{}
	for id := range ID(1000) {
		j := scheduled("@hourly")
		j.ID, j.Spread = id, 60
		timetable := timetableOf(t, j)
		times := timetable.Upcoming(3599, 3)
		offset := times[0] - 3600
		offsets[offset] = true
		if offset < 0 || offset >= 60 || !slices.Equal(times, []int64{3600 + offset, 7200 + offset, 10800 + offset}) {
			t.Fatalf("job %d fires at %v", id, times)
		}
		if got := timetable.Between(times[0]-1, times[2]); got != (Stretch{times[0], times[2], 3}) {
			t.Fatalf("job %d: got %+v for %v", id, got, times)
		}
		if got := timetable.Between(times[0], times[1]-1); got != (Stretch{}) {
			t.Fatalf("job %d: got %+v between two firings", id, got)
		}
	}
	if len(offsets) != 60 {
		t.Errorf("only %d of 60 seconds are used", len(offsets))
	}
}

func TestUpcomingStopsAtTheEnd(t *testing.T) {
	j := &Job{Schedule: schedule.Spec{At: 100, Zone: "UTC"}}
	if got := timetableOf(t, j).Upcoming(0, 5); !slices.Equal(got, []int64{100}) {
		t.Errorf("got %v", got)
	}
}

func TestLapse(t *testing.T) {
	for _, c := range []struct {
		cron string
		want *Stretch // As a Run shows it.
	}{
		{"* * * * * *", &Stretch{First: 61, Last: 180, Count: 120}},
		{"2 * * * *", &Stretch{Last: 120}},
		{"1 * * * *", nil},
		{"nonsense", nil},
	} {
		lapse := Lapse{Job: scheduled(c.cron), After: 60, Through: 180, Entry: Run{ID: 7}}
		run, ok := lapse.Resolve()
		if ok != (c.want != nil) ||
			ok && (*c.want != Stretch{run.First, run.Planned, run.Count} || run.ID != 7 || run.Jitter() != 0) {
			t.Errorf("%s: got %+v, %v", c.cron, run, ok)
		}
	}
}
