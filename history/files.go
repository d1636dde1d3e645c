package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// scrapSuffix marks what is half made or half deleted. It is removed at the next start.
const scrapSuffix = ".scrap"

// files knows which folders and databases exist, and lends connections to them.
type files struct {
	dir              string
	readers, writers *pool
	emptyRuns        []byte
	emptySeries      []byte
	onDamage         func(f file, cause error) // Called when a file is set aside, while no other is in use.
	damaged          []file                    // Those that an earlier process set aside, and did not finish replacing.

	// inUse is shared while a folder is used, and exclusive while one, or a file, is taken away.
	inUse   sync.RWMutex
	closed  bool
	writing [filesPerFolder]sync.Mutex // One writer a file.

	mu          sync.Mutex
	folders     map[folder]*contents
	unsynced    map[string]bool // Paths of files and folders.
	generations map[file]int    // How often each was set aside. Changing it also needs inUse.
}

type contents struct {
	parts  [filesPerFolder]bool
	writes uint64 // Tells whether the folder changed while it was being rolled up.
	rollup rollupState
	zones  []zone
}

func openFiles(dir string, descriptors int, onDamage func(file, error)) (*files, error) {
	conns := max(descriptors/descriptorsPerConn, 4)
	writers := min(conns/2, filesPerFolder+8)
	d := &files{
		dir:         dir,
		writers:     newPool(writers, 2048),
		readers:     newPool(conns-writers, 64),
		folders:     map[folder]*contents{},
		unsynced:    map[string]bool{},
		generations: map[file]int{},
		onDamage:    onDamage,
	}
	version := fmt.Sprintf("PRAGMA user_version = %d;", firstVersion)
	var err error
	if d.emptyRuns, err = emptyFile(runsSchema + version); err != nil {
		return nil, err
	}
	if d.emptySeries, err = emptyFile(seriesSchema + version); err != nil {
		return nil, err
	}
	return d, d.discover()
}

func (d *files) discover() error {
	entries, err := os.ReadDir(d.dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(d.dir, entry.Name())
		if strings.HasSuffix(path, scrapSuffix) {
			if err := os.RemoveAll(path); err != nil {
				return err
			}
		}
		found, ok := parseFolder(entry.Name())
		if !ok || !entry.IsDir() {
			continue
		}
		d.folders[found] = new(contents)
		inside, err := os.ReadDir(path)
		if err != nil {
			return err
		}
		has := func(name string) bool {
			return slices.ContainsFunc(inside, func(e fs.DirEntry) bool { return e.Name() == name })
		}
		for part := range uint8(filesPerFolder) {
			f := file{found, part}
			name := filepath.Base(f.name())
			d.folders[found].parts[part] = has(name)
			if has(name + damagedSuffix) {
				d.damaged = append(d.damaged, f)
			}
		}
	}
	return nil
}

func (d *files) path(f file) string { return filepath.Join(d.dir, f.name()) }

func (d *files) exists(f file) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.folders[f.folder] != nil && d.folders[f.folder].parts[f.part]
}

// list returns the databases in the folders that match, by rank.
func (d *files) list(match func(folder) bool) []file {
	d.mu.Lock()
	defer d.mu.Unlock()
	var list []file
	for found, contents := range d.folders {
		for part, exists := range contents.parts {
			if exists && match(found) {
				list = append(list, file{found, uint8(part)})
			}
		}
	}
	slices.SortFunc(list, func(a, b file) int { return cmp.Compare(a.rank(), b.rank()) })
	return list
}

// runsThenSeries is list, but looks for the series only when the runs have been visited, so that a day
// which is retired meanwhile is found among them.
func (d *files) runsThenSeries(match func(folder) bool) iter.Seq[file] {
	return func(yield func(file) bool) {
		for _, series := range []bool{false, true} {
			for _, f := range d.list(func(f folder) bool { return f.series == series && match(f) }) {
				if !yield(f) {
					return
				}
			}
		}
	}
}

// days returns the days of the folders of one kind, newest first.
func (d *files) days(series bool, today day) []day {
	d.mu.Lock()
	defer d.mu.Unlock()
	var days []day
	for found := range d.folders {
		if found.series == series {
			days = append(days, found.day)
		}
	}
	slices.SortFunc(days, newestFirst(today))
	return days
}

// read lends work a connection to the file, unless there is no such file. Work must not use another.
// If the file turns out to be damaged, what work has read so far is all that there is.
func (d *files) read(ctx context.Context, f file, work func(*conn) error) error {
	_, err := d.guard(f, func() error {
		d.inUse.RLock()
		defer d.inUse.RUnlock()
		if d.closed {
			return ErrClosed
		}
		if !d.exists(f) {
			return nil
		}
		return d.readers.use(ctx, d.path(f), f, work)
	})
	if err != nil {
		return fmt.Errorf("read history file %s: %w", f.name(), err)
	}
	return nil
}

// write lends work the only writing connection to the file, which it creates if need be. If the file
// turns out to be damaged, work runs again on a new one.
func (d *files) write(ctx context.Context, f file, work func(*conn) error) error {
	attempt := func() error {
		// An unsynced commit is in the WAL: SQLite syncs both files before it empties or removes that.
		return d.change(f.folder, f.name()+"-wal", func() error {
			d.writing[f.part].Lock()
			defer d.writing[f.part].Unlock()
			if err := d.create(f); err != nil {
				return err
			}
			return d.writers.use(ctx, d.path(f), f, work)
		})
	}
	damaged, err := d.guard(f, attempt)
	if damaged {
		err = attempt()
	}
	if err != nil {
		return fmt.Errorf("write history file %s: %w", f.name(), err)
	}
	return nil
}

// change runs work, which writes to the named file, while the file's folder is sure to exist.
func (d *files) change(in folder, name string, work func() error) error {
	d.inUse.RLock()
	defer d.inUse.RUnlock()
	if d.closed {
		return ErrClosed
	}
	path := filepath.Join(d.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	d.mu.Lock()
	if d.folders[in] == nil {
		d.folders[in] = new(contents)
	}
	d.mu.Unlock()

	err := work()

	d.mu.Lock()
	defer d.mu.Unlock()
	d.folders[in].writes++
	d.unsynced[path], d.unsynced[filepath.Dir(path)], d.unsynced[d.dir] = true, true, true
	return err
}

// create copies an empty database into place. That takes fewer syncs than running the schema, and
// no reader or crash ever meets a file without its tables.
func (d *files) create(f file) error {
	if d.exists(f) {
		return nil
	}
	image := d.emptyRuns
	if f.series {
		image = d.emptySeries
	}
	// SQLite would apply the WAL of a file that was set aside to its successor.
	for _, suffix := range []string{"-wal", "-shm"} {
		if err := os.RemoveAll(d.path(f) + suffix); err != nil {
			return err
		}
	}
	if err := replaceFile(d.path(f), image); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.folders[f.folder].parts[f.part] = true
	return nil
}

// sync makes every finished write durable.
func (d *files) sync() error {
	d.mu.Lock()
	paths := d.unsynced
	d.unsynced = map[string]bool{}
	d.mu.Unlock()
	var failures []error
	for path := range paths {
		if err := syncPath(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

func (d *files) writes(in folder) uint64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.folders[in] == nil {
		return 0
	}
	return d.folders[in].writes
}

// remove deletes a folder, unless its count of writes has moved on from the one given.
func (d *files) remove(gone folder, writes uint64) error {
	inside := func(c *conn) bool { return c.file.folder == gone }
	d.closeIdle(inside) // Closing may sync, so do the most of it before anyone has to wait.
	path := filepath.Join(d.dir, gone.name())
	err := func() error {
		d.inUse.Lock()
		defer d.inUse.Unlock()
		if d.writes(gone) != writes {
			return nil
		}
		d.closeIdleLocked(inside)
		if err := os.Rename(path, path+scrapSuffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.folders, gone)
		for in, contents := range d.folders {
			if gone.series && seriesFolder(in.day) == gone {
				contents.rollup.evicted = true
			}
		}
		return nil
	}()
	return errors.Join(err, os.RemoveAll(path+scrapSuffix))
}

// closeIdle counts as a use, since closing deletes a WAL by a name that must not have passed to a new file.
func (d *files) closeIdle(match func(*conn) bool) {
	d.inUse.RLock()
	defer d.inUse.RUnlock()
	d.closeIdleLocked(match)
}

// closeIdleLocked closes readers first, since the last to leave a file does its checkpoint.
func (d *files) closeIdleLocked(match func(*conn) bool) {
	d.readers.closeIdle(match)
	d.writers.closeIdle(match)
}

func (d *files) close() {
	d.inUse.Lock()
	defer d.inUse.Unlock()
	d.closed = true
	d.closeIdleLocked(func(*conn) bool { return true })
}
