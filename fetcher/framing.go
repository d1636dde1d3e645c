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
	chunked bool  // It is false again once the last chunk and the trailers have been read.
	inChunk bool  // A line end has to follow the data.
	// ambiguous says that another reader might see the chunks end elsewhere.
	ambiguous bool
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
		surplus, err := f.line(1)
		if err != nil {
			return err
		}
		if len(surplus) > 0 {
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
	// curl ignores whatever follows the digits, but a size such as "0x10" must not pass for the last chunk's.
	prefixed := size == 0 && len(rest) > 0 && (rest[0] == 'x' || rest[0] == 'X')
	if err != nil || len(digits) > maxDigits || prefixed {
		return errChunks
	}
	if len(rest) > 0 && rest[0] != ';' {
		f.ambiguous = true
	}
	f.left, f.inChunk = size, true
	if size == 0 {
		return f.skipTrailers()
	}
	return nil
}

func (f *framing) skipTrailers() error {
	for first := true; ; first = false {
		line, err := f.line(maxTrailerLine + 1)
		switch {
		case err != nil:
			return err
		case len(line) == 0:
			f.chunked = false
			return nil
		case len(line) > maxTrailerLine, bytes.ContainsAny(line, "\r\x00"):
			return errChunks
		case isBlank(line[0]) && !first: // It continues the trailer before it.
			f.ambiguous = true
		case checkField(line) != nil:
			return errChunks
		}
	}
}

// line reads a line of any length, and returns at most keep bytes of it, without its end.
func (f *framing) line(keep int) ([]byte, error) {
	line, err := f.from.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		f.ambiguous = true // We will not see all of it.
		line = bytes.Clone(line)
	}
	for errors.Is(err, bufio.ErrBufferFull) {
		var more []byte
		more, err = f.from.ReadSlice('\n')
		if len(line) <= keep {
			line = append(line, more...)
		}
	}
	if err != nil {
		return nil, err
	}
	if !hasProperEnd(line) {
		f.ambiguous = true
	}
	line = bytes.TrimRight(line, "\r\n")
	return line[:min(len(line), keep)], nil
}

// hasProperEnd reports whether a line ends in CR LF, and has no other CR.
func hasProperEnd(line []byte) bool {
	text, found := bytes.CutSuffix(line, []byte("\r\n"))
	return found && bytes.IndexByte(text, '\r') < 0
}
