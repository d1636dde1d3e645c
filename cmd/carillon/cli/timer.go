package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"carillon/job"
	"carillon/service"
	"carillon/web/api"
)

func timerCommand() *cobra.Command {
	return Parent("timer", "Set, move and cancel one-off calls by name",
		timerSetCommand(), timerListCommand(), timerShowCommand(), timerHistoryCommand(),
		remote("cancel NAME", "Cancel a timer, or delete one that has failed", func(s *session, args []string) error {
			answer, err := s.node.CancelTimer(s, args[0])
			if err != nil {
				return err
			}
			return tell(s, answer, "Cancelled the timer %s%s.", args[0], choose(answer.MayHaveFired, ", but a request for it may already have left", ""))
		}),
		timerResendCommand(),
	)
}

func timerListCommand() *cobra.Command {
	var query api.TimerQuery
	var limit uint
	cmd := remote("list", "List timers, in the order in which they were set", func(s *session, _ []string) error {
		timers, page := []api.Timer{}, api.TimerList{}
		for more := true; more; more = page.Next != 0 && len(timers) != int(limit) {
			if query.After = page.Next; limit > 0 {
				query.Limit = int(min(limit-uint(len(timers)), service.MaxTimerPage))
			}
			var err error
			if page, err = s.node.Timers(s, query); err != nil {
				return err
			}
			timers = append(timers, page.Timers...)
		}
		ifNone := choose(query.Failed, "No timer has failed.", "There are no timers. Set one with `carillon timer set NAME URL --in 10m`.")
		err := list(s, timers, ifNone, row{"NAME", "AT", "STATE", "URL", "LAST FAILURE"}, func(t api.Timer) row {
			return row{t.Name, when(t.At), t.State, job.HideQuery(t.URL), timerFailure(t.Failure)}
		})
		if page.Next != 0 {
			s.note("There are more: %s in all, of which %d failed. --limit 0 lists all.", count(page.Total, "timer"), page.Failed)
		}
		if page.ClusterPaused {
			s.note("The cluster is paused, and no timer fires until `carillon cluster resume`.")
		}
		return err
	})
	cmd.Flags().BoolVar(&query.Failed, "failed", false, "only those that have failed for good")
	cmd.Flags().UintVar(&limit, "limit", service.MaxTimerPage, "list at most `N`; 0 is all")
	return cmd
}

func timerFailure(f *api.TimerFailure) string {
	switch {
	case f == nil:
		return ""
	case f.Outcome != job.Ran.String():
		return f.Outcome + ": " + f.StatusText
	case f.HTTPStatus != 0:
		return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", f.HTTPStatus, f.StatusText))
	}
	return f.Status.String() + ": " + f.StatusText
}

func timerShowCommand() *cobra.Command {
	var secrets bool
	cmd := remote("show NAME", "Show a timer's state and settings", func(s *session, args []string) error {
		found, err := s.node.Timer(s, args[0])
		if err != nil {
			return err
		}
		t, d := &found.Timer, &found.JobDetails
		if !secrets {
			*d = d.WithoutSecrets()
			t.URL, t.Body = d.URL, d.ExtendedData.Body
		}
		folders, err := s.folderTitles()
		if err != nil {
			return err
		}
		return show(s, found, func() {
			lines := detailLines{{"Name:", t.Name}, {"State:", t.State}, {"At:", when(t.At)}}
			lines.add(t.Planned != t.At, "Planned", "%s", when(t.Planned))
			lines.add(t.Attempt > 0, "Attempt", "%d", t.Attempt+1)
			lines.add(t.NextTry != 0, "Next try", "%s", when(t.NextTry))
			lines.add(t.AwaitedUntil != 0, "Result due", "%s", when(t.AwaitedUntil))
			lines.add(t.Failure != nil, "Last failure", "%s", timerFailure(t.Failure))
			lines.addSettings(d, "", folders[d.FolderID], nil, func(s *job.Setting) bool { return suitsTimer(s) && s.Key != "enabled" })
			s.table(lines...)
			s.block("Body", t.Body)
		})
	})
	cmd.Flags().BoolVar(&secrets, "secrets", false, "show secrets in place of "+job.Hidden)
	return cmd
}

func timerResendCommand() *cobra.Command {
	var all bool
	cmd := remote("resend [NAME]", "Send a timer that has failed for good again now", func(s *session, args []string) (err error) {
		var answer api.TimersResent
		switch {
		case all == (len(args) > 0):
			return usage(s.cmd, errors.New("give either a NAME or --all"))
		case all:
			answer, err = s.node.ResendFailedTimers(s)
		default:
			answer, err = s.node.ResendTimer(s, args[0])
		}
		if err != nil {
			return err
		}
		return tell(s, answer, "Sending %s again.", count(answer.Resent, "timer"))
	})
	cmd.Flags().BoolVar(&all, "all", false, "send all that have failed")
	return cmd
}
