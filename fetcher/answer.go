package fetcher

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"sync"
	"time"

	"carillon/job"
)

const (
	// bufferSize is small, as thousands of runs may be waiting with one each.
	bufferSize = 2 << 10
	// headSlack is room for the status lines, which do not count towards a job's size limit.
	headSlack = 4 << 10
	// truncatedHead is how long a head may be when the size limit only truncates.
	truncatedHead = 64 << 10
)

var (
	errTooLarge = errors.New("the answer is too large")
	errNoAnswer = errors.New("the server closed the connection without an answer")
	errNotHTTP  = failure{job.FailedURL, errors.New("the answer is not HTTP")}
	errH2C      = failure{job.FailedURL, errors.New("the server speaks only HTTP/2, which needs an https:// URL")}
)

// expectation says how to read an answer.
type expectation struct {
	job    *job.Job
	method job.Method // The job's, unless a redirect has changed it.
	limits job.Limits
	save   bool        // The answer is wanted even if the run succeeds.
	hidden job.Blanker // What must not be kept of it.
	trace  *Trace
	effort effort
}

// answer is what came back, or as much of it as did.
type answer struct {
	firstByte time.Time
	head
	// idle is how long the connection may wait for another request, or 0 if it must not get one.
	idle      time.Duration
	objection string  // Why the body fails the job's rules, if it does.
	sample    *sample // Nil if nothing came, or if the run succeeded and need not be saved.
}

// source is a connection, or one stream of it.
type source interface {
	io.Reader
	SetReadDeadline(time.Time) error
}

// reader reads one answer. It keeps the raw bytes of the head, which the job's size limit bounds.
type reader struct {
	expectation
	conn source
	buf  *bufio.Reader // Reads from this reader.
	raw  []byte        // All that has come while the head was being read, which may include the start of the body.
	// headers is the part of raw after the final status line, with the closing blank line.
	headers []byte
	framing framing
	body    body
	inBody  bool
	err     error // What ended the reading. It is repeated, since a bufio.Reader drops an error that it has peeked at.
}

var readers = sync.Pool{New: func() any { return &reader{buf: bufio.NewReaderSize(nil, bufferSize)} }}

// readAnswer reads an answer to its end, since a server may stop its work when the client hangs up.
func readAnswer(conn source, want expectation) (a answer, err error) {
	if err := conn.SetReadDeadline(want.effort.deadline); err != nil {
		return a, err
	}
	r := readers.Get().(*reader)
	r.expectation, r.conn = want, conn
	r.buf.Reset(r)
	defer r.recycle()

	err = r.readHead(&a)
	switch {
	case err != nil:
	case want.job.FollowRedirects && a.redirects():
		err = r.skipBody(&a.head)
	default:
		a.objection, err = r.readBody(&a.head)
	}
	if errors.Is(r.body.err, io.EOF) && r.buf.Buffered() == 0 && !r.framing.ambiguous {
		a.idle = a.idleLimit()
	}
	failed := err != nil || !want.job.Accepts(a.status) || a.objection != ""
	if len(r.headers) > 0 && (want.save || failed) {
		a.sample = r.sample(a.form, errors.Is(err, errTooLarge))
	}
	return a, err
}

// recycle returns the reader to the pool, unless a large answer has made its buffers grow.
func (r *reader) recycle() {
	r.effort.end()
	if cap(r.raw) <= 2*bufferSize && cap(r.body.start) <= 2*failureExcerpt {
		*r = reader{buf: r.buf, raw: r.raw[:0], body: body{start: r.body.start[:0]}}
		readers.Put(r)
	}
}

// Read fills buf from the connection.
func (r *reader) Read(p []byte) (n int, err error) {
	if r.err != nil {
		return 0, r.err
	}
	limit := int(r.limits.MaxSize)
	if r.limits.Truncate {
		limit = max(limit, truncatedHead)
	}
	if !r.inBody && len(r.raw) > limit+headSlack {
		r.err = errTooLarge
		return 0, r.err
	}
	n, r.err = r.conn.Read(p)
	if r.err == nil {
		r.err = r.effort.spend(max(n, readCost))
	}
	if !r.inBody {
		r.raw = append(r.raw, p[:n]...)
	}
	r.trace.received(p[:n])
	return n, r.err
}

// readHead reads past interim answers to the final one.
func (r *reader) readHead(a *answer) error {
	for {
		if err := r.expectHTTP(a); err != nil {
			return err
		}
		// An interim answer has no body, so one that announces a body leaves it unclear where the next head starts.
		afterAmbiguous := a.ambiguous || a.announcesBody()
		line, cut := r.line()
		h, invalid := parseStatusLine(line)
		h.ambiguous = h.ambiguous || afterAmbiguous || !hasProperEnd(line)
		a.head = h
		if err := cmp.Or(cut, invalid); err != nil {
			return err
		}
		from := r.consumed()
		if err := r.readFields(&a.head); err != nil {
			r.headers = r.raw[from:]
			return err
		}
		if !a.interim() {
			r.headers, r.inBody = r.raw[from:r.consumed()], true
			r.trace.headEnded(r.consumed())
			return a.settle(r.method)
		}
	}
}

// expectHTTP waits for the start of a status line. A server that speaks only HTTP/2 sends a SETTINGS frame instead.
func (r *reader) expectHTTP(a *answer) error {
	const protocol, settingsFrame = "HTTP/", 4
	start, err := r.buf.Peek(len(protocol))
	if len(start) > 0 && a.firstByte.IsZero() {
		a.firstByte = time.Now()
	}
	switch {
	case len(start) == len(protocol) && start[0] == 0 && start[3] == settingsFrame:
		return errH2C
	case !bytes.EqualFold(start, []byte(protocol[:len(start)])):
		return errNotHTTP
	case errors.Is(err, io.EOF):
		return errNoAnswer
	}
	return err
}

// readFields reads the headers, and the empty line after them. For curl any line that starts with CR is that.
func (r *reader) readFields(h *head) error {
	for {
		from := r.consumed()
		line, err := r.line()
		if err != nil {
			return err
		}
		if !hasProperEnd(line) {
			h.ambiguous = true
		}
		if line[0] == '\r' || line[0] == '\n' {
			return nil
		}
		for r.nextLineContinues() {
			if _, err := r.line(); err != nil {
				return err
			}
		}
		if err := h.addField(r.raw[from:r.consumed()]); err != nil {
			return err
		}
	}
}

func (r *reader) nextLineContinues() bool {
	next, _ := r.buf.Peek(1) // The next read repeats any error.
	return len(next) > 0 && isBlank(next[0])
}

// line returns the next line of a head, with its end.
func (r *reader) line() ([]byte, error) {
	from := r.consumed()
	for {
		if _, err := r.buf.ReadSlice('\n'); !errors.Is(err, bufio.ErrBufferFull) {
			return r.raw[from:r.consumed()], cutShort(err)
		}
	}
}

// consumed is how much of raw has been parsed.
func (r *reader) consumed() int { return len(r.raw) - r.buf.Buffered() }

// cutShort says why reading stopped where more was due. It is nil if err is.
func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
