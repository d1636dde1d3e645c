package fetcher

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"carillon/job"
)

// serveFrames speaks only HTTP/2. For the nth request that it sees, it calls act, and hangs up if that returns false.
func serveFrames(t *testing.T, act func(n int32, frames *http2.Framer, stream uint32) bool) *server {
	config := &tls.Config{
		Certificates: []tls.Certificate{testCA.issue("127.0.0.1", time.Now().AddDate(0, 1, 0))}, NextProtos: []string{protocolHTTP2},
	}
	return serveTLS(t, config, func(s *server, conn net.Conn) {
		preface := make([]byte, len(http2.ClientPreface))
		if _, err := io.ReadFull(conn, preface); err != nil || string(preface) != http2.ClientPreface {
			return
		}
		frames := http2.NewFramer(conn, conn)
		_ = frames.WriteSettings()
		for frame, err := frames.ReadFrame(); err == nil; frame, err = frames.ReadFrame() {
			if head, ok := frame.(*http2.HeadersFrame); ok && !act(s.requests.Add(1), frames, head.StreamID) {
				return
			}
		}
	})
}

func writeOK(frames *http2.Framer, stream uint32, whole bool) error {
	var block bytes.Buffer
	_ = hpack.NewEncoder(&block).WriteField(hpack.HeaderField{Name: ":status", Value: "200"})
	return frames.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: block.Bytes(), EndHeaders: true, EndStream: whole})
}

// eachPath runs a test with a function that makes the tasks of a job with no destination, and again of one that has one.
func eachPath(t *testing.T, test func(t *testing.T, tasks func(at time.Time, n int, j job.Job) []job.Task)) {
	t.Run("no destination", func(t *testing.T) { test(t, tasksAt) })
	t.Run("destination", func(t *testing.T) {
		test(t, func(at time.Time, n int, j job.Job) []job.Task { return viaAt(at, job.Destination{}, n, j) })
	})
}

func TestAServerThatSpeaksOnlyHTTP2(t *testing.T) {
	eachPath(t, func(t *testing.T, tasks func(time.Time, int, job.Job) []job.Task) {
		const runs = 10
		s := serveFrames(t, func(_ int32, frames *http2.Framer, stream uint32) bool { return writeOK(frames, stream, true) == nil })
		f := newFetcher(t, Config{RootCAs: testCA.roots()})
		startAll(f.Prepare(tasks(time.Now().Add(200*time.Millisecond), runs, job.Job{URL: s.url}))).expect(t, runs, job.OK, job.Ran)
		if s.requests.Load() != runs {
			t.Errorf("%d requests", s.requests.Load())
		}
	})
}

func TestAnHTTP2RequestIsNeverSentAgain(t *testing.T) {
	for name, fault := range map[string]func(*http2.Framer, uint32) bool{
		"REFUSED_STREAM": func(f *http2.Framer, id uint32) bool { return f.WriteRSTStream(id, http2.ErrCodeRefusedStream) == nil },
		"INTERNAL_ERROR": func(f *http2.Framer, id uint32) bool { return f.WriteRSTStream(id, http2.ErrCodeInternal) == nil },
		"PROTOCOL_ERROR": func(f *http2.Framer, id uint32) bool { return f.WriteRSTStream(id, http2.ErrCodeProtocol) == nil },
		"GOAWAY":         func(f *http2.Framer, id uint32) bool { return f.WriteGoAway(max(id, 2)-2, http2.ErrCodeNo, nil) == nil },
		"CANCEL": func(f *http2.Framer, id uint32) bool { // In the middle of the answer.
			return writeOK(f, id, false) == nil && f.WriteRSTStream(id, http2.ErrCodeCancel) == nil
		},
		"without an answer": func(*http2.Framer, uint32) bool { return false },
	} {
		t.Run(name, func(t *testing.T) {
			eachPath(t, func(t *testing.T, tasks func(time.Time, int, job.Job) []job.Task) {
				s := serveFrames(t, func(n int32, frames *http2.Framer, stream uint32) bool {
					if n == 2 {
						return fault(frames, stream)
					}
					return writeOK(frames, stream, true) == nil
				})
				f, task := newFetcher(t, Config{RootCAs: testCA.roots()}), tasks(time.Now(), 1, job.Job{URL: s.url})[0]
				wantResult(t, do(t, f, task), job.OK, job.Ran)
				wantText(t, do(t, f, task), job.FailedOther, job.Ran, name)
				wantResult(t, do(t, f, task), job.OK, job.Ran)
				if s.requests.Load() != 3 {
					t.Errorf("3 runs made %d requests", s.requests.Load())
				}
			})
		})
	}
}

func TestAGoAwayBetweenRequestsCostsNoRun(t *testing.T) {
	s := serveFrames(t, func(_ int32, frames *http2.Framer, stream uint32) bool {
		return frames.WriteGoAway(stream, http2.ErrCodeNo, nil) == nil && writeOK(frames, stream, true) == nil
	})
	f := newFetcher(t, Config{RootCAs: testCA.roots()})
	for range 5 {
		wantResult(t, doVia(t, f, job.Destination{}, job.Job{URL: s.url}), job.OK, job.Ran)
	}
	if s.requests.Load() != 5 {
		t.Errorf("%d requests", s.requests.Load())
	}
}

func TestHTTP2KeepsToTheServersStreams(t *testing.T) {
	const streams, atOnce, runs = 10, 40, 600
	var arrived atomic.Int32
	full := make(chan struct{})
	s := serveWeb(t, secureH2, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if arrived.Add(1) == atOnce {
			close(full)
		}
		holding(full)(w, r)
	}, func(s *httptest.Server) { s.Config.HTTP2 = &http.HTTP2Config{MaxConcurrentStreams: streams} })
	f := newFetcher(t, Config{RootCAs: testCA.roots()})
	tasks := via(job.Destination{Concurrency: atOnce}, runs, job.Job{URL: s.URL, Method: job.Post, Body: "a=1"})
	startAll(f.Prepare(tasks)).expect(t, runs, job.OK, job.Ran)
	if s.requests.Load() != runs || s.connections.Load() > 2*atOnce {
		t.Errorf("%d requests on %d connections", s.requests.Load(), s.connections.Load())
	}
}

func TestCancellingOneStreamLeavesTheOthers(t *testing.T) {
	proceed := make(chan struct{})
	s, f := serveWeb(t, secureH2, holding(proceed)), newFetcher(t, Config{RootCAs: testCA.roots()})
	calls := f.Prepare(via(job.Destination{}, 5, job.Job{URL: s.URL}))
	w := startAll(calls)
	eventually(t, "all have arrived", func() bool { return s.requests.Load() == 5 })
	calls[0].Cancel()
	w.expect(t, 1, job.StatusUnknown, job.Cancelled)
	close(proceed)
	w.expect(t, 4, job.OK, job.Ran)
}

func TestHTTP2HasTheJobsLimitsAndRules(t *testing.T) {
	s := serveWeb(t, secureH2, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/large":
			_, _ = w.Write(make([]byte, 2*job.ChronosLimits().MaxSize))
		case "/stalled":
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		case "/silent":
			<-r.Context().Done()
		}
	})
	f := newFetcher(t, Config{RootCAs: testCA.roots()})
	for path, want := range map[string]job.Status{"/large": job.FailedSize, "/stalled": job.FailedTimeout, "/silent": job.FailedTimeout} {
		j := job.Job{URL: s.URL + path}
		if want == job.FailedTimeout {
			j.Timeout = 1
		}
		wantResult(t, doVia(t, f, job.Destination{}, j), want, job.Ran)
		wantResult(t, doVia(t, f, job.Destination{}, job.Job{URL: s.URL}), job.OK, job.Ran)
	}
}

func TestARequestIsTheSameInBothProtocols(t *testing.T) {
	seen := make(chan string, 1)
	note := func(_ http.ResponseWriter, r *http.Request) {
		host := strings.Split(r.Host, ":")[0] // The two servers differ in their ports.
		seen <- fmt.Sprintln(r.Method, host, r.RequestURI, r.Header, string(must(io.ReadAll(r.Body))))
	}
	old, modern, f := serveWeb(t, secure, note), serveWeb(t, secureH2, note), newFetcher(t, Config{RootCAs: testCA.roots()})
	for _, j := range []job.Job{
		{URL: ""},
		{URL: "//a//b?c[]=%20|ü"},
		{URL: "/?", Method: job.Head},
		{URL: "/", Method: job.Post},
		{URL: "/", Method: job.Put, Body: strings.Repeat("x", 200_000), Headers: pairs("Content-Type", "text/plain")},
		{URL: "/", Headers: pairs("Host", "other.test", "X-Twice", "1", "x-twice", "2", "Accept", "", "Cookie", "a=1; b=2")},
	} {
		var got []string
		path := j.URL
		for _, s := range []*webServer{old, modern} {
			j.URL = s.URL + path
			wantResult(t, doVia(t, f, job.Destination{}, j), job.OK, job.Ran)
			got = append(got, await(t, seen))
		}
		if got[0] != got[1] {
			t.Errorf("HTTP/1.1 has %.300s\nHTTP/2 has   %.300s", got[0], got[1])
		}
	}
}

func TestAServerThatStopsReadingCannotHoldARunForEver(t *testing.T) {
	t.Parallel()
	const window, frameSize = 1 << 30, 16 << 10
	s := serveFrames(t, func(_ int32, frames *http2.Framer, stream uint32) bool {
		_ = frames.WriteWindowUpdate(0, window)
		_ = frames.WriteWindowUpdate(stream, window)
		_ = writeOK(frames, stream, false)
		for tick := time.Tick(50 * time.Millisecond); frames.WriteData(stream, false, make([]byte, frameSize)) == nil; {
			<-tick
		}
		return false
	})
	task := via(job.Destination{}, 1, job.Job{URL: s.url, Method: job.Post, Body: strings.Repeat("x", 16<<20), Timeout: 2})[0]
	task.Limits.MaxSize = window
	w := startAll(newFetcher(t, Config{RootCAs: testCA.roots()}).Prepare([]job.Task{task}))
	if result := await(t, w.results); result.Status == job.OK {
		t.Errorf("got %+v", result)
	}
}
