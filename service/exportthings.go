package service

import (
	"context"
	"slices"

	"carillon/fsm"
	"carillon/job"
)

// Things lists the caller's things so that an Apply of them changes nothing. It leaves out channels with no name and
// folders with no channels. It also leaves out destinations if the caller may not see their logins, which an
// Apply would then take away. With secrets, one who may manage channels gets their URLs.
func (s *Service) Things(ctx context.Context, c Caller, secrets bool) (Things, error) {
	return read(ctx, s, &c, fsm.View, func(st *fsm.State) (all Things, _ error) {
		all.Calendars = st.CalendarsOf(c.User)
		all.Folders = slices.DeleteFunc(st.FoldersOf(c.User), func(f job.Folder) bool { return len(f.Channels) == 0 })
		for _, d := range st.DestinationsOf(c.User) {
			if c.May(fsm.Manage) {
				all.Destinations = append(all.Destinations, d.WithoutSecrets())
			}
		}
		for _, channel := range st.ChannelsOf(c.User) {
			if !c.May(fsm.Manage) {
				channel = withoutTarget(channel)
			} else if !secrets {
				channel = WithoutTokens(channel)
			}
			if channel.Name != "" {
				all.Channels = append(all.Channels, channel)
			}
		}
		return all, nil
	})
}

// Named has what some jobs name. The zero value has nothing.
type Named struct {
	things  map[namedThing]bool
	folders map[job.FolderID]bool
}

type namedThing struct {
	subject job.Subject
	name    string
}

// Add adds what one job names.
func (n *Named) Add(j *job.Job) {
	if n.things == nil {
		n.things, n.folders = map[namedThing]bool{}, map[job.FolderID]bool{}
	}
	n.folders[j.Folder] = true
	n.mark(job.OfDestination, j.Destination)
	n.mark(job.OfCalendar, j.Except...)
	n.mark(job.OfChannel, j.Channels...)
}

func (n *Named) mark(subject job.Subject, names ...string) {
	for _, name := range names {
		n.things[namedThing{subject, name}] = true
	}
}

// Keep drops the things that none of the jobs names, by itself or through its folder.
func (t *Things) Keep(n *Named) {
	t.Folders = slices.DeleteFunc(t.Folders, func(f job.Folder) bool { return !n.folders[f.ID] })
	for _, f := range t.Folders {
		n.mark(job.OfChannel, f.Channels...)
	}
	unnamed := func(subject job.Subject, name string) bool { return !n.things[namedThing{subject, name}] }
	t.Destinations = slices.DeleteFunc(t.Destinations, func(d job.Destination) bool { return unnamed(job.OfDestination, d.Name) })
	t.Calendars = slices.DeleteFunc(t.Calendars, func(c job.Calendar) bool { return unnamed(job.OfCalendar, c.Name) })
	t.Channels = slices.DeleteFunc(t.Channels, func(c job.Channel) bool { return unnamed(job.OfChannel, c.Name) })
}
