package web

import (
	"slices"

	"carillon/job"
	"carillon/web/api"
)

type ofFolder struct {
	FolderID job.FolderID `path:"folderId"`
}

func folderOf(f job.Folder) api.Folder {
	return api.Folder{FolderID: f.ID, Title: f.Title, Channels: slices.Clone(f.Channels)}
}

// patchFolder wants a title, as cron-job.org does, unless the patch has channels.
func patchFolder(f *job.Folder, patch api.Patch[api.Folder]) error {
	var sent api.Folder
	if err := patch.Onto(&sent); err != nil {
		return err
	}
	shown := folderOf(*f)
	if sent.Channels == nil {
		shown.Title = ""
	}
	err := patch.Onto(&shown)
	f.Title, f.Channels = shown.Title, shown.Channels
	return err
}

func (s *rest) folderRoutes() {
	serve(s, route{pattern: "GET /folders", id: "listFolders", summary: "List folders", rates: fiveASecond},
		func(c *call, _ *none) (api.FolderList, error) {
			folders, err := s.svc.Folders(c, c.who)
			return api.FolderList{Folders: convert(folders, folderOf)}, err
		})
	serveBody(s, route{pattern: "PUT /folders", id: "createFolder", summary: "Create a folder", rates: newFolders},
		func(c *call, _ *none, body *api.FolderRequest) (api.FolderCreated, error) {
			id, err := s.svc.CreateFolder(c, c.who, body.Folder.Title, body.Folder.Channels...)
			return api.FolderCreated{FolderID: id}, err
		})
	serve(s, route{pattern: "GET /folders/{folderId}", id: "getFolder", summary: "Show a folder", rates: fiveASecond},
		func(c *call, p *ofFolder) (api.FolderAnswer, error) {
			folder, err := s.svc.Folder(c, c.who, p.FolderID)
			return api.FolderAnswer{FolderDetails: folderOf(folder)}, err
		})
	serveBody(s, route{pattern: "PATCH /folders/{folderId}", id: "updateFolder", summary: "Change a folder's title or channels", rates: oneASecond},
		func(c *call, p *ofFolder, body *api.FolderChange) (api.Warned, error) {
			return c.done(s.svc.EditFolder(c, c.who, p.FolderID, func(f *job.Folder) error { return patchFolder(f, body.Folder) }))
		})
	serve(s, route{pattern: "DELETE /folders/{folderId}", id: "deleteFolder", summary: "Delete a folder; its jobs move to the root", rates: oneASecond},
		func(c *call, p *ofFolder) (api.Warned, error) {
			return c.done(s.svc.DeleteFolder(c, c.who, p.FolderID))
		})
}
