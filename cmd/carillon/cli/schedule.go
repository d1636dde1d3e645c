package cli

import (
	"time"

	"github.com/spf13/cobra"

	"carillon/job"
	"carillon/job/schedule"
)

const maxTimes = 100_000

func scheduleCommand() *cobra.Command {
	var zone, from string
	var n int
	next := local("next SPEC", "List the next times of a schedule; this needs no node", func(s *session, args []string) error {
		after, err := time.Parse(time.RFC3339, from)
		if from == "" {
			after = time.Now()
		} else if err != nil {
			return fail(exitInvalid, "--from: %q is not an RFC 3339 time such as 2030-01-31T09:00:00Z", from)
		}
		if err := job.First(job.CheckRange("-n", n, 1, maxTimes), job.CheckRange("the length of SPEC", len(args[0]), 1, schedule.MaxCron)); err != nil {
			return err
		}
		compiled, err := schedule.Compile(schedule.Spec{Cron: args[0], Zone: zone})
		if err = job.First(err, schedule.CheckDialect(args[0])); err != nil {
			return fail(exitInvalid, "%v", err)
		}
		if doubt := schedule.Doubt(args[0]); doubt != "" {
			s.note("Note: the schedule %s", doubt)
		}
		times := []time.Time{}
		for at, ok := compiled.Next(after.Unix()); ok && len(times) < n; at, ok = compiled.Next(at) {
			times = append(times, time.Unix(at, 0).UTC())
		}
		return show(s, times, func() {
			s.say("%s (%s)", compiled.Describe(), compiled.Location())
			for _, at := range times {
				s.say("%s", at.In(compiled.Location()).Format(longTime))
			}
		})
	})
	next.Example = `  carillon schedule next '30 2 * * *' --tz Europe/Berlin -n 3`
	next.Flags().StringVar(&zone, "tz", "UTC", "time `ZONE` of the schedule")
	next.Flags().StringVar(&from, "from", "", "list the times after this RFC 3339 `TIME` (default now)")
	next.Flags().IntVarP(&n, "count", "n", 5, "list `N` times")
	return Parent("schedule", "Try out schedules", next)
}
