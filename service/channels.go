package service

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"carillon/fsm"
	"carillon/job"
	"carillon/notify"
)

// Channel is a place where alerts go, with the state of its outbox.
type Channel struct {
	job.Channel
	Pending int    // Alerts that have yet to leave.
	Problem string // Why the last attempt to send failed, if it did.
}

// Channels lists the caller's channels. A webhook's URL is a secret, so a read-only key sees only its host.
func (s *Service) Channels(ctx context.Context, c Caller) ([]Channel, error) {
	return read(ctx, s, &c, fsm.View, func(st *fsm.State) (channels []Channel, _ error) {
		for _, stored := range st.ChannelsOf(c.User) {
			channel := Channel{Channel: stored}
			if box := st.Mailbox(fsm.Address{User: c.User, Channel: stored.ID}); box != nil {
				channel.Pending, channel.Problem = box.Pending(), box.Problem
			}
			if c.ReadOnly() && stored.Kind != job.Mail {
				target, _ := job.ParseURL(stored.Target)
				channel.Target = target.Host + "/" + job.Hidden
			}
			channels = append(channels, channel)
		}
		return channels, nil
	})
}

// CreateChannel adds a channel for the caller's alerts, and returns its id.
func (s *Service) CreateChannel(ctx context.Context, c Caller, kind job.ChannelKind, target string) (job.ChannelID, error) {
	channel := job.Channel{User: c.User, Kind: kind, Target: strings.TrimSpace(target)}
	if err := job.First(job.CheckText("target", channel.Target, job.MaxURL), notify.CheckChannel(channel)); err != nil {
		return 0, err
	}
	return madeID[job.ChannelID](s.write(ctx, c, fsm.Edit, fsm.PutChannel{Channel: channel}))
}

// DeleteChannel removes one of the caller's channels.
func (s *Service) DeleteChannel(ctx context.Context, c Caller, id job.ChannelID) error {
	return done(s.write(ctx, c, fsm.Edit, fsm.DeleteChannel{User: c.User, Channel: id}))
}

// TestChannel sends a test alert from this node. It goes past the outbox, so that the caller hears
// at once what is wrong.
func (s *Service) TestChannel(ctx context.Context, c Caller, id job.ChannelID) error {
	channels, err := read(ctx, s, &c, fsm.Operate, func(st *fsm.State) ([]job.Channel, error) { return st.ChannelsOf(c.User), nil })
	if err != nil {
		return err
	}
	at := slices.IndexFunc(channels, func(channel job.Channel) bool { return channel.ID == id })
	switch {
	case at < 0:
		return job.Errorf(job.CodeNotFound, "there is no channel %d", id)
	case !s.alerts.allow(c.User):
		return job.Errorf(job.CodeLimit, "too many test alerts; wait 10 seconds")
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	alert := job.Alert{Event: job.EventTest, Time: time.Now().Unix(), Title: "Test alert", Run: job.Run{User: c.User}}
	letter := job.Letter{ID: "test-" + strings.ToLower(rand.Text()), Channel: channels[at], Alerts: []job.Alert{alert}}
	if err := s.parts.Sender.Send(ctx, letter); err != nil {
		return job.Invalid("target", "the test alert was not delivered: %v", err)
	}
	return nil
}
