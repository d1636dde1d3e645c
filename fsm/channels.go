package fsm

import (
	"slices"

	"carillon/job"
)

// ChannelsOf lists a user's channels, oldest first.
func (s *State) ChannelsOf(user job.UserID) []job.Channel { return copies(s.t.Channels[user]) }

// PutChannel adds a channel. The reply has its id.
type PutChannel struct {
	Channel job.Channel `cbor:"1,keyasint,omitzero"`
}

func (PutChannel) kind() Kind { return kindPutChannel }

func (op PutChannel) apply(st *step) Reply {
	channel, channels := &op.Channel, st.t.Channels
	if err := channels.admit(channel); err != nil {
		return Reply{Err: err}
	}
	if err := st.checkSecrets(channel.User, "target", channel.SecretsUsed()); err != nil {
		return Reply{Err: err}
	}
	if slices.ContainsFunc(channels[channel.User], func(c *job.Channel) bool { return c.Kind == channel.Kind && c.Target == channel.Target }) {
		return Reply{Err: job.Clash("target", "alerts already go there")}
	}
	channel.ID = next(&st.t.Counters.Channel)
	channels.put(st, channel)
	return made(channel.ID)
}

// DeleteChannel removes one of a user's channels, with what waits to go there.
type DeleteChannel struct {
	User    job.UserID    `cbor:"1,keyasint,omitzero"`
	Channel job.ChannelID `cbor:"2,keyasint,omitzero"`
}

func (DeleteChannel) kind() Kind { return kindDeleteChannel }

func (op DeleteChannel) apply(st *step) Reply {
	if !st.t.Channels.remove(op.User, op.Channel) {
		return refuse(job.CodeNotFound, "there is no channel %d", op.Channel)
	}
	delete(st.t.Outbox, Address(op))
	return Reply{}
}
