package fsm

import "carillon/job"

func (d *dice) putChannel() Op {
	c := job.Channel{User: d.user(), Kind: job.Mail, Target: d.name()}
	if d.Version() >= 2 {
		old := pick(d, job.Channel{}, pick(d, d.ChannelsOf(c.User)...))
		c.ID, c.Revision, c.Name = old.ID, d.revision(old.Revision), pick(d, "", d.thing(), old.Name)
		c.Kind, c.OnlyNamed = pick(d, job.Mail, job.PagerDuty), d.oneIn(5)
		c.Events = pick(d, 0, 0, job.EventsOf(job.EventFailure))
	}
	return PutChannel{Channel: c}
}

// channelNames is mostly empty, and otherwise mostly names a channel of the user's.
func (d *dice) channelNames(user job.UserID) []string {
	if name := pick(d, d.ChannelsOf(user)...).Name; name != "" && d.oneIn(3) {
		return []string{pick(d, name, name, name, d.thing())}
	}
	return nil
}
