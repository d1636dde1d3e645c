package api

import "carillon/job"

// Channel is a place where a user's alerts go.
type Channel struct {
	ChannelID job.ChannelID   `json:"channelId" readOnly:"true"`
	Kind      job.ChannelKind `json:"kind" enum:"mail,webhook,slack,pagerduty"`
	Target    string          `json:"target" doc:"A mail address, a URL, or PagerDuty's routing key"`
	Name      string          `json:"name,omitzero" doc:"What jobs and folders call it"`
	Events    Names           `json:"events,omitempty" doc:"The events that it takes; empty for all"`
	OnlyNamed bool            `json:"onlyNamed,omitzero" doc:"It is only for the jobs and folders that name it"`
	Template  string          `json:"template,omitzero" doc:"For a webhook: discord, teams, ntfy, or the text of a template for the body"`
	Endpoint  string          `json:"endpoint,omitzero" doc:"For PagerDuty: the URL of the Events API, if not the usual one"`
	Jobs      int             `json:"jobs,omitzero" readOnly:"true" doc:"Jobs that name it"`
	Timers    int             `json:"timers,omitzero" readOnly:"true" doc:"Timers that name it"`
	Folders   int             `json:"folders,omitzero" readOnly:"true" doc:"Folders that name it"`
	Pending   int             `json:"pending" readOnly:"true" doc:"Alerts that have yet to leave"`
	Problem   string          `json:"problem" readOnly:"true" doc:"Why the last attempt to send failed"`
}

// ChannelOf shows a channel's settings.
func ChannelOf(c job.Channel) Channel {
	return Channel{
		ChannelID: c.ID, Kind: c.Kind, Target: c.Target, Name: c.Name, Events: c.Events.Names(),
		OnlyNamed: c.OnlyNamed, Template: c.Template, Endpoint: c.Endpoint,
	}
}

// Stored is the channel's settings, of which only the events have been checked.
func (c Channel) Stored() (job.Channel, error) {
	events, err := job.ParseEvents(c.Events)
	return job.Channel{
		Kind: c.Kind, Target: c.Target, Name: c.Name, Events: events, OnlyNamed: c.OnlyNamed, Template: c.Template, Endpoint: c.Endpoint,
	}, err
}

// ChannelRequest is the body that creates a channel.
type ChannelRequest struct {
	Channel Channel `json:"channel" required:"true"`
}

// ChannelChange is the body that changes some members of a channel.
type ChannelChange struct {
	Channel Patch[Channel] `json:"channel" required:"true"`
}

// ChannelCreated names a new channel.
type ChannelCreated struct {
	ChannelID job.ChannelID `json:"channelId"`
	Warned
}

// ChannelList is a user's channels.
type ChannelList struct {
	Channels []Channel `json:"channels"`
}
