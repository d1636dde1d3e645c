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

	"carillon/codec"
	"carillon/job"
)

// Saved responses are appended to segment files in their day's folder. A key is a segment's number
// and an offset in it. A frame there is a length, a checksum and a savedResponse. The first frame is
// a label, which has no response and names the segment's owner.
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

// frameOf puts the length and the checksum before a savedResponse.
func frameOf(saved savedResponse) []byte {
	saved.Version = int64(codec.Needs(&saved))
	body := codec.Encode(saved)
	data := make([]byte, 0, frameHeader+len(body))
	data = binary.BigEndian.AppendUint32(data, uint32(len(body)))
	data = binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(body))
	return append(data, body...)
}

// unframe is the inverse of frameOf. A crash, or a write that was dropped, leaves a hole or a torn
// frame, which is not whole.
func unframe(data []byte) (saved savedResponse, whole bool, err error) {
	if len(data) <= frameHeader || crc32.ChecksumIEEE(data[frameHeader:]) != binary.BigEndian.Uint32(data[4:]) {
		return saved, false, nil
	}
	err = codec.Decode(data[frameHeader:], &saved)
	return saved, true, errors.Join(checkVersion(saved.Version), err)
}

// SaveResponse keeps a copy of a response on this node, and returns its key, which may need all 63
// bits. It does not block: if too much is waiting for the disk, it drops the response and returns 0.
func (s *Store) SaveResponse(user job.UserID, planned int64, r *job.Response) (key int64) {
	data := frameOf(savedResponse{User: user, Planned: planned, Response: r})
	key, urgent := s.saved.add(user, dayOf(planned), data, s.config.Now())

	s.mu.Lock()
	defer s.mu.Unlock()
	if key == 0 {
		s.dropped++
		s.queue.lost = true
	}
	s.enqueued(gatherTime, urgent) // No log holds it, so a crash would lose it.
	return key
}

// writeResponses writes the pending frames, and counts those that it had to drop.
func (s *Store) writeResponses() (dropped int, failure error) {
	taken := s.saved.waiting() // Frames that arrive meanwhile belong to the next batch.
	defer s.saved.release(len(taken))
	bySegment := map[int64][]frame{}
	for _, f := range taken {
		bySegment[f.key>>offsetBits] = append(bySegment[f.key>>offsetBits], f)
	}
	for _, frames := range bySegment {
		if err := s.writeFrames(frames); err != nil {
			dropped, failure = dropped+len(frames), fmt.Errorf("save responses: %w", err)
		}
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
		// The label is written each time, since an earlier write may have failed.
		_, err = segment.WriteAt(labelOf(first.owner), 0)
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
	saved, whole, err := unframe(data)
	if err != nil {
		return nil, fmt.Errorf("read a saved response: %w", err)
	}
	if !whole || saved.User != user || saved.Planned != planned {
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
