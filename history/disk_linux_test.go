package history

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"carillon/job"
	"carillon/testenv"
)

// smallDisk mounts a file system of 4 MiB.
func smallDisk(t *testing.T) string {
	dir := t.TempDir()
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "size=4m"); err != nil {
		testenv.SkipBecause(t, "cannot mount a small tmpfs, which needs root: "+err.Error())
	}
	t.Cleanup(func() { check(unix.Unmount(dir, unix.MNT_DETACH)) })
	return dir
}

// fillDisk takes all but the given space, and returns the file that does so.
func fillDisk(t *testing.T, dir string, leave int64) string {
	path := filepath.Join(dir, "filler")
	equal(t, "disk full", errors.Is(os.WriteFile(path, make([]byte, 8<<20), 0o600), unix.ENOSPC), true)
	check(os.Truncate(path, must(os.Stat(path)).Size()-leave))
	return path
}

func TestRealFullDisk(t *testing.T) {
	for name, reserve := range map[string]int64{"stopped by the reserve": 1 << 20, "stopped by the kernel": -1 << 40} {
		t.Run(name, func(t *testing.T) {
			dir := smallDisk(t)
			s, peer := open(t, Config{Dir: filepath.Join(dir, "history")}), open(t, Config{})
			s.reserve.Store(reserve)
			runs := []job.Run{success(1, noon), success(2, noon), success(3, noon-daySeconds), success(4, noon)}
			for i, run := range runs {
				write(peer, uint64(i+1), run)
			}
			write(s, 1, runs[0])
			check(s.Sync(ctx))
			filler := fillDisk(t, dir, max(reserve/2, 0))
			write(s, 2, runs[1])
			write(s, 3, runs[2]) // Needs a new file.
			equal(t, "missing", s.Missing(3), []Span{{2, 3}})
			equal(t, "reported", s.Status().Problem != "", true)
			if reserve > 0 { // Without a free byte, SQLite cannot make the WAL's index, even to read.
				s.files.closeIdle(func(*conn) bool { return true })
				equal(t, "reads", ids(s, Query{Limit: 9}), []job.RunID{1})
			}
			equal(t, "a copy fails", s.CopyFrom(ctx, 3, peer.Export) != nil, true)

			check(os.Remove(filler))
			write(s, 4, runs[3])
			copyAll(s, peer, 4)
			equal(t, "problem", s.Status().Problem, "")
			equal(t, "missing", len(s.Missing(4)), 0)
			equal(t, "runs", ids(s, Query{Limit: 9}), []job.RunID{4, 2, 1, 3})
			equal(t, "tally", must(s.Overview(ctx, 1, false))[95].OK, 3)
			equal(t, "files taken for damaged", len(s.files.generations), 0)
		})
	}
}

func TestSmallDiskGivesUpOneDayADay(t *testing.T) {
	dir := smallDisk(t)
	s := open(t, Config{Dir: filepath.Join(dir, "history")})
	write(s, 1, success(1, noon-2*daySeconds), success(2, noon-daySeconds), success(3, noon))
	check(s.sweep(ctx))
	equal(t, "with room", ids(s, Query{Limit: 9}), []job.RunID{3, 2, 1})
	s.reserve.Store(2 << 20)
	fillDisk(t, dir, 1<<20)
	for range 2 {
		check(s.sweep(ctx))
		equal(t, "without", ids(s, Query{Limit: 9}), []job.RunID{3, 2})
	}
	equal(t, "series", len(must(s.Series(ctx, 1, ref, 1)).Year), 3)
}
