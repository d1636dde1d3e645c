package web

import (
	"carillon/job"
	"carillon/web/api"
)

type ofFolder struct {
	FolderID job.FolderID `path:"folderId"`
}

func folderOf(f job.Folder) api.Folder { return api.Folder{FolderID: f.ID, Title: f.Title} }

func (s *rest) folderRoutes() {
	serve(s, route{pattern: "GET /folders", id: "listFolders", summary: "List folders", rates: fiveASecond},
		func(c *call, _ *none) (api.FolderList, error) {
			folders, err := s.svc.Folders(c, c.who)
			return api.FolderList{Folders: convert(folders, folderOf)}, err
		})
	serveBody(s, route{pattern: "PUT /folders", id: "createFolder", summary: "Create a folder", rates: newFolders},
		func(c *call, _ *none, body *api.FolderRequest) (api.FolderCreated, error) {
			id, err := s.svc.CreateFolder(c, c.who, body.Folder.Title)
			return api.FolderCreated{FolderID: id}, err
		})
	serve(s, route{pattern: "GET /folders/{folderId}", id: "getFolder", summary: "Show a folder", rates: fiveASecond},
		func(c *call, p *ofFolder) (api.FolderAnswer, error) {
			folder, err := s.svc.Folder(c, c.who, p.FolderID)
			return api.FolderAnswer{FolderDetails: folderOf(folder)}, err
		})
	serveBody(s, route{pattern: "PATCH /folders/{folderId}", id: "updateFolder", summary: "Rename a folder", rates: oneASecond},
		func(c *call, p *ofFolder, body *api.FolderRequest) (api.Empty, error) {
			return done(s.svc.RenameFolder(c, c.who, p.FolderID, body.Folder.Title))
		})
	serve(s, route{pattern: "DELETE /folders/{folderId}", id: "deleteFolder", summary: "Delete a folder; its jobs move to the root", rates: oneASecond},
		func(c *call, p *ofFolder) (api.Empty, error) { return done(s.svc.DeleteFolder(c, c.who, p.FolderID)) })
}
