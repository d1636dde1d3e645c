package service

import (
	"context"
	"math"
	"slices"
	"time"

	"carillon/fsm"
	"carillon/history"
)

// overviewRows is the length of each list in an Overview.
const overviewRows = 10

// Overview is the state of a user's jobs and timers at a glance.
type Overview struct {
	Jobs, Enabled, Failing int
	// Paused is set while the whole cluster is, so that nothing in Next will fire.
	Paused bool
	// Failures are the enabled jobs that failed last. Next are those that fire first.
	Failures []Job
	Next     []Firing
	Timers   TimerSummary
	// UsesTimers is set once the user has set a timer, also when all are over.
	UsesTimers bool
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
	s.parts.Machine.Read(func(st *fsm.State) {
		o.Paused, o.Timers, o.UsesTimers = st.Paused(), timerSummary(st, c.User), st.HadTimer(c.User, math.MaxUint64)
	})
	now := time.Now().Unix()
	var failures []Firing // Their times are negated, so that the latest is first.
	for j := range s.walkWithScripts(c, 0) {
		if o.Jobs++; !j.Enabled {
			continue
		}
		if !j.Paused() {
			o.Enabled++
		}
		if j.Failing() {
			o.Failing++
			failures = keepFirst(failures, j, -j.Health.LastStarted)
		}
		if timetable, err := j.Timetable(); err == nil && j.Stopped == "" {
			if planned, ok := timetable.Except(j.Calendars).NextIncluded(now); ok {
				o.Next = keepFirst(o.Next, j, planned)
			}
		}
	}
	for _, f := range failures {
		o.Failures = append(o.Failures, f.Job)
	}
	o.Periods, err = s.parts.History.Overview(ctx, c.User, false)
	return o, err
}

// keepFirst adds a job to a list of at most overviewRows, which is in the order of their times.
func keepFirst(list []Firing, j Job, when int64) []Firing {
	at := len(list)
	for at > 0 && when < list[at-1].Planned {
		at--
	}
	if at == overviewRows {
		return list
	}
	list = slices.Insert(list, at, Firing{j.Kept(), when})
	return list[:min(len(list), overviewRows)]
}
