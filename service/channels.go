package service

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"carillon/cluster"
	"carillon/fsm"
	"carillon/job"
	"carillon/notify"
)

// testAlertPatience bounds the sending of a test alert.
const testAlertPatience = 20 * time.Second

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
			if c.ReadOnly() && stored.Kind != job.Mail && !job.IsSecretReference(stored.Target) {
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
	access, err := read(ctx, s, &c, fsm.Manage, func(st *fsm.State) (*job.Access, error) { return st.AccessOf(channel.Request()), nil })
	if err := job.First(err, channel.CheckSecrets(access)); err != nil {
		return 0, err
	}
	return madeID[job.ChannelID](s.commit(ctx, c, fsm.PutChannel{Channel: channel}))
}

// DeleteChannel removes one of the caller's channels.
func (s *Service) DeleteChannel(ctx context.Context, c Caller, id job.ChannelID) error {
	return done(s.write(ctx, c, fsm.Manage, fsm.DeleteChannel{User: c.User, Channel: id}))
}

// TestChannel has the leader send a test alert, since it sends the real ones. That goes past the outbox,
// so that the caller hears at once what is wrong. A test of mail passes only if any member could send it.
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
	ctx, cancel := context.WithTimeout(ctx, testAlertPatience+5*time.Second)
	defer cancel()
	status := s.parts.Cluster.Status(ctx)
	sender := s.parts.Cluster.ID()
	for _, m := range status.Members {
		if m.ID == status.Leader && m.Version >= 2 { // An older one does not know the call.
			sender = m.ID
		}
	}
	if _, err := sendTestAlert.Call(ctx, s.parts.Cluster, sender, channels[at]); err != nil {
		return err
	}
	// If this fails, or the cluster is too old for it, the next letter ends the channel's problem.
	_, _ = s.propose(ctx, fsm.Posted{To: fsm.Address{User: c.User, Channel: id}, Test: true})
	if channels[at].Kind == job.Mail {
		return s.checkMailServers(ctx, c, status.Members, sender)
	}
	return nil
}

const (
	sendTestAlert cluster.Method[job.Channel, struct{}] = "test-alert"
	askMailServer cluster.Method[struct{}, bool]        = "mail-server"
)

func (s *Service) localTestAlert(ctx context.Context, channel job.Channel) (struct{}, error) {
	ctx, cancel := context.WithTimeout(ctx, testAlertPatience)
	defer cancel()
	alert := job.Alert{Event: job.EventTest, Time: time.Now().Unix(), Title: "Test alert", Run: job.Run{User: channel.User}}
	letter := job.Letter{ID: "test-" + strings.ToLower(rand.Text()), Channel: channel, Alerts: []job.Alert{alert}}
	if err := s.parts.Sender.Send(ctx, letter); err != nil {
		return struct{}{}, job.Invalid("target", "the test alert was not delivered by the leader: %v", err)
	}
	return struct{}{}, nil
}

func (s *Service) localMailServer(context.Context, struct{}) (bool, error) {
	return s.parts.Sender.HasMailServer(), nil
}

// checkMailServers asks the other members, since each may become the leader.
func (s *Service) checkMailServers(ctx context.Context, c Caller, members []cluster.MemberStatus, sender job.NodeID) error {
	var doubts []string
	for _, m := range members {
		if m.ID == sender {
			continue
		}
		name := "a node"
		if c.Admin() {
			name = "node " + m.Name
		}
		if !m.Reachable {
			doubts = append(doubts, name+" is down, and cannot be asked for its mail server")
		} else if has, err := askMailServer.Call(ctx, s.parts.Cluster, m.ID, struct{}{}); err != nil {
			doubts = append(doubts, name+" does not say whether it has a mail server")
		} else if !has {
			doubts = append(doubts, name+" has no mail server (--smtp-addr)")
		}
	}
	if len(doubts) > 0 {
		return job.Invalid("target", "the test alert was sent, but mail may stop when the leader changes: %s", strings.Join(doubts, "; "))
	}
	return nil
}
