package fetcher

import (
	"errors"
	"io"
	"math"
	"net/http"
	"time"

	"carillon/job"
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
	if b.size += int64(n); b.size > b.limit {
		b.err = errTooLarge
	}
	return n, b.err
}

// drain reads what is left. Its outcome is in b.err.
func (b *body) drain() { _, _ = io.Copy(io.Discard, b) }

// readBody reads the body to its end, and says why it fails the job's rules if it does.
func (r *reader) readBody(response *http.Response) (objection string, err error) {
	b, form := &r.body, formOf(response.Header)
	_, keep := r.room()
	b.from, b.limit, b.keep = response.Body, math.MaxInt64, keep+form.slack()
	if !r.limits.Truncate {
		b.limit = int64(r.limits.MaxSize) - int64(len(r.headers))
	}
	if b.limit < 0 || r.job.Method != job.Head && response.ContentLength > b.limit {
		// The verdict is in, but the start of an error page tells the user what went wrong.
		if r.conn.SetReadDeadline(time.Now().Add(min(excerptWait, time.Until(r.effort.deadline)))) == nil {
			b.limit = min(b.limit, int64(b.keep))
			b.drain()
		}
		return "", errTooLarge
	}

	rules := r.job.Success
	// If only hanging up ends the body, then only its compression can show that it broke off.
	unframed := response.ContentLength < 0 && len(response.TransferEncoding) == 0
	switch {
	case !r.job.Accepts(response.StatusCode):
	case rules.BodyContains != "" || rules.BodyLacks != "":
		objection, err = applyRules(b, form, rules, &r.effort)
	case unframed && form.packed() && !form.wide(): // That is not worth a wait for a seat.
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
	return "", r.cause(b.err)
}

// checkEnd reports a compressed body that stops short. Nothing else about it matters to a job without rules.
func checkEnd(b io.Reader, form form, e *effort) error {
	if text, err := form.unpack(b, e); err == nil {
		if _, err = io.Copy(io.Discard, text); errors.Is(err, io.ErrUnexpectedEOF) || interrupted(err) {
			return err
		}
	}
	return nil
}
