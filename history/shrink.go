package history

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// This file decides what goes when history does not fit.

const (
	// slightBytes is about the size of an empty file. When nobody holds more, it is the files themselves
	// that take the room, and only deleting folders helps.
	slightBytes = 32 << 10
	// lastBytes keeps a user's newest few runs, however low the limit.
	lastBytes = 1 << 10
)

var errTooLow = errors.New("the limit in bytes is too low for even one day's files")

// shrink brings history within MaxBytes. It frees a little more than it must, so that the next write
// does not call for a sweep.
func (s *Store) shrink(ctx context.Context) error {
	used, err := s.measure()
	if err != nil || used.total <= s.config.MaxBytes {
		return err
	}
	slack := s.config.MaxBytes / 64
	return s.fit(ctx, s.config.MaxBytes-slack, slack)
}

// yielding is how small history may be made on one day, for want of disk.
type yielding struct {
	day   day
	floor int64
}

// yield makes room when the disk is close to its reserve. Otherwise one user could stop everybody's
// history on a disk that is smaller than MaxBytes. History may always give back what it has grown by, but
// shrinks by only half its oldest day's size in a day, so that another program which fills the disk for a
// while does not cost all of it.
func (s *Store) yield(ctx context.Context) error {
	margin := s.reserve.Load() / 4
	if !errors.Is(s.checkRoom(margin), ErrDiskFull) {
		return nil
	}
	used, err := s.fold()
	if err != nil {
		return err
	}
	if today := s.today(); s.yielded.day != today {
		s.config.Log.Warn("the disk is nearly full; history makes room as if it were over its size")
		spare := used.lasting() / 8
		if oldest, found := s.oldestDay(); found {
			spare = used.within(filepath.Join(s.config.Dir, runsFolder(oldest).name())) / 2
		}
		s.yielded = yielding{today, used.lasting() - spare}
	}
	err = s.fit(ctx, max(s.yielded.floor, used.lasting()-max(margin, used.lasting()/32)), 0)
	if errors.Is(err, errTooLow) { // The writer reports the disk.
		return nil
	}
	return err
}

func (u usage) within(dir string) (bytes int64) {
	for path, size := range u.sizes {
		if filepath.Dir(path) == dir {
			bytes += size
		}
	}
	return bytes
}

// oldestDay is the day to give up first. Today and tomorrow never are.
func (s *Store) oldestDay() (oldest day, found bool) {
	today := s.today()
	days := slices.DeleteFunc(s.files.days(false, today), func(d day) bool { return d == today || d == today+1 })
	if len(days) == 0 {
		return 0, false
	}
	return days[len(days)-1], true
}

// fold closes the files, which folds their WALs in and loses nothing, and then measures.
func (s *Store) fold() (usage, error) {
	s.files.closeIdle(func(*conn) bool { return true })
	return s.measure()
}

// fit frees space until history is within limit. Each step aims at slack below it.
func (s *Store) fit(ctx context.Context, limit, slack int64) error {
	for ctx.Err() == nil {
		used, err := s.fold()
		if err != nil || used.lasting() <= limit {
			return err
		}
		if err := s.free(ctx, used, used.lasting()-limit+slack); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// free takes one step towards freeing so many bytes, from the least valuable thing that there is.
func (s *Store) free(ctx context.Context, used usage, bytes int64) error {
	if len(used.setAside) > 0 {
		if path := used.setAside[0]; strings.HasSuffix(path, damagedSuffix) {
			return os.Truncate(path, 0) // Its name is needed, until its rows are copied.
		}
		return os.Remove(used.setAside[0])
	}
	if over := used.series - s.config.MaxBytes/4; over > 0 {
		if months := s.files.days(true, s.today()); len(months) > 0 {
			return s.freeSeries(ctx, min(over, bytes), months[len(months)-1])
		}
	}
	all, err := s.holdersOfRows(ctx, false)
	if err == nil {
		err = s.addSegments(all, used)
	}
	if err != nil {
		return err
	}
	unowned, shared := all.take(nobody), all.take(everyone)
	if len(unowned) > 0 {
		return s.removeSegment(unowned[0].segment)
	}
	floor := int64(slightBytes)
	if len(shared) > 0 { // They hold a little of each of many users, and go when nobody holds more.
		floor = max(floor, s.saved.sharedBytes)
	}
	if cuts := all.level(max(bytes, slightBytes), floor); len(cuts) > 0 {
		return s.trim(ctx, cuts)
	}
	if len(shared) > 0 {
		return s.removeSegment(shared[0].segment)
	}
	if oldest, found := s.oldestDay(); found {
		return s.dropDay(ctx, oldest)
	}
	if cuts := all.level(bytes, lastBytes); len(cuts) > 0 {
		return s.trim(ctx, cuts)
	}
	return errTooLow
}

func (s *Store) freeSeries(ctx context.Context, bytes int64, oldestMonth day) error {
	all, err := s.holdersOfRows(ctx, true)
	if err != nil {
		return err
	}
	if cuts := all.level(max(bytes, slightBytes), slightBytes); len(cuts) > 0 {
		return s.trim(ctx, cuts)
	}
	return s.removeMonth(oldestMonth)
}

// dropDay retires a day before its time.
func (s *Store) dropDay(ctx context.Context, d day) error {
	name := runsFolder(d).name()
	s.config.Log.Warn("history is over its size, and no user holds much of it; deleting a whole day", "day", name)
	s.mu.Lock()
	gone := hole{Through: min((d+1).start()-1, s.config.Now().Unix()), Seq: s.held.last()}
	s.mu.Unlock()
	s.noteHoles(holes{Trimmed: trimmed{everyone: gone}})
	return s.retire(ctx, d)
}
