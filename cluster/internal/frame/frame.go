// Package frame splits a stream into messages, each behind its length as four big-endian bytes. Peer
// connections, snapshots and backups all use it.
package frame

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
)

// Append appends body behind its length.
func Append(to, body []byte) []byte {
	return append(binary.BigEndian.AppendUint32(slices.Grow(to, 4+len(body)), uint32(len(body))), body...)
}

// Write writes a frame in one write.
func Write(w io.Writer, body []byte) error {
	_, err := w.Write(Append(nil, body))
	return err
}

// Read reads one frame and not a byte more, so the stream can be handed on afterwards.
func Read(r io.Reader, limit uint32) ([]byte, error) {
	var header [4]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(header[:])
	if size > limit {
		return nil, fmt.Errorf("a frame of %d bytes is over the limit of %d", size, limit)
	}
	body := make([]byte, size)
	_, err := io.ReadFull(r, body)
	return body, err
}
