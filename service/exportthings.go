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

// KeepThoseOf drops the things that none of the jobs names, by itself or through its folder.
func (t *Things) KeepThoseOf(jobs []Job) {
	destinations, calendars, channels, folders := map[string]bool{}, map[string]bool{}, map[string]bool{}, map[job.FolderID]bool{}
	mark := func(used map[string]bool, names []string) {
		for _, name := range names {
			used[name] = true
		}
	}
	for _, j := range jobs {
		destinations[j.Destination], folders[j.Folder] = true, true
		mark(calendars, j.Except)
		mark(channels, j.Channels)
	}
	t.Folders = slices.DeleteFunc(t.Folders, func(f job.Folder) bool { return !folders[f.ID] })
	for _, f := range t.Folders {
		mark(channels, f.Channels)
	}
	t.Destinations = slices.DeleteFunc(t.Destinations, func(d job.Destination) bool { return !destinations[d.Name] })
	t.Calendars = slices.DeleteFunc(t.Calendars, func(c job.Calendar) bool { return !calendars[c.Name] })
	t.Channels = slices.DeleteFunc(t.Channels, func(c job.Channel) bool { return !channels[c.Name] })
}
