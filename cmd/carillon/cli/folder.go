package cli

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"carillon/job"
	"carillon/web/api"
)

func folderCommand() *cobra.Command {
	return Parent("folder", "Sort jobs into folders",
		remote("list", "List folders", func(s *session, _ []string) error {
			folders, err := s.node.Folders(s)
			if err != nil {
				return err
			}
			if slices.ContainsFunc(folders, func(f api.Folder) bool { return len(f.Channels) > 0 }) {
				return list(s, folders, "", row{"ID", "TITLE", "CHANNELS"}, func(f api.Folder) row { return row{f.FolderID, f.Title, job.FormatNames(f.Channels)} })
			}
			return list(s, folders, "There are no folders.", row{"ID", "TITLE"}, func(f api.Folder) row { return row{f.FolderID, f.Title} })
		}),
		remote("add TITLE", "Add a folder", func(s *session, args []string) error {
			id, err := s.node.CreateFolder(s, args[0])
			if err != nil {
				return err
			}
			return tell(s, api.FolderCreated{FolderID: id}, "Added folder %d.", id)
		}),
		remote("rename FOLDER TITLE", "Change a folder's title", func(s *session, args []string) error {
			id, err := s.folderID(args[0])
			if err != nil {
				return err
			}
			return s.done(s.node.RenameFolder(s, id, args[1]), "Renamed folder %d.", id)
		}),
		remote("route FOLDER CHANNELS", "Name the channels for a folder's alerts, with commas between them; '' for the usual ones", routeFolder),
		remote("rm FOLDER", "Delete a folder, and keep its jobs", func(s *session, args []string) error {
			id, err := s.folderID(args[0])
			if err != nil {
				return err
			}
			return s.done(s.node.DeleteFolder(s, id), "Deleted folder %d.", id)
		}),
	)
}

func routeFolder(s *session, args []string) error {
	names, err := job.ParseNames(args[1])
	if err != nil {
		return usage(s.cmd, err)
	}
	id, err := s.folderID(args[0])
	if err != nil {
		return err
	}
	return s.done(s.node.RouteFolder(s, id, names), "The alerts of folder %d go to %s.", id, cmp.Or(job.FormatNames(names), "the usual channels"))
}

// folderID finds a folder by its id or title. Empty is the root.
func (s *session) folderID(ref string) (job.FolderID, error) {
	if ref == "" {
		return 0, nil
	}
	folders, err := s.node.Folders(s)
	if err != nil {
		return 0, err
	}
	folder, err := pick("folder", ref, folders, func(f api.Folder) (job.FolderID, string) { return f.FolderID, f.Title })
	return folder.FolderID, err
}

func (s *session) folderTitles() (map[job.FolderID]string, error) {
	folders, err := s.node.Folders(s)
	titles := make(map[job.FolderID]string, len(folders))
	for _, f := range folders {
		titles[f.FolderID] = f.Title
	}
	return titles, err
}
