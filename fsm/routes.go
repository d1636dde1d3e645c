package fsm

import (
	"cmp"
	"slices"

	"carillon/job"
)

func addressOf(c *job.Channel) Address { return Address{User: c.User, Channel: c.ID} }

// ChannelNamesFor lists the channels that a job names, or failing that its folder.
func (s *State) ChannelNamesFor(j *job.Job) []string {
	if len(j.Channels) > 0 || j.Folder == 0 {
		return j.Channels
	}
	folder, _ := s.t.Folders.find(j.User, j.Folder)
	return cmp.Or(folder, &job.Folder{}).Channels
}

// ChannelsFor lists the channels that get those of a job's alerts that they take. They are shared, and must not be changed.
func (s *State) ChannelsFor(j *job.Job, event job.Event) []*job.Channel {
	names := s.ChannelNamesFor(j)
	own := route(s.t.Channels[j.BelongsTo()], names)
	// Naming an owner who has no channel for it must not silence a script.
	if j.User == job.System && !slices.ContainsFunc(own, takes(job.EventFailure)) {
		if j.Owner != 0 {
			names = nil // They are the owner's names, and mean nothing among the administrators' channels.
		}
		admins := without(route(s.adminChannels(), names), func(c *job.Channel) bool { return slices.Contains(own, c) })
		own = slices.Concat(own, admins)
	}
	return without(own, func(c *job.Channel) bool { return !c.Takes(event) })
}

func takes(event job.Event) func(*job.Channel) bool {
	return func(c *job.Channel) bool { return c.Takes(event) }
}

// route picks the named channels, or with no names the usual ones. Only a script can have a name that is
// unknown, since nobody can refuse a file. The usual channels then stand in for it, or for want of those all.
func route(channels []*job.Channel, names []string) []*job.Channel {
	usual := len(names) == 0 || unknownName(channels, names) != ""
	picked := without(channels, func(c *job.Channel) bool { return !slices.Contains(names, c.Name) && (!usual || c.OnlyNamed) })
	if usual && len(names) > 0 && !slices.ContainsFunc(picked, takes(job.EventFailure)) {
		return channels
	}
	return picked
}

// ChannelProblem says why a script's alerts do not go to just the channels that it names, or is empty.
func (s *State) ChannelProblem(id job.ID) string {
	if err := CheckVersion(2, s.Version()); err != nil {
		return job.AsError(err).Message
	}
	e := s.entry(id)
	if e == nil || len(e.Job.Channels) == 0 {
		return ""
	}
	channels := s.t.Channels[e.Job.Owner]
	if e.Job.Owner == 0 {
		channels = s.adminChannels()
	}
	if name := unknownName(channels, e.Job.Channels); name != "" {
		return job.NoChannelNamed(name).Message + ", so the usual channels get them"
	}
	return ""
}

// unknownName is the first of the names that none of the channels has, or empty.
func unknownName(channels []*job.Channel, names []string) string {
	for _, name := range names {
		if !slices.ContainsFunc(channels, func(c *job.Channel) bool { return c.Name == name }) {
			return name
		}
	}
	return ""
}

// adminChannels lists the channels of all administrators, oldest first.
func (s *State) adminChannels() (all []*job.Channel) {
	for _, user := range s.Admins() {
		all = append(all, s.t.Channels[user]...)
	}
	slices.SortFunc(all, (*job.Channel).Compare)
	return all
}

// audience lists the mailboxes for a job's alert.
func (s *State) audience(e *entry, event job.Event) (audience []Address) {
	if e.Job.User != job.System && s.Site() && e.origin() == fromChronos && event <= job.EventCertExpiry {
		audience = append(audience, Address{User: e.Job.User, Channel: job.SiteChannel})
	}
	for _, c := range s.ChannelsFor(e.Job, event) {
		audience = append(audience, addressOf(c))
	}
	return audience
}

// nodeAudience lists an administrator's mailboxes for an alert about a node. A node names no channel, so one that
// is only for those who name it must have chosen the event.
func (s *State) nodeAudience(user job.UserID, event job.Event) (audience []Address) {
	for _, c := range s.t.Channels[user] {
		if c.Takes(event) && (!c.OnlyNamed || c.Events != 0) {
			audience = append(audience, addressOf(c))
		}
	}
	return audience
}
