package cli

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"carillon/job"
	"carillon/job/ics"
	"carillon/job/schedule"
)

// dateFlags are the flags that give a calendar's days and spans.
type dateFlags struct {
	days, spans []string
	file, zone  string
	years       int
}

func (f *dateFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.days, "day", nil, "a `DATE` such as 2030-12-25, or FIRST..LAST with both included; may be repeated")
	flags.StringArrayVar(&f.spans, "span", nil, "a span `FROM..TO` of two times such as '2030-01-31 22:00', which leaves out its end; may be repeated")
	flags.Func("ics", "an iCalendar `FILE` whose events to take, or - for standard input", func(path string) error {
		if f.file != "" {
			return errors.New("give one file, and the next to `carillon calendar add`")
		}
		f.file = path
		return nil
	})
	flags.StringVar(&f.zone, "tz", "", "the time `ZONE` of times that name none (default for --span: UTC)")
	flags.IntVar(&f.years, "years", 5, "take the repeats of a file's events for `N` years from now")
}

// read gives the dates as a calendar of the given name, and the zone in which to show them.
func (f *dateFlags) read(s *session, name string) (c job.Calendar, zone *time.Location, err error) {
	if len(f.days)+len(f.spans) == 0 && f.file == "" {
		return c, nil, usage(s.cmd, errors.New("give --day, --span or --ics"))
	}
	if zone, err = schedule.LoadZone(cmp.Or(f.zone, "UTC")); err != nil {
		return c, nil, fail(exitInvalid, "--tz: %v", err)
	}
	if c.Days, err = job.ParseDays(strings.Join(f.days, " ")); err != nil {
		return c, nil, fail(exitInvalid, "--day: %s", job.AsError(err).Message)
	}
	for _, text := range f.spans {
		span, err := job.ParseWindow(text, zone)
		if err != nil {
			return c, nil, fail(exitInvalid, "--span: %s", job.AsError(err).Message)
		}
		c.Spans = append(c.Spans, span)
	}
	if f.file != "" {
		found, err := f.readFile(s, zone)
		if err != nil {
			return c, nil, err
		}
		c.Days, c.Spans = append(c.Days, found.Days...), append(c.Spans, found.Spans...)
	}
	if len(c.Days)+len(c.Spans) == 0 { // An empty variable or a stale feed must not wipe a calendar.
		return c, nil, fail(exitInvalid, "that gives no day and no span")
	}
	c.Name = name
	err = c.Settle()
	return c, zone, err
}

func (f *dateFlags) readFile(s *session, zone *time.Location) (ics.Contents, error) {
	data, err := s.readInput(f.file, ics.MaxSize)
	if err = job.First(err, job.CheckRange("--years", f.years, 1, 100)); err != nil {
		return ics.Contents{}, err
	}
	// The last month is kept, for the sake of runs that are late or replayed.
	opts := ics.Options{From: time.Now().AddDate(0, -1, 0), To: time.Now().AddDate(f.years, 0, 0)}
	if f.zone != "" {
		opts.Zone = zone
	}
	found, err := ics.Read(data, opts)
	if err != nil {
		return found, fail(exitInvalid, "%s: %v%s", f.file, err, choose(errors.Is(err, ics.ErrNoZone), "; give one with --tz", ""))
	}
	for _, title := range found.Empty {
		s.note("Note: the event %s takes no time, so it excludes nothing.", title)
	}
	if found.Cut {
		s.note("Note: repeats were taken up to %s. Read the file again before then, or raise --years.", opts.To.Format(time.DateOnly))
	}
	return found, nil
}
