package fsm

import (
	"slices"
	"strings"

	"carillon/job"
)

// MaxFolders bounds one user's folders.
const MaxFolders = 1000

// FoldersOf lists a user's folders by title.
func (s *State) FoldersOf(user job.UserID) []job.Folder { return s.t.Folders[user] }

// PutFolder renames a folder, or with an ID of 0 makes one. The reply has its id.
type PutFolder struct {
	Folder job.Folder `cbor:"1,keyasint,omitzero"`
}

func (PutFolder) kind() Kind { return kindPutFolder }

func (op PutFolder) apply(st *step) Reply {
	folder, all := op.Folder, st.FoldersOf(op.Folder.User)
	others := without(all, func(f job.Folder) bool { return f.ID == folder.ID })
	switch {
	case folder.ID != 0 && len(others) == len(all):
		return Reply{Err: job.NoFolder(folder.ID)}
	case slices.ContainsFunc(others, func(f job.Folder) bool { return strings.EqualFold(f.Title, folder.Title) }):
		return Reply{Err: job.Clash("title", "another folder is titled %s", folder.Title)}
	case len(others) >= MaxFolders:
		return refuse(job.CodeLimit, "a user can have at most %d folders", MaxFolders)
	case folder.ID == 0:
		folder.ID = next(&st.t.Counters.Folder)
	}
	others = append(others, folder)
	slices.SortStableFunc(others, func(a, b job.Folder) int {
		return strings.Compare(strings.ToLower(a.Title), strings.ToLower(b.Title))
	})
	st.t.Folders[folder.User] = others
	return made(folder.ID)
}

// DeleteFolder removes one of a user's folders. Its jobs move to the root.
type DeleteFolder struct {
	User   job.UserID   `cbor:"1,keyasint,omitzero"`
	Folder job.FolderID `cbor:"2,keyasint,omitzero"`
}

func (DeleteFolder) kind() Kind { return kindDeleteFolder }

func (op DeleteFolder) apply(st *step) Reply {
	all := st.FoldersOf(op.User)
	others := without(all, func(f job.Folder) bool { return f.ID == op.Folder })
	if len(others) == len(all) {
		return Reply{Err: job.NoFolder(op.Folder)}
	}
	setList(st.t.Folders, op.User, others)
	return ChangeUserJobs{User: op.User, Move: &Move{From: op.Folder}}.apply(st)
}
