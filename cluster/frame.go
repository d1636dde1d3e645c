package cluster

import (
	"encoding/binary"
	"fmt"
	"io"

	"carillon/codec"
)

// writeFrame writes body behind its length, in one write.
func writeFrame(w io.Writer, body []byte) error {
	frame := binary.BigEndian.AppendUint32(make([]byte, 0, 4+len(body)), uint32(len(body)))
	_, err := w.Write(append(frame, body...))
	return err
}

// readFrame reads one frame and not a byte more.
func readFrame(r io.Reader, limit uint32) ([]byte, error) {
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

func send[T any](w io.Writer, message T) error { return writeFrame(w, codec.Encode(message)) }

func receive[T any](r io.Reader, limit uint32) (message T, err error) {
	body, err := readFrame(r, limit)
	if err == nil {
		err = codec.Decode(body, &message)
	}
	return message, err
}
