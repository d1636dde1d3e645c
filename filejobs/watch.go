package filejobs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"
)

// settleTime lets a burst of changes, such as a deploy or an editor's save, end in one scan.
const settleTime = 150 * time.Millisecond

// watcher tells when another scan is worthwhile. Without the kernel's help it goes by time alone.
type watcher struct {
	notify *fsnotify.Watcher // Nil until there is something to watch, and while the kernel refuses.
	inodes map[string]uint64 // The directories last asked for.
	walker *walker
	// unseen is set if a directory was read before it was watched, so a change may have slipped by.
	unseen bool
}

// follow watches the directories that a scan went through, and no others.
func (w *watcher) follow(scanned *walker) (failure error) {
	w.walker, w.unseen = scanned, false
	if w.notify == nil {
		if len(scanned.inodes) == 0 {
			return nil
		}
		if w.notify, failure = fsnotify.NewWatcher(); failure != nil {
			return fmt.Errorf("%w (see fs.inotify.max_user_instances)", failure)
		}
	}
	watched := map[string]bool{}
	for _, dir := range w.notify.WatchList() {
		if inode, wanted := scanned.inodes[dir]; wanted && inode == w.inodes[dir] {
			watched[dir] = true
		} else {
			_ = w.notify.Remove(dir) // It fails if the directory is gone, and then so is the watch.
		}
	}
	w.inodes = scanned.inodes
	for dir := range scanned.inodes {
		if watched[dir] {
			continue
		}
		switch err := w.notify.Add(dir); {
		case err == nil, isGone(err):
			w.unseen = true
		case !errors.Is(err, fs.ErrPermission): // A parent may be open to passing through only.
			failure = fmt.Errorf("%w (see fs.inotify.max_user_watches)", err)
		}
	}
	return failure
}

// wait returns true after a change that matters or the given time, and false when ctx ends.
func (w *watcher) wait(ctx context.Context, limit time.Duration) bool {
	var (
		events  <-chan fsnotify.Event
		errs    <-chan error
		settled <-chan time.Time
	)
	if w.notify != nil {
		events, errs = w.notify.Events, w.notify.Errors
	}
	for changed, timeout := w.unseen, time.After(limit); ; {
		if changed && settled == nil {
			settled = time.After(settleTime)
		}
		select {
		case event := <-events:
			changed = changed || w.walker.matters(filepath.Clean(event.Name))
		case lost := <-errs: // Whatever the cause, events may have been lost.
			changed = changed || lost != nil
		case <-settled:
			return true
		case <-timeout:
			return true
		case <-ctx.Done():
			return false
		}
	}
}

func (w *watcher) close() {
	if w.notify != nil {
		_ = w.notify.Close()
	}
}
