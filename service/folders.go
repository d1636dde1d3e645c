package service

import (
	"context"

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

// CreateFolder makes a folder and returns its id.
func (s *Service) CreateFolder(ctx context.Context, c Caller, title string) (job.FolderID, error) {
	if err := label("title", &title); err != nil {
		return 0, err
	}
	return madeID[job.FolderID](s.write(ctx, c, fsm.Edit, fsm.PutFolder{Folder: job.Folder{User: c.User, Title: title}}))
}

// RenameFolder changes a folder's title.
func (s *Service) RenameFolder(ctx context.Context, c Caller, id job.FolderID, title string) error {
	if err := label("title", &title); err != nil {
		return err
	}
	return revise(ctx, s, c, fsm.Edit, func(st *fsm.State) (job.Folder, error) { return st.Folder(c.User, id) },
		func(folder job.Folder) (fsm.Op, error) {
			folder.Title = title
			return fsm.PutFolder{Folder: folder}, nil
		})
}

// DeleteFolder removes a folder. Its jobs move to the root.
func (s *Service) DeleteFolder(ctx context.Context, c Caller, id job.FolderID) error {
	return done(s.write(ctx, c, fsm.Edit, fsm.DeleteFolder{User: c.User, Folder: id}))
}
