package service

import (
	"context"
	"slices"
	"strings"

	"carillon/fsm"
	"carillon/job"
)

// Folders lists the caller's folders by title.
func (s *Service) Folders(ctx context.Context, c Caller) ([]job.Folder, error) {
	return read(ctx, s, &c, fsm.View, func(st *fsm.State) ([]job.Folder, error) { return st.FoldersOf(c.User), nil })
}

// Folder finds one of the caller's folders.
func (s *Service) Folder(ctx context.Context, c Caller, id job.FolderID) (job.Folder, error) {
	return read(ctx, s, &c, fsm.View, func(st *fsm.State) (job.Folder, error) { return st.Folder(c.User, id) })
}

// CreateFolder makes a folder, which may name channels, and returns its id.
func (s *Service) CreateFolder(ctx context.Context, c Caller, title string, channels ...string) (job.FolderID, error) {
	folder := job.Folder{User: c.User, Title: title, Channels: channels}
	if err := settleFolder(&folder); err != nil {
		return 0, err
	}
	return madeID[job.FolderID](s.write(ctx, c, fsm.Edit, fsm.PutFolder{Folder: folder}))
}

// EditFolder changes a folder's title or channels. edit is called again if somebody else saves the folder meanwhile.
func (s *Service) EditFolder(ctx context.Context, c Caller, id job.FolderID, edit func(*job.Folder) error) error {
	var rerouted bool
	err := revise(ctx, s, c, fsm.Edit, func(st *fsm.State) (*job.Folder, error) { return st.SharedFolder(c.User, id) },
		func(stored *job.Folder) (fsm.Op, error) {
			folder := *stored
			err := job.First(edit(&folder), settleFolder(&folder))
			rerouted = !slices.Equal(folder.Channels, stored.Channels)
			return fsm.PutFolder{Folder: folder}, err
		})
	if err == nil && rerouted {
		s.warnOfSilence(c)
	}
	return err
}

func settleFolder(f *job.Folder) error {
	var names []string
	for _, name := range f.Channels {
		names = append(names, strings.TrimSpace(name))
	}
	f.Channels = names
	return job.First(label("title", &f.Title), job.CheckChannelNames(names))
}

// DeleteFolder removes a folder. Its jobs move to the root.
func (s *Service) DeleteFolder(ctx context.Context, c Caller, id job.FolderID) error {
	folder, err := read(ctx, s, &c, fsm.Edit, func(st *fsm.State) (job.Folder, error) { return st.Folder(c.User, id) })
	if err != nil {
		return err
	}
	var routed string
	if len(folder.Channels) > 0 {
		routed = s.nameJobs(c, func(j *job.Job) bool { return j.Folder == id && len(j.Channels) == 0 })
	}
	if _, err := s.commit(ctx, c, fsm.DeleteFolder{User: c.User, Folder: id}); err != nil || routed == "" {
		return err
	}
	c.warn("", "the alerts of %s went to %s by way of the folder, and now go to the usual channels", routed, job.FormatNames(folder.Channels))
	s.warnOfSilence(c)
	return nil
}
