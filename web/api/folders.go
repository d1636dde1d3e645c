package api

import "carillon/job"

// Folder groups jobs.
type Folder struct {
	FolderID job.FolderID `json:"folderId" readOnly:"true"`
	Title    string       `json:"title"`
	Channels Names        `json:"channels,omitzero" doc:"The channels that get the alerts of those of its jobs that name none"`
}

// FolderRequest is the body that creates a folder.
type FolderRequest struct {
	Folder Folder `json:"folder" required:"true"`
}

// FolderChange is the body that changes some members of a folder.
type FolderChange struct {
	Folder Patch[Folder] `json:"folder" required:"true"`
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
