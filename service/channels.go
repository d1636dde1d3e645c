package service

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"carillon/fsm"
	"carillon/job"
	"carillon/notify"
)

// Channel is a place where alerts go, with the state of its outbox.
type Channel struct {
	job.Channel
	Uses    job.Uses // What names it.
	Pending int      // Alerts that have yet to leave.
	Problem string   // Why the last attempt to send failed, if it did.
}

// Channels lists the caller's channels. Only one who may manage them sees where they lead.
func (s *Service) Channels(ctx context.Context, c Caller) ([]Channel, error) {
	return read(ctx, s, &c, fsm.View, func(st *fsm.State) (channels []Channel, _ error) {
		for _, stored := range st.ChannelsOf(c.User) {
			channel := Channel{Channel: stored, Uses: st.UsesOfChannel(&stored)}
			if box := st.Mailbox(fsm.Address{User: c.User, Channel: stored.ID}); box != nil {
				channel.Pending, channel.Problem = box.Pending(), box.Problem
			}
			if !c.May(fsm.Manage) {
				channel.Channel, channel.Problem = withoutTarget(stored), hideTarget(channel.Problem, &stored)
			}
			channels = append(channels, channel)
		}
		return channels, nil
	})
}

// ChannelToEdit finds one of the caller's channels, with its tokens, if they may change it.
func (s *Service) ChannelToEdit(ctx context.Context, c Caller, id job.ChannelID) (job.Channel, error) {
	channel, err := read(ctx, s, &c, fsm.Manage, channelByID(c.User, id))
	return *cmp.Or(channel, &job.Channel{}), err
}

// withoutTarget is a channel as anybody but an owner sees it. Even a mail address can be a token, as a pager's is.
func withoutTarget(c job.Channel) job.Channel {
	if c.Kind == job.Mail {
		c.Target = job.Hidden
	}
	return WithoutTokens(c)
}

// hideTarget is for the text of a failure, in which a mail server often repeats the address.
func hideTarget(text string, c *job.Channel) string {
	return strings.ReplaceAll(text, c.Target, job.Hidden)
}

// WithoutTokens leaves of a URL only its host, and hides a routing key and a template of the user's own.
func WithoutTokens(c job.Channel) job.Channel {
	hostOf := func(url string) string {
		target, _ := job.ParseURL(url)
		return target.Host + "/" + job.Hidden
	}
	switch {
	case c.Kind == job.Mail || job.IsSecretReference(c.Target):
	case c.Kind == job.PagerDuty:
		c.Target = job.Hidden
	default:
		c.Target = hostOf(c.Target)
	}
	if c.Endpoint != "" {
		c.Endpoint = hostOf(c.Endpoint)
	}
	if c.Template != "" && !notify.IsReady(c.Template) {
		c.Template = job.Hidden
	}
	return c
}

// CreateChannel adds a channel for the caller's alerts, and returns its id.
func (s *Service) CreateChannel(ctx context.Context, c Caller, channel job.Channel) (job.ChannelID, error) {
	if err := s.begin(ctx, &c, fsm.Manage); err != nil {
		return 0, err
	}
	channel.ID, channel.Revision = 0, 0
	if err := s.settleChannel(c, &channel); err != nil {
		return 0, err
	}
	id, err := madeID[job.ChannelID](s.commit(ctx, c, fsm.PutChannel{Channel: channel}))
	if err == nil {
		s.warnOfSilence(c)
		s.warnOfPager(c, job.Channel{}, channel)
	}
	return id, err
}

// EditChannel changes one of the caller's channels, which keeps its id and the alerts that wait for it. edit is
// called again if somebody else saves the channel meanwhile.
func (s *Service) EditChannel(ctx context.Context, c Caller, id job.ChannelID, edit func(*job.Channel) error) error {
	var old, edited job.Channel
	err := revise(ctx, s, c, fsm.Manage, channelByID(c.User, id), func(stored *job.Channel) (fsm.Op, error) {
		old, edited = *stored, *stored
		if err := edit(&edited); err != nil {
			return nil, err
		}
		edited.ID, edited.Revision = old.ID, old.Revision
		err := s.settleChannel(c, &edited)
		return fsm.PutChannel{Channel: edited}, err
	})
	if err == nil {
		s.warnOfSilence(c)
		s.warnOfPager(c, old, edited)
	}
	return err
}

func channelByID(user job.UserID, id job.ChannelID) func(*fsm.State) (*job.Channel, error) {
	return func(st *fsm.State) (*job.Channel, error) {
		if channel := st.Channel(user, id); channel != nil {
			return channel, nil
		}
		return nil, job.NoChannel(id)
	}
}

// warnOfPager says what a change means for PagerDuty's incidents. old is zero for a new channel.
func (s *Service) warnOfPager(c Caller, old, channel job.Channel) {
	if channel.Kind != job.PagerDuty {
		return
	}
	if channel.Events != old.Events && channel.Takes(job.EventFailure) && !channel.Events.Takes(job.EventRecovery) {
		c.warn("events", "lacks recovery, but PagerDuty gets the resolve of each incident all the same")
	}
	if channel.Target != old.Target || channel.Endpoint != old.Endpoint {
		s.warnOfNewRoutingKey(c, old.ID)
	}
}

func (s *Service) warnOfNewRoutingKey(c Caller, id job.ChannelID) {
	warnOfIncidents(c, id, s.incidents(c, id), "a resolve counts only under the key that opened its incident")
}

func (s *Service) incidents(c Caller, id job.ChannelID) int {
	return fsm.Get(s.parts.Machine, func(st *fsm.State) int { return st.Incidents(fsm.Address{User: c.User, Channel: id}) })
}

func warnOfIncidents(c Caller, id job.ChannelID, open int, why string) {
	if open > 0 {
		c.warn("", "channel %d had incidents open (%d), and %s: resolve those in PagerDuty", id, open, why)
	}
}

// settleChannel tidies a channel of the caller's, and says why it could not be stored.
func (s *Service) settleChannel(c Caller, channel *job.Channel) error {
	channel.User = c.User
	channel.Tidy()
	if err := job.First(job.CheckText("target", channel.Target, job.MaxURL), notify.CheckChannel(*channel), channel.Validate()); err != nil {
		return err
	}
	return channel.CheckSecrets(fsm.Get(s.parts.Machine, func(st *fsm.State) *job.Access { return st.AccessOf(channel.Request()) }))
}

// DeleteChannel removes one of the caller's channels, unless a job, a timer or a folder names it.
func (s *Service) DeleteChannel(ctx context.Context, c Caller, id job.ChannelID) error {
	channel, err := read(ctx, s, &c, fsm.Manage, channelByID(c.User, id))
	if err != nil {
		return err
	}
	open := s.incidents(c, id)
	if _, err = s.commit(ctx, c, fsm.DeleteChannel{User: c.User, Channel: id}); job.Is(err, job.CodeConflict) {
		if jobs := s.nameJobs(c, func(j *job.Job) bool { return slices.Contains(j.Channels, channel.Name) }); jobs != "" {
			return job.Errorf(job.CodeConflict, "%v: see %s", err, jobs)
		}
	}
	if err != nil {
		return err
	}
	warnOfIncidents(c, id, open, "can no longer end them")
	s.warnOfSilence(c)
	return nil
}
