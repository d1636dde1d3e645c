package service

import (
	"carillon/fsm"
	"carillon/job"
)

// pastTimes gives the planned times at which a job fires, by its settings as they are now. Those of a step are
// the ones that its first jobs share. A timed pause does not count, since what it left out may well be wanted.
type pastTimes struct {
	first []job.Timetable
	own   job.Timetable // A step may have calendars too.
}

func timetableOf(j Job) (job.Timetable, error) {
	unpaused := *j.Job
	unpaused.Pause = job.Window{}
	timetable, err := unpaused.Timetable()
	return timetable.Except(j.Calendars), err
}

func (r *replay) timetable() (due pastTimes, err error) {
	for _, j := range r.first {
		timetable, err := timetableOf(j)
		if err != nil {
			return due, err
		}
		due.first = append(due.first, timetable)
	}
	due.own, err = timetableOf(r.subject)
	return due, err
}

// lacks says why the job does not fire at the given time, or is empty if it does.
func (p pastTimes) lacks(planned int64) string {
	if len(p.first) == 0 {
		return "its chain has no schedule"
	}
	for _, t := range p.first {
		if next, ok := t.Next(planned - 1); !ok || next != planned {
			return "it is not on the schedule"
		}
		if why := t.Excludes(planned).Why; why != "" {
			return why
		}
	}
	return p.own.Excludes(planned).Why
}

// between lists the times in a span, with both its ends. It counts them first, so that a vast span is refused quickly.
func (p pastTimes) between(from, to int64) (times []int64, _ error) {
	var rarest job.Timetable
	var span job.Stretch
	for i, t := range p.first {
		if included, _ := t.Sort(from-1, to); i == 0 || included.Count < span.Count {
			rarest, span = t, included
		}
	}
	if err := checkCount(span.Count); err != nil || span.Count == 0 {
		return nil, err
	}
	for at, ok := span.First, true; ok && at <= to; at, ok = rarest.NextIncluded(at) {
		if p.lacks(at) == "" {
			times = append(times, at)
		}
	}
	return times, nil
}

func checkCount(times int64) error {
	if times > fsm.MaxRange {
		return job.Invalid("to", "the range has %d planned times; the limit is %d", times, fsm.MaxRange)
	}
	return nil
}
