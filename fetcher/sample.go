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
	hidden         job.Blanker
	room           int   // How many bytes of text may be kept.
	received       int64 // Of the body.
	cut            bool  // The headers had more than is kept.
	more           bool  // The body had more than start.
	broken         bool  // The body did not come to its end.
}

// room is how many bytes of the headers and of the body are needed. Those of the body go beyond what is kept,
// so that a secret which starts within that can be seen whole.
func (r *reader) room() (headers, body int) {
	size := max(int(r.limits.MaxSize), 0)
	headers = min(len(r.headers), size)
	body = size - headers
	if !r.save {
		headers = min(headers, failureExcerpt)
		body = min(size-headers, failureExcerpt)
	}
	return headers, body + r.hidden.Reach()
}

// sample copies out what was read. abandoned says that we hung up before the answer's end.
func (r *reader) sample(form form, abandoned bool) *sample {
	kept, room := r.room()
	headers := r.headers
	if !r.hidden.Empty() {
		headers = blankHead(r.hidden, headers, r.inBody)
	}
	return &sample{
		headers: bytes.Clone(headers[:min(kept, len(headers))]), start: bytes.Clone(r.body.start),
		form: form, hidden: r.hidden, room: room - r.hidden.Reach(), received: r.body.size,
		cut: kept < len(r.headers), more: abandoned || int64(len(r.body.start)) < r.body.size,
		broken: !errors.Is(r.body.err, io.EOF),
	}
}

// cost is about how many bytes the sample will take in history, at most.
func (s *sample) cost() int {
	if s.form.packed() {
		return len(s.headers) + s.room
	}
	return len(s.headers) + len(s.start)
}

// response is the sample as people should read it: unpacked, in UTF-8 and without secrets. What cannot be
// unpacked stays as it came, unless the run has secrets.
func (s *sample) response(e effort) *job.Response {
	defer e.end()
	text, unpacked := s.unpack(&e)
	room := s.room
	switch {
	case !s.hidden.Empty() && len(s.start) > 0:
		text, room = s.blank(text, unpacked)
	case unpacked:
		text = s.form.inUTF8(text)
	default:
		text = s.start
	}
	r := &job.Response{Headers: s.headers, Body: text}
	if s.cut || s.more || len(text) > room {
		r.Body, r.Cut, r.Received = wholeRunes(text[:min(len(text), room)]), true, s.received
	}
	return r
}

// blank returns the text in UTF-8 and without secrets, and how much of that may be kept.
func (s *sample) blank(text []byte, unpacked bool) (_ []byte, room int) {
	blank := s.hidden.Blank
	if s.more || s.broken {
		blank = s.hidden.BlankStart
	}
	// The charset that is declared may be wrong, so secrets are looked for before it is applied too.
	blanked := blank(text)
	converted := s.form.inUTF8(blanked)
	if !unpacked || !isText(converted) {
		return []byte(notText), len(notText)
	}
	if !bytes.Equal(converted, blanked) {
		converted = blank(converted)
	}
	// A job's author can choose where we cut. Whether the text there was taken for the start of a secret
	// must not show, or the secret could be guessed letter by letter.
	room = s.room
	if s.more {
		room = max(min(room, len(text)-s.hidden.Reach()), 0)
	}
	return converted, room
}

// unpack returns one byte more than is needed, if the text has that many.
func (s *sample) unpack(e *effort) (text []byte, ok bool) {
	if !s.form.packed() {
		return s.start, true
	}
	from, err := s.form.unpack(bytes.NewReader(s.start), e)
	if err != nil {
		return nil, false
	}
	needed := s.room + s.hidden.Reach()
	text, err = io.ReadAll(io.LimitReader(from, int64(needed)+1))
	s.more = s.more || len(text) > needed || len(text) > 0 && err != nil && !errors.Is(err, io.ErrUnexpectedEOF)
	s.broken = s.broken || err != nil
	return text, len(text) > 0 || err == nil
}
