package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"carillon/job"
	"carillon/web/api"
)

func alertCommand() *cobra.Command {
	add := remote("add KIND TARGET", "Send alerts to a mail address, or to a webhook or slack URL", func(s *session, args []string) error {
		id, err := s.node.CreateChannel(s, job.ChannelKind(args[0]), args[1])
		if err != nil {
			return err
		}
		return tell(s, api.ChannelCreated{ChannelID: id}, "Added channel %d. Try it with `carillon alert test %[1]d`.", id)
	})
	add.ValidArgs = []string{string(job.Mail), string(job.Webhook), string(job.Slack)}
	add.Example = `  carillon alert add mail ops@example.com
  carillon alert add webhook https://example.com/alerts
  carillon alert add slack https://hooks.slack.com/services/...`
	return Parent("alert", "Say where alerts go, and see those that were raised", add,
		remote("list", "List the channels that alerts go to", listChannels),
		remote("rm CHANNEL", "Stop sending alerts to a channel, given by id or target", func(s *session, args []string) error {
			channels, err := s.channels(args)
			if err != nil {
				return err
			}
			return s.done(s.node.DeleteChannel(s, channels[0].ChannelID), "Deleted channel %d.", channels[0].ChannelID)
		}),
		remote("test [CHANNEL]", "Send a test alert to one channel, or to all", testChannels),
		alertHistoryCommand(),
	)
}

const noChannels = "Alerts go nowhere yet. Add a channel with `carillon alert add`."

// channels is the channel that args names, or without one all of them.
func (s *session) channels(args []string) ([]api.Channel, error) {
	channels, err := s.node.Channels(s)
	if err != nil || len(args) == 0 {
		return channels, err
	}
	channel, err := pick("alert", args[0], channels, func(c api.Channel) (job.ChannelID, string) { return c.ChannelID, c.Target })
	return []api.Channel{channel}, err
}

func listChannels(s *session, _ []string) error {
	channels, err := s.node.Channels(s)
	if err != nil {
		return err
	}
	return list(s, channels, noChannels, row{"ID", "KIND", "TARGET", "PENDING", "PROBLEM"}, func(c api.Channel) row {
		return row{c.ChannelID, c.Kind, c.Target, c.Pending, c.Problem}
	})
}

func testChannels(s *session, args []string) error {
	channels, err := s.channels(args)
	if err != nil {
		return err
	}
	if len(channels) == 0 {
		return fail(exitNotFound, noChannels)
	}
	type trial struct {
		ChannelID job.ChannelID `json:"channelId"`
		Problem   string        `json:"problem"`
	}
	trials := make([]trial, len(channels))
	var failed error
	for i, c := range channels {
		trials[i].ChannelID = c.ChannelID
		if err := s.node.TestChannel(s, c.ChannelID); err != nil {
			if refusalOf(err).Code != api.Invalid {
				return err
			}
			trials[i].Problem, failed = refusalOf(err).Message, fail(exitRunFailed, "not every test alert was delivered")
		}
	}
	return job.First(list(s, trials, "", row{"ID", "RESULT"}, func(t trial) row { return row{t.ChannelID, cmp.Or(t.Problem, "delivered")} }), failed)
}

func alertHistoryCommand() *cobra.Command {
	var limit int
	cmd := remote("history", "List the alerts of the last 24 hours, newest first", func(s *session, _ []string) error {
		alerts, err := s.node.Alerts(s, limit)
		if err != nil {
			return err
		}
		return list(s, alerts, "There were no alerts.", row{"TIME", "EVENT", "JOB", "TITLE", "RESULT"}, func(a api.Alert) row {
			if a.Run.JobID == 0 { // It is about a node.
				return row{when(a.Date), a.Event, "", job.Clip(a.Title, 40), a.Run.StatusText}
			}
			return row{when(a.Date), a.Event, a.Run.JobID, job.Clip(a.Title, 40), entryWords(&a.Run)}
		})
	})
	cmd.Flags().IntVarP(&limit, "limit", "n", 20, "show the newest `N` alerts")
	return cmd
}
