package service

import (
	"context"
	"slices"

	"carillon/fsm"
	"carillon/job"
)

// Folders lists the caller's folders by title. The slice is shared, and must not be changed.
func (s *Service) Folders(ctx context.Context, c Caller) ([]job.Folder, error) {
	return read(ctx, s, c, look, func(st *fsm.State) ([]job.Folder, error) { return st.FoldersOf(c.User), nil })
}

// Folder finds one of the caller's folders.
func (s *Service) Folder(ctx context.Context, c Caller, id job.FolderID) (job.Folder, error) {
	folders, err := s.Folders(ctx, c)
	if err != nil {
		return job.Folder{}, err
	}
	if at := slices.IndexFunc(folders, func(f job.Folder) bool { return f.ID == id }); at >= 0 {
		return folders[at], nil
	}
	return job.Folder{}, job.NoFolder(id)
}

// CreateFolder makes a folder and returns its id.
func (s *Service) CreateFolder(ctx context.Context, c Caller, title string) (job.FolderID, error) {
	return s.putFolder(ctx, c, 0, title)
}

// RenameFolder changes a folder's title.
func (s *Service) RenameFolder(ctx context.Context, c Caller, id job.FolderID, title string) error {
	if id == 0 {
		return job.NoFolder(id)
	}
	_, err := s.putFolder(ctx, c, id, title)
	return err
}

func (s *Service) putFolder(ctx context.Context, c Caller, id job.FolderID, title string) (job.FolderID, error) {
	if err := label("title", &title); err != nil {
		return 0, err
	}
	return madeID[job.FolderID](s.write(ctx, c, owner, fsm.PutFolder{Folder: job.Folder{ID: id, User: c.User, Title: title}}))
}

// DeleteFolder removes a folder. Its jobs move to the root.
func (s *Service) DeleteFolder(ctx context.Context, c Caller, id job.FolderID) error {
	return done(s.write(ctx, c, owner, fsm.DeleteFolder{User: c.User, Folder: id}))
}
