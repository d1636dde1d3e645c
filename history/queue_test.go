package history

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"carillon/job"
	"carillon/job/schedule"
)

func TestHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, Config{})
		backlogAfter := func(d time.Duration) int {
			<-time.After(d) // On the bubble's clock.
			synctest.Wait()
			return s.Status().Backlog
		}
		s.Hold(s.config.Now().Add(rowsWait + 300*time.Millisecond))
		s.Append(job.Record{Seq: 1, Runs: []job.Run{success(1, noon)}})
		equal(t, "while held", backlogAfter(rowsWait+299*time.Millisecond), 1)
		equal(t, "afterwards", backlogAfter(time.Millisecond), 0)

		s.Hold(s.config.Now().Add(time.Hour))
		s.Append(job.Record{Seq: 2, Runs: []job.Run{success(2, noon)}})
		equal(t, "in a long hold", backlogAfter(rowsWait+maxHold-time.Millisecond), 1)
		equal(t, "at its limit", backlogAfter(time.Millisecond), 0)

		began := time.Now()
		write(s, 3, success(3, noon))
		equal(t, "a flush's wait", time.Since(began), 0)
		equal(t, "runs", ids(s, Query{Limit: 9}), []job.RunID{3, 2, 1})

		burst := job.Record{Seq: 4}
		for id := range enoughRows {
			burst.Runs = append(burst.Runs, success(4+id, noon))
		}
		s.Append(burst)
		equal(t, "a burst's rows", backlogAfter(rowsWait), enoughRows)
	})
}

func TestEveryReadSeesRowsThatStillWait(t *testing.T) {
	date := time.Unix(noon, 0).UTC()
	for name, count := range map[string]func(*Store) int{
		"runs":       func(s *Store) int { return len(must(s.Runs(ctx, Query{User: 1, Limit: 9}))) },
		"everyone's": func(s *Store) int { return len(must(s.Runs(ctx, Query{Everyone: true, Limit: 9}))) },
		"anyone's":   func(s *Store) int { return len(must(s.Runs(ctx, Query{User: Anyone, Job: ref, Limit: 9}))) },
		"recent":     func(s *Store) int { return len(must(s.Recent(ctx, 1, []job.Ref{ref}, 9))) },
		"alerts":     func(s *Store) int { return len(must(s.Alerts(ctx, 1, 0, 9, nil))) },
		"overview":   func(s *Store) int { return int(must(s.Overview(ctx, 0, true))[95].OK) },
		"series":     func(s *Store) int { return len(must(s.Series(ctx, 1, ref, 0.5)).Year) },
		"one run": func(s *Store) int {
			run, _, err := s.Run(ctx, 1, date.Day(), int(date.Month())-1, 1)
			return int(must(run, err).ID)
		},
		"each": func(s *Store) (n int) {
			check(s.EachFor(ctx, 1, ref, noon, noon, func(*job.Run) { n++ }))
			return n
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := open(t, Config{})
			s.Append(job.Record{Seq: 1, Runs: []job.Run{success(1, noon)}, Alerts: []job.Alert{{ID: 1, Time: noon, Run: success(1, noon)}}})
			equal(t, name, count(s), 1)
			equal(t, "rows whose batch waits", s.Status().Backlog, 2)
			check(s.Flush(ctx))
			equal(t, name+", after the batch", count(s), 1)
		})
	}
}

func TestRowsThatAReaderCouldNotWriteAreMissing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, Config{})
		s.Append(job.Record{Seq: 1, Runs: []job.Run{success(1, noon)}})
		s.reserve.Store(1 << 62)
		equal(t, "runs on a full disk", len(ids(s, Query{Limit: 9})), 0)
		s.reserve.Store(1)
		check(s.Flush(ctx))
		equal(t, "missing", s.Missing(1), []Span{{1, 1}})
	})
}

func TestOverflow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, Config{})
		// Up to half full, the writer waits for the bubble's clock, which stands still.
		s.Hold(s.config.Now().Add(time.Second))
		half := slices.Repeat([]job.Run{success(1, noon)}, maxQueuedRows/2+1)
		s.Append(job.Record{Seq: 1, Runs: half[1:]})
		s.Append(job.Record{Seq: 2, Runs: half})
		check(s.Flush(ctx))
		equal(t, "missing", s.Missing(2), []Span{{2, 2}})
		equal(t, "dropped", s.Status().Dropped, uint64(len(half)))
		equal(t, "reported", strings.Contains(s.Status().Problem, errOverflow.Error()), true)

		write(s, 2, success(2, noon))
		equal(t, "problem", s.Status().Problem, "")
		equal(t, "runs", ids(s, Query{Limit: 9}), []job.RunID{2, 1})
	})
}

func TestLapsesBecomeEntries(t *testing.T) {
	s := open(t, Config{})
	hourly := &job.Job{Schedule: schedule.Spec{Cron: "0 * * * *", Zone: "UTC"}}
	lapse := func(id job.RunID, after, through int64) job.Lapse {
		entry := job.Run{ID: id, Job: ref, User: 1, Result: job.Result{Outcome: job.Missed}}
		return job.Lapse{Job: hourly, After: after, Through: through, Entry: entry}
	}
	stretch, empty := lapse(1, noon-3*3600, noon+60), lapse(2, noon, noon+60)
	s.Append(job.Record{Seq: 1, Lapses: []job.Lapse{stretch}})
	s.Append(job.Record{Seq: 2, Lapses: []job.Lapse{empty}})
	check(s.Flush(ctx))

	want := stretch.Entry
	want.First, want.Planned, want.Started, want.Count = noon-2*3600, noon, noon*1000, 3
	equal(t, "runs", must(s.Runs(ctx, Query{User: 1, Limit: 9})), []job.Run{want})
	equal(t, "tally", must(s.Overview(ctx, 1, false))[95], Period{Start: noon, NotRun: 3})
	equal(t, "missing", len(s.Missing(2)), 0)
}
