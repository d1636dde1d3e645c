package history

import (
	"fmt"
	"testing"

	"carillon/codec"
	"carillon/job"
)

// timerRun is a success of a timer that has an id of its own, as each setting of a name has.
func timerRun(id int, name string, planned int64) job.Run {
	run := success(id, planned)
	run.Job, run.Timer = job.Ref{ID: job.ID(1<<48 + id), Born: uint64(id)}, name
	return run
}

// collidingNames have one hash for user 1.
func collidingNames() (a, b string) {
	seen := map[uint64]string{}
	for i := 0; ; i++ {
		name := fmt.Sprint("order-", i)
		if other, found := seen[nameHash(1, name)]; found {
			return other, name
		}
		seen[nameHash(1, name)] = name
	}
}

func TestATimersRunsAreFoundByName(t *testing.T) {
	const shelf = 1 << shelfBits
	name, twin := collidingNames()
	runs := []job.Run{
		timerRun(1, name, noon-daySeconds), timerRun(2, name, noon), timerRun(3, twin, noon), success(4, noon),
		timerRun(shelf, name, noon), timerRun(shelf+1, name, noon), timerRun(3*shelf, "other", noon), timerRun(1<<40, name, noon),
	}
	runs[1].Status, runs[5].User = job.FailedHTTP, 1+filesPerFolder
	s, copied := open(t, Config{}), open(t, Config{})
	s.UseVersion(codec.Version)
	write(s, 1, runs...)
	copyAll(copied, s, 1)

	for _, s := range []*Store{s, copied} {
		equal(t, "by name", must(s.Runs(ctx, Query{User: 1, Timer: name, Limit: 9})), []job.Run{runs[7], runs[4], runs[1], runs[0]})
		equal(t, "a page", ids(s, Query{Timer: name, Limit: 2, Before: Cursor{noon, shelf}}), []job.RunID{2, 1})
		equal(t, "its problems", ids(s, Query{Timer: name, Limit: 9, Problems: true}), []job.RunID{2})
		equal(t, "a span", ids(s, Query{Timer: name, Limit: 9, Within: job.Interval{Until: noon - 1}}), []job.RunID{1})
		equal(t, "no such name", ids(s, Query{Timer: "none", Limit: 9}), nil)
		equal(t, "the user's", ids(s, Query{Limit: 9}), []job.RunID{1 << 40, 3 * shelf, shelf, 4, 3, 2, 1})
		equal(t, "without timers", ids(s, Query{Limit: 9, NoTimers: true}), []job.RunID{4})
		equal(t, "everyone's problems", must(s.Runs(ctx, Query{Everyone: true, Problems: true, Limit: 9})), runs[1:2])
		period := must(s.Overview(ctx, 1, false))[quartersPerDay-1]
		equal(t, "tallies", []int64{period.OK, period.Failed}, []int64{5, 1})
	}
}

func TestTheHashOfANameStays(t *testing.T) {
	equal(t, "hash", nameHash(7, "order-17"), 322702156)
}

func TestAUsersTimersShareOneDailySeries(t *testing.T) {
	s, yesterday := open(t, Config{}), int64(noon-daySeconds)
	runs := []job.Run{success(1, yesterday)}
	for id := 2; id < 100; id++ {
		run := timerRun(id<<12, fmt.Sprint("order-", id), yesterday)
		run.User += job.UserID(id % 2 * filesPerFolder)
		runs = append(runs, run)
	}
	write(s, 1, runs...)
	f := runsFolder(dayOf(yesterday)).of(1)
	check(s.rollUpFile(ctx, f))

	equal(t, "the series are in step", must(s.seriesAgree(ctx, f)), true)
	check(s.files.read(ctx, f.seriesFile(), func(c *conn) error {
		equal(t, "rows", must(c.number("SELECT count(*) FROM days")), 3)
		return nil
	}))
	equal(t, "the job's runs", must(s.Series(ctx, 1, ref, 0.5)).Year[0].Runs, 1)
}

// BenchmarkTimers fills one user's day with timers' runs, and then looks for one by name.
func BenchmarkTimers(b *testing.B) {
	const batches, each = 125, 16_000
	s := open(b, Config{})
	s.UseVersion(codec.Version)
	var cpu float64
	for batch := range batches {
		runs := make([]job.Run, each)
		for i := range runs {
			runs[i] = timerRun(batch*each+i+1, fmt.Sprint("order-", batch*each+i), noon)
		}
		before := cpuMicros()
		write(s, uint64(batch+1), runs...)
		cpu += cpuMicros() - before
	}
	for i := 0; b.Loop(); i++ {
		if found := ids(s, Query{Timer: fmt.Sprint("order-", i*7919%(batches*each)), Limit: 50}); len(found) != 1 {
			b.Fatal(found)
		}
	}
	b.ReportMetric(cpu/(batches*each), "write-cpu-µs/row")
}
