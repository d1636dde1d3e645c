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
)

var (
	errTooLarge = errors.New("the answer is too large")
	errNoAnswer = errors.New("the server closed the connection without an answer")
	errNotHTTP  = failure{job.FailedURL, errors.New("the answer is not HTTP")}

	headRequest = &http.Request{Method: http.MethodHead}
)

// expectation says how to read an answer.
type expectation struct {
	job    *job.Job
	limits job.Limits
	save   bool // The answer is wanted even if the run succeeds.
	trace  *Trace
	effort effort
}

// answer is what came back, or as much of it as did.
type answer struct {
	firstByte time.Time
	status    int
	reason    string
	objection string  // Why the body fails the job's rules, if it does.
	sample    *sample // Nil if nothing came, or if the run succeeded and need not be saved.
}

// reader lets net/http parse an answer, and keeps and bounds the raw bytes of its head.
type reader struct {
	expectation
	conn net.Conn
	buf  *bufio.Reader // Reads from this reader.
	raw  []byte
	// headers is the part of raw after the final status line, with the closing blank line.
	headers []byte
	body    body
	inBody  bool
	err     error // The last from Read. net/http may report a cut line as malformed instead.
}

var readers = sync.Pool{New: func() any { return &reader{buf: bufio.NewReaderSize(nil, bufferSize)} }}

// readAnswer reads an answer to its end, since a server may stop its work when the client hangs up.
func readAnswer(conn net.Conn, want expectation) (a answer, err error) {
	if err := conn.SetReadDeadline(want.effort.deadline); err != nil {
		return a, err
	}
	r := readers.Get().(*reader)
	r.expectation, r.conn = want, conn
	r.buf.Reset(r)
	defer r.recycle()

	var header http.Header
	response, err := r.readHead(&a) //nolint:bodyclose // Closing a body would read all of it.
	if err == nil {
		header = response.Header
		a.objection, err = r.readBody(response)
	}
	failed := err != nil || !want.job.Accepts(a.status) || a.objection != ""
	if len(r.headers) > 0 && (want.save || failed) {
		a.sample = r.sample(header, errors.Is(err, errTooLarge))
	}
	return a, err
}

func (r *reader) recycle() {
	r.effort.end()
	if cap(r.raw) <= 2*bufferSize && cap(r.body.start) <= 2*failureExcerpt {
		*r = reader{buf: r.buf, raw: r.raw[:0], body: body{start: r.body.start[:0]}}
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
func (r *reader) readHead(a *answer) (*http.Response, error) {
	const protocol = "HTTP/"
	start, err := r.buf.Peek(len(protocol))
	if len(start) > 0 {
		a.firstByte = time.Now()
	}
	switch {
	case !strings.HasPrefix(protocol, string(start)):
		return nil, errNotHTTP
	case errors.Is(err, io.EOF):
		return nil, errNoAnswer
	case err != nil:
		return nil, err
	}

	var request *http.Request
	if r.job.Method == job.Head {
		request = headRequest
	}
	for from := 0; ; {
		response, err := http.ReadResponse(r.buf, request)
		end := len(r.raw) - r.buf.Buffered()
		if err != nil {
			r.noteHead(a, r.raw[from:])
			return nil, r.cause(err)
		}
		if code := response.StatusCode; code/100 != 1 || code == http.StatusSwitchingProtocols {
			a.status, r.inBody = code, true
			r.trace.headEnded(end)
			r.noteHead(a, r.raw[from:end])
			return response, nil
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

// noteHead takes the reason phrase and headers from a head that may be incomplete.
func (r *reader) noteHead(a *answer, head []byte) {
	line, headers, _ := bytes.Cut(head, []byte("\n"))
	_, status, _ := bytes.Cut(line, []byte(" "))
	_, reason, _ := bytes.Cut(bytes.TrimSpace(status), []byte(" "))
	a.reason, r.headers = string(bytes.TrimSpace(reason)), headers
}
