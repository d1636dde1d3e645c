package cluster

import (
	"io"

	"carillon/cluster/storage"
	"carillon/job"
)

// The versions of the files' formats, for showing to operators.
const (
	FolderVersion = storage.FolderVersion
	BackupVersion = storage.BackupVersion
)

// Lock makes the data folder if need be, and keeps other processes out of it until closed.
func Lock(dataDir string) (io.Closer, error) { return storage.Folder(dataDir).Lock() }

// VerifyBackup reports whether r holds a whole backup that this binary can restore.
func VerifyBackup(r io.Reader) error { return storage.VerifyBackup(r) }

// Restore makes an empty folder the only member of a new cluster: see [storage.Folder.Restore].
func Restore(dataDir string, backup io.Reader) error { return storage.Folder(dataDir).Restore(backup) }

// Recover makes a stopped member the only member of a new cluster, for when a majority is lost for
// good: see [storage.Folder.Recover].
func Recover(dataDir string, keep func([]job.Record) error) error {
	return storage.Folder(dataDir).Recover(keep)
}
