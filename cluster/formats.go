package cluster

// The versions of this package's formats, for showing to operators.
const (
	WireVersion   = wireVersion
	FolderVersion = folderVersion
	BackupVersion = backupVersion
)
