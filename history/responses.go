package history

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"carillon/codec"
	"carillon/job"
)

// Saved responses are appended to segment files in their day's folder. A key is a segment's number
// and an offset in it. A frame there is a length, a checksum and a savedResponse.
const (
	segmentPrefix   = "saved-"
	offsetBits      = 24
	frameHeader     = 8
	maxPendingBytes = 32 << 20
)

type savedResponse struct {
	Version  int64         `cbor:"1,keyasint,omitzero"`
	User     job.UserID    `cbor:"2,keyasint,omitzero"`
	Planned  int64         `cbor:"3,keyasint,omitzero"`
	Response *job.Response `cbor:"4,keyasint,omitzero"`
}

type frame struct {
	key  int64
	day  day
	data []byte
}

func segmentName(d day, key int64) string {
	return filepath.Join(runsFolder(d).name(), segmentPrefix+strconv.FormatInt(key>>offsetBits, 10))
}

func segmentNumber(path string) int64 {
	number, _ := strconv.ParseInt(strings.TrimPrefix(filepath.Base(path), segmentPrefix), 10, 64)
	return number
}

func offsetOf(key int64) int64 { return key & (1<<offsetBits - 1) }

// responses hands out keys, and holds frames until they are written.
type responses struct {
	segmentBytes int64 // Space is freed a segment at a time, so a small limit needs small ones.

	mu           sync.Mutex
	segment      int64
	day          day
	offset       int64
	pending      []frame // In order of key.
	pendingBytes int
}

func newResponses(maxBytes, lastSegment int64) *responses {
	size := min(maxBytes/16, 1<<offsetBits)
	return &responses{segmentBytes: size, segment: lastSegment, offset: size}
}

func (r *responses) lastSegment() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.segment
}

// lastKey is that of the newest pending frame, or 0.
func (r *responses) lastKey() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.pending) == 0 {
		return 0
	}
	return r.pending[len(r.pending)-1].key
}

// add returns the frame's key, or 0 if there is no room, and whether room is getting short.
func (r *responses) add(d day, data []byte, nowMillis int64) (key int64, urgent bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pendingBytes+len(data) > maxPendingBytes {
		return 0, true
	}
	if r.offset >= r.segmentBytes || d != r.day {
		// The clock steps over any numbers that a crashed process used and never wrote down.
		r.segment, r.day, r.offset = max(r.segment+1, nowMillis/100), d, 0
	}
	key = r.segment<<offsetBits | r.offset
	r.offset += int64(len(data))
	r.pending = append(r.pending, frame{key, d, data})
	r.pendingBytes += len(data)
	return key, r.pendingBytes > maxPendingBytes/4
}

func (r *responses) find(key int64) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.IndexFunc(r.pending, func(f frame) bool { return f.key == key }); i >= 0 {
		return r.pending[i].data
	}
	return nil
}

// oldest returns the pending frames of the oldest segment that has any up to the given key.
func (r *responses) oldest(through int64) []frame {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := 0
	for n < len(r.pending) && r.pending[n].key>>offsetBits == r.pending[0].key>>offsetBits && r.pending[n].key <= through {
		n++
	}
	return r.pending[:n]
}

// release forgets frames that oldest returned.
func (r *responses) release(frames []frame) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range frames {
		r.pendingBytes -= len(f.data)
	}
	r.pending = slices.Delete(r.pending, 0, len(frames))
}

// SaveResponse keeps a copy of a response on this node, and returns its key, which may need all 63
// bits. It does not block: if 32 MiB are waiting for the disk, it drops the response and returns 0.
func (s *Store) SaveResponse(user job.UserID, planned int64, r *job.Response) (key int64) {
	body := codec.Encode(savedResponse{int64(codec.Needs(r)), user, planned, r})
	data := make([]byte, 0, frameHeader+len(body))
	data = binary.BigEndian.AppendUint32(data, uint32(len(body)))
	data = binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(body))
	key, urgent := s.saved.add(dayOf(planned), append(data, body...), s.config.Now().UnixMilli())

	s.mu.Lock()
	defer s.mu.Unlock()
	if key == 0 {
		s.dropped++
		s.queue.lost = true
	}
	s.enqueued(urgent)
	return key
}

// writeResponses writes the pending frames, and counts those that it had to drop.
func (s *Store) writeResponses() (dropped int, failure error) {
	through := s.saved.lastKey() // Frames that arrive meanwhile belong to the next batch.
	for frames := s.saved.oldest(through); len(frames) > 0; frames = s.saved.oldest(through) {
		if err := s.writeFrames(frames); err != nil {
			dropped, failure = dropped+len(frames), fmt.Errorf("save responses: %w", err)
		}
		s.saved.release(frames)
	}
	return dropped, failure
}

func (s *Store) writeFrames(frames []frame) error {
	first, last := frames[0], frames[len(frames)-1]
	bytes := last.key - first.key + int64(len(last.data))
	if err := s.checkRoom(bytes); err != nil {
		return err
	}
	defer s.grew(bytes)
	name := segmentName(first.day, first.key)
	return s.files.change(runsFolder(first.day), name, func() error {
		segment, err := os.OpenFile(filepath.Join(s.config.Dir, name), os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		for i := 0; i < len(frames) && err == nil; i++ {
			_, err = segment.WriteAt(frames[i].data, offsetOf(frames[i].key))
		}
		return errors.Join(err, segment.Close())
	})
}

// Response returns what SaveResponse was given with the same user and time, or nil if that is gone.
func (s *Store) Response(ctx context.Context, user job.UserID, planned, key int64) (*job.Response, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	data := s.saved.find(key)
	if data == nil {
		var err error
		data, err = readFrame(filepath.Join(s.config.Dir, segmentName(dayOf(planned), key)), offsetOf(key))
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, io.EOF) {
			return nil, fmt.Errorf("read a saved response: %w", err)
		}
	}
	// A crash, or a write that was dropped, leaves a hole or a torn frame.
	if len(data) <= frameHeader || crc32.ChecksumIEEE(data[frameHeader:]) != binary.BigEndian.Uint32(data[4:]) {
		return nil, nil
	}
	var saved savedResponse
	err := codec.Decode(data[frameHeader:], &saved)
	if err := errors.Join(checkVersion(saved.Version), err); err != nil {
		return nil, fmt.Errorf("read a saved response: %w", err)
	}
	if saved.User != user || saved.Planned != planned {
		return nil, nil
	}
	return saved.Response, nil
}

func readFrame(path string, offset int64) ([]byte, error) {
	segment, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer segment.Close()
	var length [4]byte
	if _, err := segment.ReadAt(length[:], offset); err != nil {
		return nil, err
	}
	data := make([]byte, min(frameHeader+int64(binary.BigEndian.Uint32(length[:])), maxPendingBytes))
	n, err := segment.ReadAt(data, offset)
	return data[:n], err
}
