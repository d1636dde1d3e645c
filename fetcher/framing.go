package fetcher

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strconv"
)

// maxTrailerLine is about what curl takes.
const maxTrailerLine = 4 << 10

var errChunks = errors.New("the answer's chunks are malformed")

// framing reads a body up to the end that its head gave it. If the connection ends sooner, the error
// is io.ErrUnexpectedEOF.
type framing struct {
	from    *bufio.Reader
	left    int64 // Of the body or of the present chunk, or unknownLength.
	chunked bool
	inChunk bool // A line end has to follow the data.
	odd     bool // As in head.
}

func framingOf(h *head, from *bufio.Reader) framing {
	if h.chunked {
		return framing{from: from, chunked: true}
	}
	return framing{from: from, left: h.length}
}

func (f *framing) Read(p []byte) (n int, err error) {
	if f.left == unknownLength {
		return f.from.Read(p)
	}
	if f.left == 0 && f.chunked {
		err = f.nextChunk()
	}
	if err == nil && f.left > 0 {
		n, err = f.from.Read(p[:min(int64(len(p)), f.left)])
		f.left -= int64(n)
	}
	switch {
	case f.left == 0 && !f.chunked:
		return n, io.EOF
	case errors.Is(err, io.EOF):
		return n, io.ErrUnexpectedEOF
	}
	return n, err
}

// nextChunk reads up to the next chunk's data, or after the last chunk, to the end of the answer.
func (f *framing) nextChunk() error {
	const maxDigits = 16
	if f.inChunk {
		switch rest, err := f.line(1); {
		case err != nil:
			return err
		case len(rest) > 0:
			return errChunks
		}
	}
	line, err := f.line(maxDigits + 1)
	if err != nil {
		return err
	}
	rest := bytes.TrimLeft(line, "0123456789abcdefABCDEF")
	digits := line[:len(line)-len(rest)]
	size, err := strconv.ParseInt(string(digits), 16, 64)
	// "0x10" must not pass for the last chunk.
	if err != nil || len(digits) > maxDigits || bytes.HasPrefix(bytes.ToLower(rest), []byte("x")) && size == 0 {
		return errChunks
	}
	f.odd = f.odd || len(rest) > 0 && rest[0] != ';'
	if f.left, f.inChunk = size, true; size > 0 {
		return nil
	}
	return f.skipTrailer()
}

func (f *framing) skipTrailer() error {
	for first := true; ; first = false {
		line, err := f.line(maxTrailerLine + 1)
		if err != nil {
			return err
		}
		if len(line) == 0 {
			f.chunked = false
			return nil
		}
		if _, err := checkField(line, first); err != nil || len(line) > maxTrailerLine || bytes.IndexByte(line, '\r') >= 0 {
			return errChunks
		}
	}
}

// line reads a line of any length, and returns at most keep bytes of it, without its end.
func (f *framing) line(keep int) ([]byte, error) {
	line, err := f.from.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		f.odd, line = true, bytes.Clone(line)
	}
	for errors.Is(err, bufio.ErrBufferFull) {
		var more []byte
		if more, err = f.from.ReadSlice('\n'); len(line) <= keep {
			line = append(line, more...)
		}
	}
	if err != nil {
		return nil, err
	}
	line, proper := bytes.CutSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
	f.odd = f.odd || !proper
	return line[:min(len(line), keep)], nil
}
