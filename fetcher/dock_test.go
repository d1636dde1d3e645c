package fetcher

import (
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"carillon/job"
)

// patientAnswer lets its connection be kept for longer than any test takes.
const patientAnswer = "HTTP/1.1 200 OK\r\nKeep-Alive: timeout=60\r\nContent-Length: 2\r\n\r\nok"

// answerEach sends text after every request on a connection.
func answerEach(text string) func(*server, net.Conn) {
	return func(s *server, conn net.Conn) {
		for s.read(conn) {
			_, _ = io.WriteString(conn, text)
		}
	}
}

// keptLinks lists the connections that the fetcher holds for its destinations.
func keptLinks(f *Fetcher) (links []link) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, g := range f.gates {
		for _, d := range g.docks {
			links = append(append(links, d.idle...), d.shared...)
		}
	}
	return links
}

func TestOnlyADestinationKeepsConnections(t *testing.T) {
	forEachScheme(t, func(t *testing.T, how string, f *Fetcher) {
		const runs = 20
		s := serveWeb(t, how, func(w http.ResponseWriter, r *http.Request) {
			if r.ProtoMajor == 1 && r.Close != (r.URL.Path == "/own") {
				t.Errorf("%s came with Connection: %q", r.URL.Path, r.Header.Get("Connection"))
			}
			if r.URL.Path == "/kept" && (r.ProtoMajor == 2) != (how == secureH2) {
				t.Errorf("it spoke %s", r.Proto)
			}
			w.Header().Set("Keep-Alive", "timeout=60")
		})
		for range runs {
			wantResult(t, doVia(t, f, job.Destination{}, job.Job{URL: s.URL + "/kept"}), job.OK, job.Ran)
		}
		kept := s.connections.Load()
		if kept > 2 { // HTTP/2 gives one up if this machine stalls for idleLimit.
			t.Errorf("%d runs in a row took %d connections", runs, kept)
		}
		for range runs {
			wantResult(t, do(t, f, taskFor(job.Job{URL: s.URL + "/own"})), job.OK, job.Ran)
		}
		if own := s.connections.Load() - kept; own < runs {
			t.Errorf("%d runs with no destination took %d connections", runs, own)
		}
	})
}

func TestARequestThatAKeptConnectionLosesIsNotSentAgain(t *testing.T) {
	s := serve(t, func(s *server, conn net.Conn) {
		reply(patientAnswer)(s, conn)
		s.read(conn)
	})
	f, j := newFetcher(t, Config{}), job.Job{URL: s.url}
	wantResult(t, doVia(t, f, job.Destination{}, j), job.OK, job.Ran)
	wantText(t, doVia(t, f, job.Destination{}, j), job.FailedOther, job.Ran, "without an answer")
	if s.requests.Load() != 2 || s.accepted.Load() != 1 {
		t.Errorf("%d requests on %d connections", s.requests.Load(), s.accepted.Load())
	}
	wantResult(t, doVia(t, f, job.Destination{}, j), job.OK, job.Ran)
}

func TestAConnectionThatWasClosedWhileKeptCostsNoRun(t *testing.T) {
	forEachScheme(t, func(t *testing.T, how string, f *Fetcher) {
		s := serveWeb(t, how, nil)
		wantResult(t, doVia(t, f, job.Destination{}, job.Job{URL: s.URL}), job.OK, job.Ran)
		links := keptLinks(f)
		s.CloseClientConnections()
		for _, l := range links {
			eventually(t, "the hanging up has arrived", func() bool {
				return l.h2 != nil && l.dead() || l.h2 == nil && l.poll(pollHangUp) != 0
			})
		}
		wantResult(t, doVia(t, f, job.Destination{}, job.Job{URL: s.URL}), job.OK, job.Ran)
		if s.requests.Load() != 2 {
			t.Errorf("%d requests", s.requests.Load())
		}
	})
}

func TestAConnectionInDoubtIsNotKept(t *testing.T) {
	for name, text := range map[string]string{
		"close":          "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n",
		"HTTP/1.0":       "HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n",
		"no patience":    "HTTP/1.1 200 OK\r\nKeep-Alive: timeout=0\r\nContent-Length: 0\r\n\r\n",
		"a stray answer": patientAnswer + "HTTP/1.1 500 Stray\r\nContent-Length: 0\r\n\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			s, f := serve(t, answerEach(text)), newFetcher(t, Config{})
			for range 2 {
				wantResult(t, doVia(t, f, job.Destination{}, job.Job{URL: s.url}), job.OK, job.Ran)
			}
			if s.accepted.Load() != 2 {
				t.Errorf("%d connections", s.accepted.Load())
			}
		})
	}
}

func TestALateAnswerIsNotTakenForTheNextRuns(t *testing.T) {
	s := serve(t, func(s *server, conn net.Conn) {
		if s.accepted.Load() > 1 {
			reply(okAnswer)(s, conn)
			return
		}
		s.read(conn)
		reply("HTTP/1.1 500 Late\r\nContent-Length: 0\r\n\r\n")(s, conn)
	})
	f := newFetcher(t, Config{})
	calls := f.Prepare(via(job.Destination{}, 1, job.Job{URL: s.url}))
	w := startAll(calls)
	eventually(t, "the request has arrived", func() bool { return s.requests.Load() == 1 })
	calls[0].Cancel()
	w.expect(t, 1, job.StatusUnknown, job.Cancelled)
	wantResult(t, doVia(t, f, job.Destination{}, job.Job{URL: s.url}), job.OK, job.Ran)
}

func TestKeptConnectionsAreGivenUp(t *testing.T) {
	forEachScheme(t, func(t *testing.T, how string, f *Fetcher) {
		s := serveWeb(t, how, nil)
		wantResult(t, doVia(t, f, job.Destination{Revision: 1}, job.Job{URL: s.URL}), job.OK, job.Ran)
		wantResult(t, doVia(t, f, job.Destination{Revision: 2}, job.Job{URL: s.URL}), job.OK, job.Ran)
		if s.connections.Load() != 2 {
			t.Error("a changed destination used the old connection")
		}
		eventually(t, "idle connections are closed", func() bool { return s.closed.Load() == 2 && f.Stats() == Stats{} })
	})
}

func TestUsersShareNoConnection(t *testing.T) {
	s, f := serve(t, answerEach(patientAnswer)), newFetcher(t, Config{})
	for _, user := range []job.UserID{1, 2, 1, 2} {
		wantResult(t, doVia(t, f, job.Destination{}, job.Job{User: user, URL: s.url}), job.OK, job.Ran)
	}
	if s.accepted.Load() != 2 {
		t.Errorf("%d connections", s.accepted.Load())
	}
}

// viaAt is via for tasks that are due at a later time.
func viaAt(at time.Time, d job.Destination, n int, j job.Job) []job.Task {
	tasks := via(d, n, j)
	for i := range tasks {
		tasks[i].At = at
	}
	return tasks
}
