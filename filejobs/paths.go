package filejobs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// maxLinks is the kernel's limit on symbolic links in one path.
const maxLinks = 40

// place is where a path leads.
type place struct {
	real string // Absolute, with no symbolic link in it.
	stat unix.Stat_t
	// exposed says how any user could make the path lead elsewhere, if that is so.
	exposed string
	// via is the directory or symbolic link that the path went through last, and so on back to the root.
	via *place
}

func (p *place) is(kind uint32) bool { return uint32(p.stat.Mode)&unix.S_IFMT == kind } //nolint:unconvert // Mode is narrower on macOS.

func (p *place) worldWritable() bool { return p.stat.Mode&unix.S_IWOTH != 0 }

func (p *place) open() (*os.File, error) {
	if !p.is(unix.S_IFREG) {
		return nil, errors.New("not a regular file")
	}
	// O_NONBLOCK, in case it has just been replaced with a FIFO.
	return os.OpenFile(p.real, os.O_RDONLY|unix.O_NONBLOCK, 0)
}

// walker follows paths one name at a time, for the length of one scan. That shows it who could
// change a path, and which changes on disk would alter the scan's result.
type walker struct {
	dirs map[string]place // By the path asked for.
	// names holds each real path that was looked up, whether or not it exists.
	names map[string]bool
	// patterns holds, by real directory, the patterns that were matched against its entries.
	patterns map[string][]string
	// inodes holds the real directories that names and patterns are in.
	inodes map[string]uint64
}

func newWalker() *walker {
	return &walker{
		dirs: map[string]place{}, names: map[string]bool{},
		patterns: map[string][]string{}, inodes: map[string]uint64{},
	}
}

// directory follows path, which must lead to a directory.
func (w *walker) directory(path string) (place, error) {
	if known, ok := w.dirs[path]; ok {
		return known, nil
	}
	var (
		found place
		err   error
	)
	switch path {
	case "/":
		found.real = path
		err = unix.Stat(path, &found.stat)
	case ".":
		if found.real, err = unix.Getwd(); err == nil {
			found, err = w.directory(found.real)
		}
	default:
		if found, err = w.directory(filepath.Dir(path)); err == nil {
			found, err = w.follow(found, filepath.Base(path), new(int))
		}
	}
	if err == nil && !found.is(unix.S_IFDIR) {
		err = unix.ENOTDIR
	}
	if err == nil {
		w.dirs[path] = found
	}
	return found, err
}

// follow looks up one name in dir. links counts the symbolic links followed so far.
func (w *walker) follow(dir place, name string, links *int) (place, error) {
	entry := place{real: filepath.Join(dir.real, name), exposed: dir.exposed, via: &dir}
	w.names[entry.real], w.inodes[dir.real] = true, dir.stat.Ino
	if err := unix.Lstat(entry.real, &entry.stat); err != nil {
		return entry, err
	}
	if entry.exposed == "" && name != ".." && name != "." {
		entry.exposed = exposure(&dir, &entry)
	}
	if !entry.is(unix.S_IFLNK) {
		return entry, nil
	}
	if *links++; *links > maxLinks {
		return entry, unix.ELOOP
	}
	reached := dir // A copy, since entry points at dir.
	target, err := os.Readlink(entry.real)
	if err == nil && filepath.IsAbs(target) {
		reached, err = w.directory("/")
	}
	reached.exposed, reached.via = entry.exposed, &entry
	for step := range strings.SplitSeq(target, "/") {
		if err == nil && step != "" {
			reached, err = w.follow(reached, step, links)
		}
	}
	return reached, err
}

// exposure says how any user could have put entry into dir. In a sticky directory such as /tmp,
// anyone can add an entry but not replace one, so its owner tells.
func exposure(dir, entry *place) string {
	switch owner := entry.stat.Uid; {
	case !dir.worldWritable():
		return ""
	case dir.stat.Mode&unix.S_ISVTX == 0:
		return fmt.Sprintf("directory %s is world-writable", dir.real)
	case owner == 0 || owner == dir.stat.Uid || int(owner) == os.Geteuid():
		return ""
	default:
		return fmt.Sprintf("directory %s is world-writable, and user %d put %s there", dir.real, owner, filepath.Base(entry.real))
	}
}

// list reads the directory at path, noting that entries which match pattern matter.
func (w *walker) list(path, pattern string) (place, []fs.DirEntry, error) {
	dir, err := w.directory(filepath.Clean(path))
	if err != nil {
		return dir, nil, err
	}
	w.patterns[dir.real], w.inodes[dir.real] = append(w.patterns[dir.real], pattern), dir.stat.Ino
	entries, err := os.ReadDir(dir.real)
	return dir, entries, err
}

// glob lists the paths that may match pattern. Unlike filepath.Glob it reports a directory that it
// could not read, along with what it did find.
func (w *walker) glob(pattern string) ([]string, error) {
	if !strings.ContainsAny(pattern, `*?[\`) {
		return []string{pattern}, nil
	}
	pattern = filepath.Clean(pattern)
	last := filepath.Base(pattern)
	if _, err := filepath.Match(last, ""); err != nil {
		return nil, err
	}
	parents, failure := w.glob(filepath.Dir(pattern))
	var paths []string
	for _, parent := range parents {
		if !strings.ContainsAny(last, `*?[\`) {
			paths = append(paths, filepath.Join(parent, last))
			continue
		}
		_, entries, err := w.list(parent, last)
		if err != nil && !isGone(err) {
			failure = fmt.Errorf("%s: %w", parent, cause(err))
		}
		for _, entry := range entries {
			matched, err := filepath.Match(last, entry.Name())
			if err != nil {
				return nil, err
			}
			if matched && !entry.Type().IsRegular() {
				paths = append(paths, filepath.Join(parent, entry.Name()))
			}
		}
	}
	return paths, failure
}

// matters reports whether a change to the given real path could alter what the walker found.
func (w *walker) matters(path string) bool {
	return w.names[path] || slices.ContainsFunc(w.patterns[filepath.Dir(path)], func(pattern string) bool {
		matched, _ := filepath.Match(pattern, filepath.Base(path))
		return matched
	})
}

// isGone tells "nothing is there" from "something may be there, but cannot be seen".
func isGone(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) }

// cause drops the operation and real path from an error of package os.
func cause(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}
