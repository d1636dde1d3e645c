package fsm

import (
	"fmt"
	"slices"

	"carillon/job"
)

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

// checkPages compares the index of pages with the one after a restore, and with the mailboxes' counts.
func checkPages(s, restored *State) error {
	if s.pages.Len() != restored.pages.Len() {
		return fmt.Errorf("there are %d pages, but after a restore %d", s.pages.Len(), restored.pages.Len())
	}
	for to, box := range s.t.Outbox {
		if waiting := len(slices.Collect(s.pagesOf(to, 1))); waiting != box.Pages {
			return fmt.Errorf("%d pages wait for %v, whose mailbox counts %d", waiting, to, box.Pages)
		}
	}
	for about, incidents := range s.t.Incidents {
		for _, in := range incidents {
			if !s.isPager(in.To) || in.Resolve == 0 && about.Job != 0 && s.entry(about.Job) == nil {
				return fmt.Errorf("the incident %+v of %+v can never be resolved", in, about)
			}
		}
	}
	return nil
}
