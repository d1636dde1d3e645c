package api

import "carillon/job"

// Folder groups jobs.
type Folder struct {
	FolderID job.FolderID `json:"folderId" readOnly:"true"`
	Title    string       `json:"title"`
}

// FolderRequest is the body that creates or renames a folder.
type FolderRequest struct {
	Folder Folder `json:"folder" required:"true"`
}

// FolderCreated names a new folder.
type FolderCreated struct {
	FolderID job.FolderID `json:"folderId"`
}

// FolderAnswer holds one folder.
type FolderAnswer struct {
	FolderDetails Folder `json:"folderDetails"`
}

// FolderList is a user's folders, by title.
type FolderList struct {
	Folders []Folder `json:"folders"`
}
