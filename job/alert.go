package job

import (
	"cmp"
	"strings"
)

// Event is why a job's owner is told something. The first four are chronos's NotificationType.
type Event uint8

// The events.
const (
	EventFailure Event = iota
	EventRecovery
	EventDisabled
	EventCertExpiry
	EventMissed // A missed, unknown or refused firing.
	EventTest   // A user asked for a test alert.
	// These are about a node, not a job, and go to the administrators.
	EventMemberDown
	EventMemberBack
	EventHistoryDropped
	// EventSlow says that a run has taken longer than its job allows for. It is no failure, and no all-clear follows it.
	EventSlow
)

var eventNames = []string{
	"failure", "recovery", "disabled", "cert-expiry", "missed", "test", "member-down", "member-back", "history-dropped", "slow",
}

func (e Event) String() string {
	if e == EventFilesDiffer {
		return "files-differ"
	}
	return nameOf(eventNames, e)
}

// OfNode reports whether the event is about a node.
func (e Event) OfNode() bool { return e >= EventMemberDown && e <= EventHistoryDropped }

// AllClear reports whether the event says that a trouble is over.
func (e Event) AllClear() bool { return e == EventRecovery || e == EventMemberBack }

// Alert is one thing to tell a user, with the run that caused it. In an alert about a node, Title is the
// node's name, and Run holds only the user, the node and a text.
type Alert struct {
	// ID grows with time, and stays the same when the alert is sent again.
	ID     int64  `cbor:"1,keyasint,omitzero"`
	Event  Event  `cbor:"2,keyasint,omitzero"`
	Time   int64  `cbor:"3,keyasint,omitzero"` // Unix seconds.
	Title  string `cbor:"4,keyasint,omitzero"` // The job's.
	Streak int32  `cbor:"5,keyasint,omitzero"` // Failures in a row.
	Run    Run    `cbor:"6,keyasint,omitzero"`
	// FollowUp is set in the outbox on all but the first word of a trouble, which is served before them.
	FollowUp bool `cbor:"7,keyasint,omitzero" since:"2"`
}

// ChannelID names a channel.
type ChannelID int64

// SiteChannel stands for the mail address that a cron-job.org master holds for the user.
const SiteChannel ChannelID = 0

// ChannelKind is the way a channel delivers.
type ChannelKind string

// The kinds of channel.
const (
	Mail    ChannelKind = "mail"
	Webhook ChannelKind = "webhook"
	Slack   ChannelKind = "slack"
)

// Channel is a place where a user's alerts go.
type Channel struct {
	ID       ChannelID   `cbor:"1,keyasint,omitzero"`
	User     UserID      `cbor:"2,keyasint,omitzero"`
	Kind     ChannelKind `cbor:"3,keyasint,omitzero"`
	Target   string      `cbor:"4,keyasint,omitzero"` // A mail address or a URL.
	Revision Revision    `cbor:"5,keyasint,omitzero" since:"2"`
}

// Heading says whose the channel is.
func (c *Channel) Heading() Heading[ChannelID] {
	return Heading[ChannelID]{Noun: "channel", Most: 20, Owner: c.User, Key: c.ID, Revision: &c.Revision}
}

// SecretsUsed lists the secrets that the channel's URL names.
func (c *Channel) SecretsUsed() []string {
	if c.Kind == Mail {
		return nil
	}
	return SecretsIn(c.Target)
}

// Request is the job that a webhook's or Slack's alerts are sent as, without its headers and body.
func (c *Channel) Request() *Job {
	j := New()
	j.User, j.URL, j.Method = c.User, strings.TrimSpace(c.Target), Post
	return &j
}

// Compare orders channels by age.
func (c *Channel) Compare(other *Channel) int { return cmp.Compare(c.ID, other.ID) }

// Letter is the alerts that go to one channel in one message.
type Letter struct {
	// ID names the message. A letter that is sent again has the same id and the same alerts.
	ID      string
	Channel Channel
	Alerts  []Alert
	// More counts further alerts, by Event, that were too many to list.
	More map[Event]int
}
