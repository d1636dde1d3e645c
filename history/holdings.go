package history

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"carillon/job"
)

// This file finds out how much of the disk each user holds.

// weights is the bytes of each user's rows in one file. They are counted when first needed, and then
// kept up by estimates, until those have come to a quarter of what was counted.
type weights struct {
	of                 map[job.UserID]int64
	counted, estimated int64
}

func (w *weights) add(user job.UserID, bytes int64) {
	w.estimated += max(bytes, -bytes)
	if w.of[user] += bytes; w.of[user] <= 0 {
		delete(w.of, user)
	}
}

// addWeights takes note of rows that go into the file.
func (s *Store) addWeights(f file, share *rows) {
	s.mu.Lock()
	w := s.weights[f]
	s.mu.Unlock()
	if w == nil {
		return
	}
	added := map[job.UserID]int64{} // Append must not wait for this loop.
	for user, size := range share.sizes {
		added[user] += size
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for user, size := range added {
		w.add(user, size)
	}
}

// weigh returns the bytes of each user's rows in the file.
func (s *Store) weigh(ctx context.Context, f file) (map[job.UserID]int64, error) {
	s.mu.Lock()
	if w := s.weights[f]; w != nil && w.estimated <= w.counted/4 {
		defer s.mu.Unlock()
		return maps.Clone(w.of), nil
	}
	s.mu.Unlock()

	query := "SELECT user, length(rest) + ? FROM runs UNION ALL SELECT user, length(alert) + ? FROM alerts"
	args := values{int64(runOverhead), int64(alertOverhead)}
	if f.series {
		query, args = "SELECT user, length(counts) + ? FROM days", values{int64(dayOverhead)}
	}
	w := &weights{of: map[job.UserID]int64{}}
	err := s.files.read(ctx, f, func(c *conn) error {
		return c.scan(ctx, query, args, func(row values) error {
			w.of[job.UserID(row.int(0))] += row.int(1)
			w.counted += row.int(1)
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.weights[f] = w
	return maps.Clone(w.of), nil
}

// portion is one user's rows in one file, or one segment.
type portion struct {
	file    file   // Of a segment, only the folder is set.
	segment string // Its path.
	bytes   int64
}

// holder is what one user holds.
type holder struct {
	user              job.UserID
	bytes, savedBytes int64
	rows, saved       []portion // Oldest first.
}

type holders map[job.UserID]*holder

func (all holders) add(user job.UserID, p portion) {
	h := all[user]
	if h == nil {
		h = &holder{user: user}
		all[user] = h
	}
	if h.bytes += p.bytes; p.segment == "" {
		h.rows = append(h.rows, p)
	} else {
		h.saved, h.savedBytes = append(h.saved, p), h.savedBytes+p.bytes
	}
}

// holdersOfRows weighs the files of runs and alerts, or else those of daily series.
func (s *Store) holdersOfRows(ctx context.Context, series bool) (holders, error) {
	s.mu.Lock()
	known := slices.Collect(maps.Keys(s.weights))
	s.mu.Unlock()
	for _, f := range known {
		if !s.files.exists(f) {
			s.forgetWeights(f)
		}
	}
	list, order := s.files.list(func(f folder) bool { return f.series == series }), newestFirst(s.today())
	slices.SortStableFunc(list, func(a, b file) int { return order(b.day, a.day) })
	all := holders{}
	for _, f := range list {
		weighed, err := s.weigh(ctx, f)
		if err != nil {
			return nil, err
		}
		for user, bytes := range weighed {
			all.add(user, portion{file: f, bytes: bytes})
		}
	}
	return all, nil
}

func (s *Store) forgetWeights(f file) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.weights, f)
}

// nobody owns the segments that have no label, such as those of format version 1.
const nobody = everyone + 1

// addSegments gives each segment to its owner. It needs s.sweeping.
func (s *Store) addSegments(all holders, used usage) error {
	owners := make(map[string]job.UserID, len(used.segments))
	for _, path := range used.segments {
		if used.sizes[path] == 0 { // Its label is about to be written.
			continue
		}
		owner, known := s.owners[path]
		if !known {
			var err error
			if owner, err = readOwner(path); err != nil {
				return err
			}
		}
		owners[path] = owner
		in, _ := parseFolder(filepath.Base(filepath.Dir(path)))
		all.add(owner, portion{file: file{folder: in}, segment: path, bytes: used.sizes[path]})
	}
	s.owners = owners
	return nil
}

func readOwner(path string) (job.UserID, error) {
	data, err := readFrame(path, 0)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, io.EOF) {
		return nobody, err
	}
	if label, whole, err := unframe(data); whole && err == nil && label.Response == nil {
		return label.User, nil
	}
	return nobody, nil
}

// take removes a holder from the rest, and returns its segments.
func (all holders) take(owner job.UserID) []portion {
	h := all[owner]
	if h == nil {
		return nil
	}
	delete(all, owner)
	return h.saved
}

// level plans to free so many bytes by bringing those who hold the most down to one level, which is
// not below floor. Whoever holds less than that level loses nothing.
func (all holders) level(bytes, floor int64) []cut {
	list := slices.SortedFunc(maps.Values(all), func(a, b *holder) int {
		return cmp.Or(cmp.Compare(b.bytes, a.bytes), cmp.Compare(a.user, b.user))
	})
	var level, above int64
	for i, h := range list {
		above += h.bytes
		level = (above - bytes) / int64(i+1)
		if i+1 < len(list) && level >= list[i+1].bytes {
			break
		}
	}
	var cuts []cut
	for _, h := range list {
		// A segment goes whole, which may be more than was asked. Then the next holders are spared.
		for keep := max(level, floor); h.bytes > keep && bytes > 0; {
			c := h.giveUp(h.bytes - keep)
			cuts, bytes = append(cuts, c), bytes-c.bytes
		}
	}
	return cuts
}

// giveUp picks the holder's least valuable portion, or so many bytes of it. Responses go before runs,
// but keep a quarter of the room, so that the answer to a new failure can be read in a full history too.
func (h *holder) giveUp(bytes int64) cut {
	c := cut{user: h.user}
	if len(h.saved) > 0 && (len(h.rows) == 0 || h.savedBytes > h.bytes/4 || h.saved[0].file.day < h.rows[0].file.day) {
		c.from, h.saved = h.saved[0], h.saved[1:]
		c.bytes = c.from.bytes
		h.savedBytes -= c.bytes
	} else {
		c.from, h.rows = h.rows[0], h.rows[1:]
		c.bytes = min(bytes, c.from.bytes)
	}
	h.bytes -= c.bytes
	return c
}
