package fetcher

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"carillon/job"
)

const (
	// maxRequests is how many requests one HTTP/2 connection carries. nginx ends one after 1,000 and drops
	// those that were on their way by then, which we may not send again.
	maxRequests = 900
	// maxStreams bounds the runs that one broken connection takes with it.
	maxStreams = 128
	// streamWindow is how much of an answer may wait in memory for its turn to be read.
	streamWindow = 256 << 10
	// maxHeaderList bounds a head before the job's own limit can be applied to it.
	maxHeaderList = 256 << 10
	// stuckWrite is how long a server may take no byte before its connection is closed. A write that hangs
	// keeps the library from ending any of the connection's streams.
	stuckWrite = 10 * time.Second
)

// multiplex is an HTTP/2 connection. It uses net/http's ClientConn, which unlike a Transport never sends
// a request again, and speaks over a connection that we made.
type multiplex struct {
	client     *http.ClientConn
	conn       *watchedConn
	maxStreams int

	// The rest is guarded by Fetcher.mu.
	streams, requests int
	retired           bool // It takes no further request.
}

// startHTTP2 returns once the server's settings are known. Before that, it might refuse streams.
func startHTTP2(ctx context.Context, l *link) (*multiplex, error) {
	conn := &watchedConn{Conn: l.stream, tcp: l.tcp, settled: make(chan error, 1)}
	transport := &http.Transport{
		Protocols:              new(http.Protocols),
		DialContext:            func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxHeaderList,
		HTTP2:                  &http.HTTP2Config{MaxReceiveBufferPerStream: streamWindow, WriteByteTimeout: stuckWrite},
	}
	transport.Protocols.SetUnencryptedHTTP2(true) // The TLS is ours, so the transport is to add none.
	client, err := transport.NewClientConn(ctx, "http", "target:443")
	if err != nil {
		return nil, err
	}
	select {
	case err = <-conn.settled:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return nil, err
	}
	return &multiplex{client: client, conn: conn, maxStreams: min(client.Available(), maxStreams)}, nil
}

// join counts a request that is about to be sent.
func (m *multiplex) join() {
	m.streams++
	m.requests++
	m.retired = m.retired || m.requests >= maxRequests
}

// watchedConn notes when the server was last heard. It also tells when the library has acted on the server's
// first frame, which holds its settings: the library has no way to say so.
type watchedConn struct {
	net.Conn
	tcp     *net.TCPConn
	heard   atomic.Pointer[time.Time]
	settled chan error // Gets one value.

	// The rest belongs to the reader.
	opening []byte // The first frame's length field.
	read    int
}

func (c *watchedConn) Read(p []byte) (int, error) {
	// The library asks for more only when it has acted on the whole frames that it has.
	if c.pastFirstFrame() {
		c.settle(nil)
	}
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.heard.Store(new(time.Now()))
		c.opening = append(c.opening, p[:min(n, frameLengthSize-len(c.opening))]...)
		c.read += n
	}
	if err != nil {
		c.settle(err)
	}
	return n, err
}

// A frame starts with a header, which starts with the length of what follows the header.
const frameLengthSize, frameHeaderSize = 3, 9

func (c *watchedConn) pastFirstFrame() bool {
	if len(c.opening) < frameLengthSize {
		return false
	}
	length := int(c.opening[0])<<16 | int(c.opening[1])<<8 | int(c.opening[2])
	return c.read >= frameHeaderSize+length
}

func (c *watchedConn) settle(err error) {
	select {
	case c.settled <- err:
	default:
	}
}

// Close cannot block, as saying goodbye over TLS could.
func (c *watchedConn) Close() error {
	c.settle(errors.New("the server does not keep to the protocol"))
	return c.tcp.Close()
}

// stream is one request on an HTTP/2 connection. It reads as an HTTP/1 answer does, head and then body, so
// that the same code bounds, traces and judges both.
type stream struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	timer   *time.Timer
	written atomic.Bool // The request's head was handed to the connection.
	answer  io.Reader
	body    io.Closer
}

func newStream() *stream {
	s := &stream{}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	return s
}

// send writes the request, and waits for the head of its answer.
func (s *stream) send(m *multiplex, r *request, deadline time.Time) error {
	s.timer = time.AfterFunc(time.Until(deadline), func() { s.cancel(os.ErrDeadlineExceeded) })
	ctx := httptrace.WithClientTrace(s.ctx, &httptrace.ClientTrace{WroteHeaders: func() { s.written.Store(true) }})
	response, err := m.client.RoundTrip(forHTTP2(r).WithContext(ctx)) //nolint:bodyclose // end does.
	if err != nil {
		return s.cause(err)
	}
	var head bytes.Buffer
	fmt.Fprintf(&head, "HTTP/2 %d %s\r\n", response.StatusCode, http.StatusText(response.StatusCode))
	_ = response.Header.Write(&head) // A buffer takes everything.
	head.WriteString("\r\n")
	s.answer, s.body = io.MultiReader(&head, response.Body), response.Body
	return nil
}

func forHTTP2(r *request) *http.Request {
	out := &http.Request{
		Method: r.method.String(),
		URL:    &url.URL{Scheme: "https", Host: r.target.HostHeader, Opaque: r.target.Path},
		Header: http.Header{"User-Agent": nil}, // Or the library would add its own.
	}
	for _, h := range r.fields {
		switch name := http.CanonicalHeaderKey(h.Name); name {
		case "Connection", "Upgrade": // HTTP/2 forbids them.
		case "Host":
			out.URL.Host = h.Value
		default:
			out.Header[name] = append(out.Header[name], h.Value)
		}
	}
	if strings.HasPrefix(r.target.Path, "//") { // The library sends such a path as it is only if it follows the host.
		out.URL.Opaque = "//" + out.URL.Host + r.target.Path
	}
	if r.body != "" {
		out.Body, out.ContentLength = io.NopCloser(strings.NewReader(r.body)), int64(len(r.body))
	}
	return out
}

func (s *stream) Read(p []byte) (int, error) {
	if s.answer == nil {
		return 0, io.EOF
	}
	n, err := s.answer.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = s.cause(err)
	}
	return n, err
}

// cause puts the library's error in our terms.
func (s *stream) cause(err error) error {
	switch {
	case s.ctx.Err() != nil:
		return context.Cause(s.ctx)
	case errors.Is(err, io.ErrUnexpectedEOF) && s.answer == nil:
		return errNoAnswer
	case errors.Is(err, io.ErrUnexpectedEOF):
		return err
	}
	return failure{job.FailedOther, fmt.Errorf("HTTP/2: %w", err)}
}

func (s *stream) SetReadDeadline(t time.Time) error {
	s.timer.Reset(time.Until(t))
	return nil
}

// Close breaks the request off. Any goroutine may call it.
func (s *stream) Close() error {
	s.cancel(context.Canceled)
	return nil
}

// end frees the stream. If its answer was not read to the end, the server is told.
func (s *stream) end() {
	if s.body != nil {
		s.body.Close()
	}
	if s.timer != nil {
		s.timer.Stop()
	}
	s.Close()
}

// streamError has the fields of net/http's error for a stream that was reset, which is enough for errors.As.
type streamError struct {
	StreamID, Code uint32
	Cause          error
}

func (streamError) Error() string { return "the stream was reset" }

func needsHTTP1(err error) bool {
	const http11Required = 0xd
	var reset streamError
	return errors.As(err, &reset) && reset.Code == http11Required
}
