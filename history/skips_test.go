package history

import (
	"testing"

	"carillon/job"
)

func TestAGrowingStretchIsTalliedOnceUnlessItWasMeant(t *testing.T) {
	s := open(t, Config{})
	const first = noon - 2*quarterSeconds
	write(s, 1, success(1, first-1))
	for i, last := range []int64{first, first + 60, first + quarterSeconds} {
		skipped := job.Run{ID: 2, Job: ref, User: 1, Meant: true, Result: job.Result{Outcome: job.Skipped}}
		skipped.Cover(job.Stretch{First: first, Last: last, Count: int64(i + 1)})
		unmeant := skipped
		unmeant.ID, unmeant.Job.ID, unmeant.Meant = 3, ref.ID+1, false
		write(s, uint64(i+2), skipped, unmeant)
	}
	var notRun []int64
	for _, p := range must(s.Overview(ctx, 1, false)) {
		if p.NotRun != 0 {
			notRun = append(notRun, p.Start, p.NotRun)
		}
	}
	equal(t, "periods", notRun, []int64{first + quarterSeconds, 3})
	equal(t, "entries", len(must(s.Runs(ctx, Query{User: 1, Job: ref, Limit: 10}))), 2)
	equal(t, "problems", ids(s, Query{Problems: true, Limit: 10}), []job.RunID{3})
}
