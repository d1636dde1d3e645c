package fetcher

import (
	"bytes"
	"errors"
	"io"
	"time"

	"carillon/job"
)

const (
	// failureExcerpt is how much is kept of a failure's headers, and again of its body, for a job
	// that does not save its answers.
	failureExcerpt = 4 << 10
	// unpackWait is how long a result may be held up to unpack what is kept of its answer.
	unpackWait = time.Second
)

// sample is the start of an answer as it arrived. It is decoded only if it is to be kept.
type sample struct {
	headers, start []byte
	form           form
	room           int   // How many bytes of text may be kept.
	received       int64 // Of the body.
	cut            bool
}

// room is how many bytes of the headers and of the body may be kept.
func (r *reader) room() (headers, body int) {
	size := max(int(r.limits.MaxSize), 0)
	headers = min(len(r.headers), size)
	if r.save {
		return headers, size - headers
	}
	headers = min(headers, failureExcerpt)
	return headers, min(size-headers, failureExcerpt)
}

// sample copies out what was read. abandoned says that we hung up before the answer's end.
func (r *reader) sample(form form, abandoned bool) *sample {
	headers, room := r.room()
	return &sample{
		headers: bytes.Clone(r.headers[:headers]), start: bytes.Clone(r.body.start),
		form: form, room: room, received: r.body.size,
		cut: abandoned || headers < len(r.headers) || int64(len(r.body.start)) < r.body.size,
	}
}

// cost is about how many bytes the sample will take in history, at most.
func (s *sample) cost() int {
	if s.form.packed() {
		return len(s.headers) + s.room
	}
	return len(s.headers) + len(s.start)
}

// response is the sample as people should read it: unpacked and in UTF-8. What cannot be unpacked
// stays as it came.
func (s *sample) response(e effort) *job.Response {
	defer e.end()
	text := s.start
	if unpacked, ok := s.unpack(&e); ok {
		text = s.form.inUTF8(unpacked)
	}
	r := &job.Response{Headers: s.headers, Body: text}
	if s.cut || len(text) > s.room {
		r.Body, r.Cut, r.Received = wholeRunes(text[:min(len(text), s.room)]), true, s.received
	}
	return r
}

// unpack returns one byte more than there is room for, if the text has that many.
func (s *sample) unpack(e *effort) (text []byte, ok bool) {
	if !s.form.packed() {
		return s.start, true
	}
	from, err := s.form.unpack(bytes.NewReader(s.start), e)
	if err != nil {
		return nil, false
	}
	text, err = io.ReadAll(io.LimitReader(from, int64(s.room)+1))
	s.cut = s.cut || len(text) > s.room || len(text) > 0 && err != nil && !errors.Is(err, io.ErrUnexpectedEOF)
	return text, len(text) > 0 || err == nil
}
