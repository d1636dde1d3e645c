package service

import (
	"context"
	"time"

	"carillon/fsm"
	"carillon/job"
)

// Calendar is a calendar with the jobs and timers that name it.
type Calendar struct {
	job.Calendar
	Uses job.Uses
}

// Calendars lists the caller's calendars by name.
func (s *Service) Calendars(ctx context.Context, c Caller) ([]Calendar, error) {
	return read(ctx, s, &c, fsm.View, func(st *fsm.State) (all []Calendar, _ error) {
		for _, found := range st.CalendarsOf(c.User) {
			all = append(all, Calendar{found, st.UsesOfCalendar(c.User, found.Name)})
		}
		return all, nil
	})
}

// Calendar finds one of the caller's calendars.
func (s *Service) Calendar(ctx context.Context, c Caller, name string) (Calendar, error) {
	return read(ctx, s, &c, fsm.View, func(st *fsm.State) (Calendar, error) {
		if found := st.Calendar(c.User, name); found != nil {
			return Calendar{*found, st.UsesOfCalendar(c.User, name)}, nil
		}
		return Calendar{}, job.NoCalendar(job.Clip(name, job.MaxName))
	})
}

// CalendarEdit changes a copy of a calendar, which is empty if there is none yet. It must replace the lists, not
// change them in place. It is called again if somebody else saves the calendar meanwhile.
type CalendarEdit func(c *job.Calendar, exists bool) error

// SetCalendar makes or changes one of the caller's calendars, and reports whether it is new.
func (s *Service) SetCalendar(ctx context.Context, c Caller, name string, edit CalendarEdit) (created bool, err error) {
	err = revise(ctx, s, c, fsm.Edit, func(st *fsm.State) (*job.Calendar, error) { return st.Calendar(c.User, name), nil },
		func(stored *job.Calendar) (fsm.Op, error) {
			var edited job.Calendar
			if created = stored == nil; !created {
				edited = *stored
			}
			revision := edited.Revision
			if err := edit(&edited, !created); err != nil {
				return nil, err
			}
			edited.User, edited.Name, edited.Revision = c.User, name, revision
			err := edited.Settle()
			return fsm.PutCalendar{Calendar: edited}, err
		})
	return created, err
}

// DeleteCalendar removes one of the caller's calendars, unless a job names it.
func (s *Service) DeleteCalendar(ctx context.Context, c Caller, name string) error {
	return done(s.write(ctx, c, fsm.Edit, fsm.DeleteCalendar{User: c.User, Name: job.Clip(name, job.MaxName)}))
}

// Draft is a job that is not stored, with those of the caller's calendars that it names, for its next times.
func (s *Service) Draft(c Caller, j job.Job) Job {
	j.User = c.User
	return Job{Job: &j, Calendars: s.calendarsFor(&j)}
}

func (s *Service) calendarsFor(j *job.Job) []*job.Calendar {
	return fsm.Get(s.parts.Machine, func(st *fsm.State) []*job.Calendar { return st.CalendarsFor(j) })
}

// allExcluded reports whether j has planned times to come, and will skip them all.
func allExcluded(j *job.Job, calendars []*job.Calendar) bool {
	now := time.Now().Unix()
	if len(j.Except) == 0 && j.PausedUntil(now) == 0 {
		return false
	}
	timetable, err := j.Timetable()
	if err != nil {
		return false
	}
	_, planned := timetable.Next(now)
	_, included := timetable.Except(calendars).NextIncluded(now)
	return planned && !included
}
