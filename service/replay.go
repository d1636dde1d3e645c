package service

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"carillon/fsm"
	"carillon/job"
)

// ReplayOrder says for which past planned times a job is to run again. Times are Unix seconds.
type ReplayOrder struct {
	// Either Planned is set, or From and To, which are both included.
	Planned, From, To *int64
	// Failed keeps only the times whose last word in history is a problem.
	Failed bool
	// Parallel is how many times may be under way at once. Nil is one.
	Parallel *int32
	DryRun   bool
}

func (o ReplayOrder) check(now int64) error {
	switch {
	case o.Planned != nil && (o.From != nil || o.To != nil):
		return job.Invalid("planned", "cannot go with from and to")
	case o.Planned != nil && o.Failed:
		return job.Invalid("failed", "goes with from and to, not with planned")
	case o.Planned != nil && o.Parallel != nil:
		return job.Invalid("parallel", "goes with from and to, not with planned")
	case o.Planned != nil:
		return checkPast("planned", *o.Planned, now)
	case o.From == nil:
		return job.Invalid("from", "is missing; a replay needs planned, or from and to")
	case o.To == nil:
		return job.Invalid("to", "is missing; a replay needs planned, or from and to")
	case *o.From > *o.To:
		return job.Invalid("from", "is later than to")
	}
	return job.First(checkPast("from", *o.From, now), checkPast("to", *o.To, now), job.CheckRange("parallel", o.atOnce(), 1, fsm.MaxParallel))
}

func checkPast(field string, at, now int64) error {
	switch {
	case at <= 0:
		return job.Invalid(field, "must be a time in Unix seconds, above 0")
	case at > now*100:
		return job.Invalid(field, "is far in the future; it must be in Unix seconds, not milliseconds")
	case at > now:
		return job.Invalid(field, "%s is in the future; only a time that has passed can be replayed", utcText(at))
	}
	return nil
}

// atOnce is fsm.Replay.Parallel.
func (o ReplayOrder) atOnce() int32 {
	switch {
	case o.Planned != nil:
		return 0
	case o.Parallel == nil:
		return 1
	}
	return *o.Parallel
}

// Replayed is what a replay comes to.
type Replayed struct {
	// ID is that of the run, or of the range. It is 0 in a dry run, and if no time has failed.
	ID    job.RunID
	Times []int64
}

// Replay runs a job for past planned times, each with the steps after it. It does so even if the job is switched off.
func (s *Service) Replay(ctx context.Context, c Caller, id job.ID, order ReplayOrder) (Replayed, error) {
	c, action := c.forJob(id), fsm.Operate
	if order.DryRun {
		action = fsm.View
	}
	op := fsm.Replay{User: c.User, Job: id, Parallel: order.atOnce()}
	r, err := read(ctx, s, &c, action, func(st *fsm.State) (*replay, error) {
		e, err := ownEntry(st, c, id)
		if err != nil {
			return nil, err
		}
		return newReplay(st, e), nil
	})
	if err != nil {
		return Replayed{}, err
	}
	if err := job.First(order.check(time.Now().Unix()), s.checkReplay(op), s.catchUpHistory(ctx)); err != nil {
		return Replayed{}, err
	}
	r.Service, r.caller = s, c
	times, err := r.times(ctx, order)
	if err != nil || len(times) == 0 {
		return Replayed{}, err
	}
	if op.Times, err = r.withGivens(ctx, times); err != nil {
		return Replayed{}, err
	}
	if order.DryRun {
		return Replayed{Times: times}, s.checkReplay(op)
	}
	run, err := madeID[job.RunID](s.commit(ctx, c, op))
	return Replayed{run, times}, err
}

func (s *Service) checkReplay(op fsm.Replay) error {
	if err := s.parts.Machine.Permits(op); err != nil {
		return err
	}
	if err := fsm.Get(s.parts.Machine, func(st *fsm.State) *job.Error { return st.CheckReplay(op) }); err != nil {
		return err
	}
	return nil
}

// Progress is how far a job's latest range has come.
type Progress = fsm.Range

// ReplayProgress finds the job's latest range, which may be over. Its ID is 0 if there is none.
func (s *Service) ReplayProgress(ctx context.Context, c Caller, id job.ID) (Progress, error) {
	c = c.forJob(id)
	return read(ctx, s, &c, fsm.View, func(st *fsm.State) (Progress, error) {
		if _, err := ownEntry(st, c, id); err != nil {
			return Progress{}, err
		}
		return st.RangeOf(id), nil
	})
}

// replay is one that is being worked out, with what it needs of the state.
type replay struct {
	*Service
	caller  Caller
	subject Job
	first   []Job // Their schedules give its times.
	// sides are the jobs that are not run again, though the subject or a step after it waits for them.
	sides    []side
	underWay map[int64]bool // The planned times of the subject's flights.
}

type side struct {
	step   *job.Job
	name   string
	before Job // Its Job is nil if it is gone.
}

func newReplay(st *fsm.State, e fsm.Entry) *replay {
	r := &replay{subject: view(st, e), underWay: map[int64]bool{}}
	for _, j := range storedIn(st).firstJobs(e.Job) {
		r.first = append(r.first, view(st, st.Job(j.ID)))
	}
	for _, f := range st.FlightsOf(e.Job.ID) {
		r.underWay[f.Planned] = true
	}
	steps := reach(e.Job, stepsIn(st))
	again := idsOf(steps)
	for _, step := range steps {
		for _, name := range step.After {
			if before := st.JobBefore(step, name); !before.Exists() || !slices.Contains(again, before.Job.ID) {
				r.sides = append(r.sides, side{step, name, Job{Job: before.Job, Ref: before.Ref}})
			}
		}
	}
	return r
}

func (r *replay) times(ctx context.Context, order ReplayOrder) ([]int64, error) {
	due, err := r.timetable()
	switch {
	case err != nil:
		return nil, err
	case order.Planned != nil:
		if why := due.lacks(*order.Planned); why != "" {
			r.caller.warn("planned", "%s is not a time at which the job fires (%s); it runs for that time all the same", utcText(*order.Planned), why)
		}
		return []int64{*order.Planned}, nil
	case order.Failed:
		return r.failedTimes(ctx, due, *order.From, *order.To)
	}
	times, err := due.between(*order.From, *order.To)
	if err == nil && len(times) == 0 {
		err = job.Invalid("from", "the job has no planned time from %s to %s", utcText(*order.From), utcText(*order.To))
	}
	return times, err
}

// failedTimes leaves out a time that is under way, whose last word is yet to come.
func (r *replay) failedTimes(ctx context.Context, due pastTimes, from, to int64) (times []int64, _ error) {
	known, err := r.recordOf(ctx, r.caller, r.subject, from, to)
	if err != nil {
		return nil, err
	}
	for planned := range known.singles {
		times = append(times, planned)
	}
	for i := range known.stretches {
		run := &known.stretches[i]
		if run.Meant {
			continue
		}
		within, err := due.between(max(from, run.First), min(to, run.Planned))
		if err != nil {
			return nil, err
		}
		if due.lacks(run.First) != "" || due.lacks(run.Planned) != "" || from <= run.First && run.Planned <= to && int64(len(within)) != run.Count {
			r.caller.warn("failed", "%d firings from %s to %s did not run, and the schedule or its calendars have changed since; the present ones count",
				run.Count, utcText(run.First), utcText(run.Planned))
		}
		times = append(times, within...)
	}
	times = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(times))), func(planned int64) bool {
		last, _ := known.lastWord(planned)
		return !last.isProblem() || r.underWay[planned]
	})
	for _, gap := range r.gapsSince(r.caller, r.subject.Job, from) {
		r.caller.warn("failed", "history does not cover the span, so failures may be left out. %s", strings.TrimSuffix(gap, "."))
	}
	return times, checkCount(int64(len(times)))
}

// withGivens tells each step how the jobs had ended that it waits for and that are not run again.
func (r *replay) withGivens(ctx context.Context, times []int64) ([]fsm.ReplayTime, error) {
	// Every node holds them in memory until their time has begun.
	const mostGiven = 5 * fsm.MaxRange
	if n := len(times) * len(r.sides); n > mostGiven {
		return nil, job.Invalid("to", "the steps also wait for %d other jobs, so at most %d times can be replayed at once", len(r.sides), mostGiven/len(r.sides))
	}
	list := make([]fsm.ReplayTime, len(times))
	for i, planned := range times {
		list[i].Planned = planned
	}
	for _, side := range r.sides {
		known := new(record)
		if j := side.before; j.Job != nil && (r.caller.sees(j.Job) || r.caller.Admin()) {
			var err error
			if known, err = r.recordOf(ctx, r.caller, j, times[0], times[len(times)-1]); err != nil {
				return nil, err
			}
		}
		lacking := 0
		for i, planned := range times {
			last, found := known.lastWord(planned)
			if !found {
				last.verdict = job.Absent
			}
			if last.verdict != job.Succeeded {
				lacking++
			}
			if side.step.ID != r.subject.ID {
				list[i].Given = append(list[i].Given, fsm.Given{Step: side.step.ID, Name: side.name, Verdict: last.verdict})
			}
		}
		r.warnOfSide(side, lacking, len(times))
	}
	return list, nil
}

func (r *replay) warnOfSide(side side, lacking, all int) {
	if lacking == 0 || side.step.AfterWhen != job.AfterSuccess {
		return
	}
	then := "is skipped then"
	if side.step.ID == r.subject.ID {
		then = "runs all the same"
	}
	which := "this time"
	if all > 1 {
		which = fmt.Sprintf("%d of the %d times", lacking, all)
	}
	r.caller.warn("", "%s has no success on record for %s; %s waits for it, and %s", side.name, which, chainName(side.step), then)
}
