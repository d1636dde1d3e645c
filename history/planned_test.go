package history

import (
	"slices"
	"testing"

	"carillon/job"
)

func TestAReplayIsFiledUnderWhenItWasAskedFor(t *testing.T) {
	s := open(t, Config{RetainDays: 1})
	const longAgo = noon - 400*daySeconds
	replay := success(3, longAgo)
	replay.Trigger, replay.Asked, replay.Started = job.Replay, noon, noon*1000+900
	write(s, 1, success(1, noon-daySeconds), success(2, noon-60), replay)
	check(s.sweep(ctx))

	equal(t, "the days", s.files.days(false, s.today()), []day{dayOf(noon), dayOf(noon) - 1})
	equal(t, "the newest", must(s.Runs(ctx, Query{User: 1, Limit: 1})), []job.Run{replay})
	equal(t, "the next page", ids(s, Query{Limit: 9, Before: Cursor{replay.Filed(), replay.ID}}), []job.RunID{2, 1})
	equal(t, "the problems", ids(s, Query{Limit: 9, Problems: true}), nil)
	equal(t, "the tally", must(s.Overview(ctx, 1, false))[quartersPerDay-1], Period{Start: noon, OK: 1})
	day := must(s.Series(ctx, 1, ref, 0.5)).Day
	equal(t, "the series", day[len(day)-1], Point{Start: noon, Millis: 16, Up: 1, Runs: 1})
}

func TestEachForFindsReplaysAndStretchesOfLaterDays(t *testing.T) {
	s := open(t, Config{})
	const at = noon - daySeconds
	replay, stretch, others := success(4, at), success(5, noon), success(6, at)
	replay.Trigger, replay.Asked = job.Replay, noon
	stretch.Outcome, stretch.Status, stretch.First, stretch.Count = job.Missed, job.StatusUnknown, at-5, 9
	others.User = 1 + filesPerFolder
	write(s, 1, success(1, at-1), success(2, at), success(3, at+1), replay, stretch, others)
	var found []job.RunID
	check(s.EachFor(ctx, 1, ref, at, at, func(run *job.Run) { found = append(found, run.ID) }))
	equal(t, "the entries", slices.Sorted(slices.Values(found)), []job.RunID{2, 4, 5})
}
