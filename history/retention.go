package history

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	sweepInterval = 30 * time.Second
	// idleTime is over a minute, so that jobs which fire every minute find their files open.
	idleTime     = 75 * time.Second
	retainMonths = 13 // Twelve, and the current one.
	// trimRows is how many rows one transaction deletes, while the writer may be waiting for the file.
	trimRows = 10_000
)

func (s *Store) runSweeper(ctx context.Context) {
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	s.changed.Store(true) // The limits may be lower than at the last start.
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.wakeSweeper:
		case <-ticker.C:
			s.files.closeIdle(func(c *conn) bool { return time.Since(c.lastUsed) > idleTime })
		}
		if !s.changed.Swap(false) {
			continue
		}
		err := errors.Join(s.sweep(ctx), s.settle())
		if err != nil {
			s.changed.Store(true)
		}
		if ctx.Err() == nil {
			s.report(&s.sweepProblem, "history cannot tidy up", err)
		}
	}
}

// sweep deletes what is too old, and then what does not fit.
func (s *Store) sweep(ctx context.Context) error {
	s.sweeping.Lock()
	defer s.sweeping.Unlock()
	return errors.Join(s.expire(ctx), s.yield(ctx), s.closeDays(ctx), s.shrink(ctx))
}

// yield retires the oldest day when the disk is close to its reserve. Otherwise a disk smaller than
// MaxBytes would stop history for good, since only new days push old ones out. It takes one day a day,
// so that another program which fills the disk for a while does not cost all of history.
func (s *Store) yield(ctx context.Context) error {
	today := s.today()
	past := slices.DeleteFunc(s.files.days(false, today), func(d day) bool { return d >= today })
	if s.yielded == today || len(past) == 0 || !errors.Is(s.checkRoom(s.reserve.Load()/4), ErrDiskFull) {
		return nil
	}
	oldest := past[len(past)-1]
	s.config.Log.Warn("the disk is nearly full; deleting the oldest day of history", "day", runsFolder(oldest).name())
	if err := s.retire(ctx, oldest); err != nil {
		return err
	}
	s.yielded = today
	return nil
}

// expire counts the folders that exist, and does not compare dates with the clock: a clock that jumps
// a year ahead adds one folder, and so costs one. Folders of the future neither count nor expire.
func (s *Store) expire(ctx context.Context) error {
	today := s.today()
	beyond := func(series bool, keep int) []day {
		days := slices.DeleteFunc(s.files.days(series, today), func(d day) bool { return d > today })
		return days[min(keep, len(days)):]
	}
	var failures []error
	for _, d := range beyond(false, s.config.RetainDays+1) {
		failures = append(failures, s.retire(ctx, d))
	}
	for _, month := range beyond(true, retainMonths) {
		failures = append(failures, s.removeMonth(month))
	}
	return errors.Join(failures...)
}

func (s *Store) removeMonth(first day) error {
	return s.files.remove(seriesFolder(first), s.files.writes(seriesFolder(first)))
}

// usage is what is on the disk.
type usage struct {
	total, series int64
	segments      []string // Paths of replaced files, and then of saved responses, oldest first.
	damaged       []string
	sizes         map[string]int64
}

func (s *Store) measure() (usage, error) {
	found, err := sizes(s.config.Dir)
	if err != nil {
		return usage{}, err
	}
	used := usage{sizes: found}
	for path := range maps.Keys(found) {
		used.total += found[path]
		switch in, ok := parseFolder(filepath.Base(filepath.Dir(path))); {
		case ok && (strings.HasPrefix(filepath.Base(path), segmentPrefix) || strings.HasSuffix(path, replacedSuffix)):
			used.segments = append(used.segments, path)
		case ok && strings.HasSuffix(path, damagedSuffix) && found[path] > 0:
			used.damaged = append(used.damaged, path)
		case ok && in.series:
			used.series += found[path]
		}
	}
	slices.SortFunc(used.segments, func(a, b string) int { return cmp.Compare(segmentNumber(a), segmentNumber(b)) })
	s.bytes.Store(used.total)
	return used, nil
}

func (u usage) lastSegment() int64 {
	if len(u.segments) == 0 {
		return 0
	}
	return segmentNumber(u.segments[len(u.segments)-1])
}

// shrink frees space, the least valuable first, until history is within MaxBytes.
func (s *Store) shrink(ctx context.Context) error {
	used, err := s.measure()
	if err != nil || used.total <= s.config.MaxBytes {
		return err
	}
	// Closing a file folds its WAL in, which frees space and loses nothing. It is too slow to do for
	// each segment of a stream of responses, so it waits until runs are at stake.
	folded := false
	for ctx.Err() == nil && used.total > s.config.MaxBytes {
		today := s.today()
		months := s.files.days(true, today)
		days := slices.DeleteFunc(s.files.days(false, today), func(d day) bool { return d == today || d == today+1 })
		switch {
		case len(used.segments) > 0:
			err = s.removeSegments(used)
		case len(used.damaged) > 0: // Only its name is needed, until its rows are copied.
			err = os.Truncate(used.damaged[0], 0)
		case !folded:
			s.files.closeIdle(func(*conn) bool { return true })
			folded = true
		case used.series > s.config.MaxBytes/4 && len(months) > 0:
			err = s.removeMonth(months[len(months)-1])
		case len(days) > 0:
			err = s.retire(ctx, days[len(days)-1])
		default:
			err = s.trim(ctx, used)
		}
		if err == nil {
			used, err = s.measure()
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// removeSegments frees a little more than it must, so that the next write does not call for a sweep.
func (s *Store) removeSegments(used usage) error {
	for _, path := range used.segments {
		if used.total <= s.config.MaxBytes-s.config.MaxBytes/32 {
			break
		}
		if err := os.Remove(path); err != nil {
			return err
		}
		used.total -= used.sizes[path]
	}
	return nil
}

// trim is for a day that alone is over the limit. It deletes the oldest quarter of the largest file,
// so the users who fill the disk are those who lose history, and the newest runs are always there.
func (s *Store) trim(ctx context.Context, used usage) error {
	size := func(f file) int64 { return used.sizes[s.files.path(f)] + used.sizes[s.files.path(f)+"-wal"] }
	list := s.files.list(func(f folder) bool { return !f.series })
	slices.SortFunc(list, func(a, b file) int { return cmp.Compare(size(b), size(a)) })
	for _, f := range list {
		var count int64
		err := s.files.read(ctx, f, func(c *conn) (err error) {
			count, err = c.number("SELECT max((SELECT count(*) FROM runs), (SELECT count(*) FROM alerts))")
			return err
		})
		if err != nil {
			return err
		}
		if size(f) > 2*int64(len(s.files.emptyRuns)) && count >= 4 {
			return s.trimFile(ctx, f, count/4)
		}
	}
	return errors.New("the limit in bytes is too low for even one day's files")
}

func (s *Store) trimFile(ctx context.Context, f file, count int64) error {
	s.config.Log.Warn("today's history is over the limit in bytes; deleting its oldest runs", "file", f.name(), "runs", count)
	// A replay would tally the deleted runs a second time, so rule one out.
	err := s.persist()
	for ; count > 0 && err == nil; count -= trimRows {
		err = s.files.write(ctx, f, func(c *conn) error {
			for _, table := range []string{"runs", "alerts"} {
				query := "DELETE FROM " + table + " WHERE id IN (SELECT id FROM " + table + " ORDER BY id LIMIT ?)"
				if err := c.exec(query, min(count, trimRows)); err != nil {
					return err
				}
			}
			return c.scan(ctx, "PRAGMA incremental_vacuum", nil, func(values) error { return nil })
		})
	}
	if err != nil {
		return err
	}
	return s.files.write(ctx, f, func(c *conn) error { return c.exec("PRAGMA wal_checkpoint(TRUNCATE)") })
}
