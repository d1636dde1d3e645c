package history

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// replaceFile leaves the old contents or the new, whenever the power fails.
func replaceFile(path string, data []byte) error {
	scrap := path + scrapSuffix
	err := os.WriteFile(scrap, data, 0o600)
	if err == nil {
		err = syncPath(scrap)
	}
	if err != nil {
		os.Remove(scrap)
		return err
	}
	return os.Rename(scrap, path)
}

// syncPath must not be given an open database: closing any descriptor of a file drops SQLite's locks on it.
func syncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}

// sizes returns the size of every file below dir, by path.
func sizes(dir string) (map[string]int64, error) {
	found := map[string]int64{}
	return found, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil {
				found[path] = info.Size()
			}
		}
		if errors.Is(err, fs.ErrNotExist) { // WALs come and go.
			return nil
		}
		return err
	})
}

// ErrDiskFull means that history has stopped writing, to leave the rest of the disk to Raft.
var ErrDiskFull = errors.New("the disk is nearly full")

// checkRoom fails if writing so many bytes would eat into the reserve.
func (s *Store) checkRoom(bytes int64) error {
	var disk unix.Statfs_t
	if err := unix.Statfs(s.config.Dir, &disk); err != nil {
		return fmt.Errorf("measure the free space in %s: %w", s.config.Dir, err)
	}
	free := int64(disk.Bavail) * int64(disk.Bsize) //nolint:unconvert // The types differ between systems.
	if free-bytes < s.reserve.Load() {
		return fmt.Errorf("%w: %d MiB are free in %s, and %d MiB are kept for Raft",
			ErrDiskFull, free>>20, s.config.Dir, s.reserve.Load()>>20)
	}
	return nil
}
