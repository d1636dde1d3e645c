package cli

import (
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"carillon/job"
	"carillon/job/schedule"
)

const maxTimes = 100_000

func scheduleCommand() *cobra.Command {
	var from string
	var except []string
	var n int
	next := local("next [SPEC]", "List the next times of a schedule, which needs no node, or of a job", func(s *session, args []string) error {
		after, err := time.Parse(time.RFC3339, from)
		if from == "" {
			after = time.Now()
		} else if err != nil {
			return fail(exitInvalid, "--from: %q is not an RFC 3339 time such as 2030-01-31T09:00:00Z", from)
		}
		if err := job.CheckRange("-n", n, 1, maxTimes); err != nil {
			return err
		}
		j, err := s.scheduled(args, except)
		if err != nil {
			return err
		}
		calendars, err := s.calendarsNamed(j.Except)
		if err != nil {
			return err
		}
		compiled, err := schedule.Compile(j.Schedule)
		if err != nil {
			return fail(exitInvalid, "%v", err)
		}
		timetable, _ := j.Timetable() // It has just compiled.
		times := []time.Time{}
		for _, at := range timetable.Except(calendars).Upcoming(after.Unix(), n) {
			times = append(times, time.Unix(at, 0).UTC())
		}
		return show(s, times, func() {
			s.say("%s (%s)", compiled.Describe(), compiled.Location())
			for _, at := range times {
				s.say("%s", at.In(compiled.Location()).Format(longTime))
			}
		})
	})
	next.Example = `  carillon schedule next '30 2 * * *' --tz Europe/Berlin -n 3
  carillon schedule next '0 7 * * MON-FRI' --except holidays
  carillon schedule next --job report`
	next.Flags().String("tz", "UTC", "time `ZONE` of the schedule")
	next.Flags().StringVar(&from, "from", "", "list the times after this RFC 3339 `TIME` (default now)")
	next.Flags().IntVarP(&n, "count", "n", 5, "list `N` times")
	next.Flags().StringSliceVar(&except, "except", nil, "leave out what the calendar of this `NAME` excludes; may be repeated")
	next.Flags().String("job", "", "in place of SPEC, take the schedule, calendars and timed pause of this `JOB`")
	return Parent("schedule", "Try out schedules", withLogin(next))
}

// scheduled is the job whose times `schedule next` lists. It logs in only if it needs the node.
func (s *session) scheduled(args, except []string) (*job.Job, error) {
	stored := s.cmd.Flags().Changed("job")
	switch {
	case !stored && len(args) == 0:
		return nil, usage(s.cmd, errors.New("SPEC is missing"))
	case stored && (len(args) > 0 || s.cmd.Flags().Changed("tz")):
		return nil, usage(s.cmd, errors.New("--job takes the place of SPEC and --tz"))
	case stored || len(except) > 0:
		if err := s.logIn(); err != nil {
			return nil, err
		}
	}
	if !stored {
		return &job.Job{Schedule: schedule.Spec{Cron: args[0], Zone: s.flag("tz")}, Except: except}, s.checkSpec(args[0])
	}
	d, err := s.job(s.flag("job"))
	if err != nil {
		return nil, err
	}
	switch {
	case len(d.After) > 0:
		return nil, fail(exitInvalid, "--job: it has no schedule, and fires %s", job.StepWords(d.After, d.Own.AfterWhen))
	case d.Period != 0:
		return nil, fail(exitInvalid, "--job: it has no schedule: each ping is due %s after the last", d.Period.Brief())
	case !d.Enabled:
		s.note("Note: the job is switched off, so it fires at none of these times.")
	}
	j := timingOf(&d)
	j.Except = slices.Concat(d.Own.Except, except)
	return j, nil
}

func (s *session) checkSpec(spec string) error {
	if err := job.CheckRange("the length of SPEC", len(spec), 1, schedule.MaxCron); err != nil {
		return err
	}
	_, err := schedule.Compile(schedule.Spec{Cron: spec, Zone: s.flag("tz")})
	if err = job.First(err, schedule.CheckDialect(spec)); err != nil {
		return fail(exitInvalid, "%v", err)
	}
	if doubt := schedule.Doubt(spec); doubt != "" {
		s.note("Note: the schedule %s", doubt)
	}
	return nil
}
