package storage

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// Stamp tells a member's files from any copy of them, by what no tool can copy: the log's inode, and the
// time at which the inode of the storage key last changed. A node never writes that key again, so the time
// also gives away a copy that was written over the old files. Renaming the folder changes neither.
func (f Folder) Stamp() (string, error) {
	var log, key unix.Stat_t
	if err := errors.Join(unix.Stat(f.logPath(), &log), unix.Stat(f.path(storageKeyFile), &key)); err != nil {
		return "", fmt.Errorf("looking at the files in %s: %w", f, err)
	}
	return fmt.Sprintf("%d-%d", log.Ino, key.Ctim.Nano()), nil
}
