package fetcher

import (
	"errors"
	"fmt"
	"io"
	"math"
	"time"
)

// excerptWait is how long we wait for the start of a body that is announced as too large.
const excerptWait = 250 * time.Millisecond

// body is an answer's body as it arrives, less any chunk framing. It keeps the start and counts the rest.
type body struct {
	from  io.Reader
	limit int64 // More bytes than this are errTooLarge.
	keep  int
	start []byte
	size  int64
	err   error // What ended it. A decoder may report that in words of its own.
}

func (b *body) Read(p []byte) (n int, err error) {
	if b.err != nil {
		return 0, b.err
	}
	n, b.err = b.from.Read(p)
	b.start = append(b.start, p[:min(n, b.keep-len(b.start))]...)
	b.size += int64(n)
	if b.size > b.limit {
		b.err = errTooLarge
	}
	return n, b.err
}

// drain reads what is left. Its outcome is in b.err.
func (b *body) drain() { _, _ = io.Copy(io.Discard, b) }

func (r *reader) overHTTP2() bool {
	_, is := r.conn.(*stream)
	return is
}

func (r *reader) openBody(h *head) *body {
	r.framing = framingOf(h, r.buf)
	if r.overHTTP2() { // The library checks the length, and the stream ends with the body.
		r.framing = framing{from: r.buf, left: unknownLength}
	}
	_, keep := r.room()
	r.body.from, r.body.limit, r.body.keep = &r.framing, math.MaxInt64, keep+h.form.slack()
	return &r.body
}

// skipBody passes over the body of a redirect. Like curl, it does not wait for one if the connection ends with it.
func (r *reader) skipBody(h *head) error {
	if !r.overHTTP2() && h.idleLimit() == 0 {
		return nil
	}
	b := r.openBody(h)
	b.drain()
	if errors.Is(b.err, io.EOF) {
		return nil
	}
	return b.err
}

// readBody reads the body to its end, and says why it fails the job's rules if it does.
func (r *reader) readBody(h *head) (objection string, err error) {
	b, form := r.openBody(h), h.form
	if !r.limits.Truncate {
		b.limit = int64(r.limits.MaxSize) - int64(len(r.headers))
	}
	if b.limit < 0 || h.length > b.limit {
		// The verdict is in, but the start of an error page tells the user what went wrong.
		wait := min(excerptWait, time.Until(r.effort.deadline))
		if err := r.conn.SetReadDeadline(time.Now().Add(wait)); err == nil {
			b.limit = min(b.limit, int64(b.keep))
			b.drain()
		}
		return "", errTooLarge
	}

	rules := r.job.Success
	switch {
	case !r.job.Accepts(h.status): // The run has failed whatever the body says.
	case rules.BodyContains != "" || rules.BodyLacks != "":
		objection, err = applyRules(b, form, rules, &r.effort)
	case h.transfer.packed():
		err = checkTransfer(b, h.transfer, &r.effort)
	case !h.framed() && form.packed() && !form.wide():
		// A body with no length ends when the server hangs up, so only its compression can show that it broke off.
		// Brotli and zstd are left unchecked, as their decoders take so much memory that runs must queue for them.
		err = checkEnd(b, form, &r.effort)
	}
	r.effort.leaveSeat()
	b.drain()
	switch {
	case errors.Is(b.err, io.EOF):
		return objection, err
	case errors.Is(b.err, errTooLarge):
		return "", errTooLarge
	}
	return "", b.err
}

// checkTransfer reports a body that is not in its Transfer-Encoding.
func checkTransfer(b io.Reader, transfer form, e *effort) error {
	text, err := transfer.unpack(b, e)
	if err == nil {
		_, err = io.Copy(io.Discard, text)
	}
	if err != nil {
		return fmt.Errorf("cannot undo the answer's Transfer-Encoding: %w", err)
	}
	return nil
}

// checkEnd reports a compressed body that stops short. Nothing else about it matters to a job without rules.
func checkEnd(b io.Reader, form form, e *effort) error {
	text, err := form.unpack(b, e)
	if err != nil {
		return nil //nolint:nilerr // A body that is not what it claims to be says nothing about its end.
	}
	_, err = io.Copy(io.Discard, text)
	if errors.Is(err, io.ErrUnexpectedEOF) || interrupted(err) {
		return err
	}
	return nil
}
