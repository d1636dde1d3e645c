package history

import (
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"carillon/job"
)

// frame is a saved response that waits to be written.
type frame struct {
	key  int64
	user job.UserID
	stream
	data []byte
}

// stream is a row of segments. Space is freed a segment at a time, so a user who saves much has a
// stream of their own. The rest share that of everyone, which keeps the files few.
type stream struct {
	owner job.UserID
	day   day
}

func labelOf(owner job.UserID) []byte { return frameOf(savedResponse{User: owner}) }

func segmentName(d day, key int64) string {
	return filepath.Join(runsFolder(d).name(), segmentPrefix+strconv.FormatInt(key>>offsetBits, 10))
}

func segmentNumber(path string) int64 {
	number, _ := strconv.ParseInt(strings.TrimPrefix(filepath.Base(path), segmentPrefix), 10, 64)
	return number
}

func offsetOf(key int64) int64 { return key & (1<<offsetBits - 1) }

// end is where a stream's next frame goes.
type end struct{ segment, offset int64 }

// responses hands out keys, and holds frames until they are written.
type responses struct {
	segmentBytes int64 // A small limit needs small segments.
	sharedBytes  int64 // What one user may put into shared segments in a day.

	mu           sync.Mutex
	segment      int64 // The last number handed out.
	today        day   // When ends and shared were last emptied.
	ends         map[stream]end
	shared       map[job.UserID]int64
	pending      []frame
	pendingBytes int
	pendingOf    map[job.UserID]int
}

func newResponses(maxBytes, lastSegment int64) *responses {
	size := min(maxBytes/16, 1<<offsetBits)
	return &responses{
		segmentBytes: size, sharedBytes: size / 64, segment: lastSegment,
		ends: map[stream]end{}, shared: map[job.UserID]int64{}, pendingOf: map[job.UserID]int{},
	}
}

func (r *responses) lastSegment() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.segment
}

// add returns the frame's key, or 0 if there is no room, and whether room is getting short.
func (r *responses) add(user job.UserID, d day, data []byte, now time.Time) (key int64, urgent bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	// Counting the user's own frames a third more leaves a quarter of the room to the others.
	if r.pendingBytes+r.pendingOf[user]/3+len(data) > maxPendingBytes {
		return 0, true
	}
	if today := dayOf(now.Unix()); today != r.today {
		r.today = today
		clear(r.ends)
		clear(r.shared)
	}
	to, size := stream{user, d}, int64(len(data))
	if r.shared[user]+size <= r.sharedBytes {
		r.shared[user] += size
		to.owner = everyone
	}
	at, begun := r.ends[to]
	if !begun || at.offset >= r.segmentBytes {
		// The clock steps over any numbers that a crashed process used and never wrote down.
		r.segment = max(r.segment+1, now.UnixMilli()/100)
		at = end{r.segment, int64(len(labelOf(to.owner)))}
	}
	r.ends[to] = end{at.segment, at.offset + size}
	key = at.segment<<offsetBits | at.offset
	r.pending = append(r.pending, frame{key, user, to, data})
	r.pendingBytes += len(data)
	r.pendingOf[user] += len(data)
	return key, r.pendingBytes > maxPendingBytes/4
}

// seal makes sure that no further key points into the segment.
func (r *responses) seal(segment int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.ends, func(_ stream, at end) bool { return at.segment == segment })
}

func (r *responses) find(key int64) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.IndexFunc(r.pending, func(f frame) bool { return f.key == key }); i >= 0 {
		return r.pending[i].data
	}
	return nil
}

// waiting returns the pending frames, oldest first. They stay pending until they are released.
func (r *responses) waiting() []frame {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.pending
}

// release forgets the oldest n frames.
func (r *responses) release(n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range r.pending[:n] {
		r.pendingBytes -= len(f.data)
		if r.pendingOf[f.user] -= len(f.data); r.pendingOf[f.user] == 0 {
			delete(r.pendingOf, f.user)
		}
	}
	r.pending = slices.Delete(r.pending, 0, n)
}
