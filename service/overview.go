package service

import (
	"cmp"
	"context"
	"slices"
	"time"

	"carillon/fsm"
	"carillon/history"
)

// overviewRows is the length of each list in an Overview.
const overviewRows = 10

// Overview is the state of a user's jobs at a glance.
type Overview struct {
	Jobs, Enabled, Failing int
	// Paused is set while the whole cluster is, so that nothing in Next will fire.
	Paused bool
	// Failures are the enabled jobs that failed last. Next are those that fire first.
	Failures []Job
	Next     []Firing
	// Periods are the last 24 hours, by the quarter hour.
	Periods []history.Period
}

// Firing is a job's next planned time, in Unix seconds.
type Firing struct {
	Job     Job
	Planned int64
}

// Overview sums up the caller's jobs.
func (s *Service) Overview(ctx context.Context, c Caller) (o Overview, err error) {
	if err := s.begin(ctx, &c, fsm.View); err != nil {
		return o, err
	}
	o.Paused = fsm.Get(s.parts.Machine, (*fsm.State).Paused)
	now := time.Now().Unix()
	for j := range s.walkWithScripts(c, 0) {
		if o.Jobs++; !j.Enabled {
			continue
		}
		if !j.Paused() {
			o.Enabled++
		}
		if j.Failing() {
			o.Failing++
			o.Failures = keepFirst(o.Failures, j, func(a, b Job) int { return cmp.Compare(b.Health.LastStarted, a.Health.LastStarted) })
		}
		if timetable, err := j.Timetable(); err == nil && j.Stopped == "" {
			if planned, ok := timetable.Except(j.Calendars).NextIncluded(now); ok {
				o.Next = keepFirst(o.Next, Firing{j, planned}, func(a, b Firing) int { return cmp.Compare(a.Planned, b.Planned) })
			}
		}
	}
	o.Periods, err = s.parts.History.Overview(ctx, c.User, false)
	return o, err
}

// keepFirst adds item to a sorted list of at most overviewRows.
func keepFirst[T any](list []T, item T, compare func(a, b T) int) []T {
	at := len(list)
	for at > 0 && compare(item, list[at-1]) < 0 {
		at--
	}
	if at == overviewRows {
		return list
	}
	list = slices.Insert(list, at, item)
	return list[:min(len(list), overviewRows)]
}
