package service

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"carillon/cluster"
	"carillon/fsm"
	"carillon/job"
)

// testAlertPatience bounds the sending of a test alert.
const testAlertPatience = 20 * time.Second

// TestChannel has the leader send a test alert, since it sends the real ones. That goes past the outbox,
// so that the caller hears at once what is wrong. A test of mail passes only if any member could send it.
func (s *Service) TestChannel(ctx context.Context, c Caller, id job.ChannelID) error {
	channel, err := read(ctx, s, &c, fsm.Operate, channelByID(c.User, id))
	if err != nil {
		return err
	}
	if !s.alerts.allow(c.User) {
		return job.Errorf(job.CodeLimit, "too many test alerts; wait 10 seconds")
	}
	if err := s.attest(ctx, c, job.Change{Owner: c.User, Verb: job.VerbTest, Subject: job.OfChannel, Name: channel.Describe().Name}); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, testAlertPatience+5*time.Second)
	defer cancel()
	status := s.parts.Cluster.Status(ctx)
	sender, to := s.parts.Cluster.ID(), fsm.Address{User: c.User, Channel: id}
	for _, m := range status.Members {
		if m.ID == status.Leader && m.Version >= 2 { // An older one does not know the call.
			sender = m.ID
		}
	}
	if _, err := sendTestAlert.Call(ctx, s.parts.Cluster, sender, *channel); err != nil {
		if channel.Kind == job.PagerDuty { // The trigger may have arrived, so the outbox sees to the resolve.
			_, _ = s.propose(context.WithoutCancel(ctx), fsm.Posted{To: to, Test: true, Problem: "the test failed"})
		}
		failure := *job.AsError(err)
		if !c.May(fsm.Manage) {
			failure.Message = hideTarget(failure.Message, channel)
		}
		return &failure
	}
	// If this fails, or the cluster is too old for it, the next letter ends the channel's problem.
	_, _ = s.propose(ctx, fsm.Posted{To: to, Test: true})
	if channel.Kind == job.Mail {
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
	if key := job.TestKey(channel.ID); channel.Kind == job.PagerDuty {
		letter.Alerts, letter.Pages = nil, []job.Page{{Key: key, Trigger: &alert}, {Key: key}}
	}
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
