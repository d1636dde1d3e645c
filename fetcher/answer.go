package fetcher

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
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
	// excerptWait is how long we wait for the start of a body that is announced as too large.
	excerptWait = 250 * time.Millisecond
)

var (
	errTooLarge = errors.New("the answer is too large")
	errNoAnswer = errors.New("the server closed the connection without an answer")
	errNotHTTP  = failure{job.FailedURL, errors.New("the answer is not HTTP")}

	headRequest = &http.Request{Method: http.MethodHead}
)

// expectation says how to read an answer.
type expectation struct {
	deadline time.Time
	limits   job.Limits
	head     bool // The request was HEAD, so no body follows.
	keep     bool // The headers and body are needed.
	trace    *Trace
}

// answer is what came back, or as much of it as did.
type answer struct {
	firstByte time.Time
	status    int
	reason    string
	headers   []byte // As sent, without the status line and with the closing blank line.
	body      []byte
	truncated bool
}

// reader lets net/http parse an answer, and keeps and bounds the raw bytes of its head.
type reader struct {
	expectation
	conn   net.Conn
	buf    *bufio.Reader // Reads from this reader.
	raw    []byte
	inBody bool
	err    error // The last from Read. net/http may report a cut line as malformed instead.
}

var readers = sync.Pool{New: func() any { return &reader{buf: bufio.NewReaderSize(nil, bufferSize)} }}

func readAnswer(conn net.Conn, want expectation) (a answer, err error) {
	if err := conn.SetReadDeadline(want.deadline); err != nil {
		return a, err
	}
	r := readers.Get().(*reader)
	r.expectation, r.conn = want, conn
	r.buf.Reset(r)
	defer r.recycle()

	response, size, err := r.readHead(&a) //nolint:bodyclose // Closing a body would read all of it.
	if err != nil {
		return a, err
	}
	err = r.readBody(&a, response, int64(want.limits.MaxSize)-int64(size))
	return a, err
}

func (r *reader) recycle() {
	if cap(r.raw) <= 2*bufferSize {
		*r = reader{buf: r.buf, raw: r.raw[:0]}
		readers.Put(r)
	}
}

func (r *reader) Read(p []byte) (n int, err error) {
	limit := int(r.limits.MaxSize)
	if r.limits.Truncate {
		limit = max(limit, truncatedHead)
	}
	if !r.inBody && len(r.raw) > limit+headSlack {
		r.err = errTooLarge
		return 0, r.err
	}
	n, r.err = r.conn.Read(p)
	if !r.inBody {
		r.raw = append(r.raw, p[:n]...)
	}
	r.trace.received(p[:n])
	return n, r.err
}

// readHead reads past interim answers to the final one, and returns the size of its headers.
func (r *reader) readHead(a *answer) (*http.Response, int, error) {
	const protocol = "HTTP/"
	start, err := r.buf.Peek(len(protocol))
	if len(start) > 0 {
		a.firstByte = time.Now()
	}
	switch {
	case !strings.HasPrefix(protocol, string(start)):
		return nil, 0, errNotHTTP
	case errors.Is(err, io.EOF):
		return nil, 0, errNoAnswer
	case err != nil:
		return nil, 0, err
	}

	var request *http.Request
	if r.head {
		request = headRequest
	}
	for from := 0; ; {
		response, err := http.ReadResponse(r.buf, request)
		end := len(r.raw) - r.buf.Buffered()
		if err != nil {
			r.noteHead(a, r.raw[from:])
			return nil, 0, r.cause(err)
		}
		if code := response.StatusCode; code/100 != 1 || code == http.StatusSwitchingProtocols {
			a.status, r.inBody = code, true
			r.trace.headEnded(end)
			return response, r.noteHead(a, r.raw[from:end]), nil
		}
		from = end
	}
}

// cause prefers what stopped the reading to what the parser made of the remains.
func (r *reader) cause(parsing error) error {
	switch {
	case errors.Is(r.err, io.EOF):
		return io.ErrUnexpectedEOF
	case r.err != nil:
		return r.err
	}
	return parsing
}

// noteHead takes the reason phrase and headers from a head that may be incomplete, and returns the
// headers' size.
func (r *reader) noteHead(a *answer, head []byte) int {
	line, headers, _ := bytes.Cut(head, []byte("\n"))
	_, status, _ := bytes.Cut(line, []byte(" "))
	_, reason, _ := bytes.Cut(bytes.TrimSpace(status), []byte(" "))
	a.reason = string(bytes.TrimSpace(reason))
	if r.keep {
		a.headers = bytes.Clone(headers[:min(len(headers), max(int(r.limits.MaxSize), 0))])
	}
	return len(headers)
}

// readBody reads at most room bytes of the body. room is negative if the headers were too large.
func (r *reader) readBody(a *answer, response *http.Response, room int64) error {
	tooLarge := room < 0 || !r.head && response.ContentLength > room
	room = max(room, 0)
	if tooLarge && !r.limits.Truncate {
		// The verdict is in, but the start of an error page tells the user what went wrong.
		if r.keep && r.conn.SetReadDeadline(time.Now().Add(min(excerptWait, time.Until(r.deadline)))) == nil {
			a.body, _ = io.ReadAll(io.LimitReader(response.Body, room))
		}
		return errTooLarge
	}

	var n int64
	var err error
	if body := io.LimitReader(response.Body, room+1); r.keep {
		a.body, err = io.ReadAll(body)
		n = int64(len(a.body))
		a.body = a.body[:min(n, room)]
	} else {
		n, err = io.Copy(io.Discard, body)
	}
	switch a.truncated = n > room; {
	case a.truncated && r.limits.Truncate:
		return nil
	case a.truncated:
		return errTooLarge
	case err != nil:
		return r.cause(err)
	}
	return nil
}
