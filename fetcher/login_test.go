package fetcher

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"carillon/job"
)

const clientSecret = "cl1ent+s3cret/value"

// serveTokens hands out token-1, token-2 and so on.
func serveTokens(t *testing.T) *webServer {
	var issued atomic.Int32
	return serveWeb(t, plain, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"access_token": "token-%d", "expires_in": 3600}`, issued.Add(1))
	})
}

func loggingIn(tokenURL string, hosts ...string) job.Destination {
	return job.Destination{Hosts: hosts, OAuth2: job.OAuth2{TokenURL: tokenURL, ClientID: "cron", ClientSecret: clientSecret}}
}

// wanting answers 401 unless a request has the token.
func wanting(token string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}
}

// withLogin calls change on the login of the fetcher's only destination.
func withLogin(f *Fetcher, change func(*login)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, g := range f.gates {
		change(g.route.login)
	}
}

func TestOneTokenServesABurst(t *testing.T) {
	const runs = 200
	tokens, s := serveTokens(t), serveWeb(t, plain, wanting("token-1"))
	f := newFetcher(t, Config{Descriptors: 4}) // Runs that wait for the token must leave its request a socket.
	startAll(f.Prepare(via(loggingIn(tokens.URL, s.host()), runs, job.Job{URL: s.URL}))).expect(t, runs, job.OK, job.Ran)
	if tokens.requests.Load() != 1 {
		t.Errorf("%d tokens", tokens.requests.Load())
	}
}

func TestTheTokenRequest(t *testing.T) {
	long := strings.Repeat("t", 30_000)
	tokens := serveWeb(t, secure, func(w http.ResponseWriter, r *http.Request) {
		const want = "audience=billing&client_id=cron&client_secret=cl1ent%2Bs3cret%2Fvalue&grant_type=client_credentials&scope=read+write"
		if form := string(must(io.ReadAll(r.Body))); form != want { // It takes no Basic login.
			http.Error(w, `{"error": "invalid_client"}`, http.StatusUnauthorized)
			return
		}
		fmt.Fprintf(w, `{"access_token": %q}`, long)
	})
	s := serveWeb(t, secure, wanting(long))
	d := loggingIn(tokens.URL, s.host())
	d.TLS.CA, d.OAuth2.Scopes, d.OAuth2.Audience, d.OAuth2.ClientSecret = testCA.pem(), []string{"read", "write"}, "billing", "%secret:client%"
	secret := &job.Secret{Name: "client", Value: clientSecret, Hosts: job.Hosts{"127.0.0.1"}}
	wantResult(t, doVia(t, newFetcher(t, Config{}), d, job.Job{URL: s.URL}, secret), job.OK, job.Ran)
}

func TestATokenIsRenewedBeforeAFiringNeedsIt(t *testing.T) {
	tokens, s, f := serveTokens(t), serveWeb(t, plain, nil), newFetcher(t, Config{})
	d := loggingIn(tokens.URL, s.host())
	wantResult(t, doVia(t, f, d, job.Job{URL: s.URL}), job.OK, job.Ran)
	at := time.Now().Add(time.Minute)
	withLogin(f, func(l *login) { l.until = at.Add(-time.Second) })
	f.Prepare(viaAt(at, d, 1, job.Job{URL: s.URL}))
	eventually(t, "the next token is fetched", func() bool { return tokens.requests.Load() == 2 })
}

func TestHowLongATokenIsUsed(t *testing.T) {
	now := time.Now()
	for life, want := range map[time.Duration]time.Duration{
		-time.Second: minTokenUse, 20 * time.Second: 15 * time.Second, time.Hour: 59 * time.Minute, 1000 * time.Hour: maxTokenUse,
	} {
		var l login
		l.store(&oauth2.Token{AccessToken: "a", Expiry: now.Add(life)}, nil, now)
		if !l.settled(now.Add(want-1)) || l.settled(now.Add(want)) {
			t.Errorf("one that lives for %v is used for %v", life, l.until.Sub(now))
		}
	}
	var l login
	for _, want := range []time.Duration{1, 2, 4, 8, 8} {
		l.store(nil, errors.New("down"), now)
		if pause := l.retryAt.Sub(now); pause != want*time.Second {
			t.Errorf("the pause after a failure is %v, and should be %d s", pause, want)
		}
	}
}

func TestARejectedTokenIsDroppedAndItsRunNotRepeated(t *testing.T) {
	tokens, s, f := serveTokens(t), serveWeb(t, plain, wanting("token-2")), newFetcher(t, Config{})
	d, j := loggingIn(tokens.URL, s.host()), job.Job{URL: s.URL}
	wantResult(t, doVia(t, f, d, j), job.FailedHTTP, job.Ran)
	wantResult(t, doVia(t, f, d, j), job.OK, job.Ran)
	// A 401 for a job's own login says nothing about the token.
	wantResult(t, doVia(t, f, d, job.Job{URL: s.URL, Headers: pairs("Authorization", "Bearer mine")}), job.FailedHTTP, job.Ran)
	wantResult(t, doVia(t, f, d, j), job.OK, job.Ran)
	if s.requests.Load() != 4 || tokens.requests.Load() != 2 {
		t.Errorf("%d requests and %d tokens", s.requests.Load(), tokens.requests.Load())
	}
}

func TestAServerThatRejectsEveryTokenDoesNotFloodTheEndpoint(t *testing.T) {
	const runs = 100
	tokens, s, f := serveTokens(t), serveWeb(t, plain, wanting("none")), newFetcher(t, Config{})
	d := loggingIn(tokens.URL, s.host())
	d.Concurrency = 1
	startAll(f.Prepare(via(d, runs, job.Job{URL: s.URL}))).expect(t, runs, job.FailedHTTP, job.Ran)
	if n := tokens.requests.Load(); n < 2 || n > runs/2 {
		t.Errorf("%d tokens", n)
	}
}

func TestAnOldTokenServesWhileTheEndpointIsDown(t *testing.T) {
	var down atomic.Bool
	tokens := serveWeb(t, plain, func(w http.ResponseWriter, _ *http.Request) {
		if down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		fmt.Fprint(w, `{"access_token": "a-token"}`)
	})
	s, f := serveWeb(t, plain, wanting("a-token")), newFetcher(t, Config{})
	d, j := loggingIn(tokens.URL, s.host()), job.Job{URL: s.URL}
	wantResult(t, doVia(t, f, d, j), job.OK, job.Ran)

	down.Store(true)
	withLogin(f, func(l *login) { l.until = time.Now() })
	wantResult(t, doVia(t, f, d, j), job.OK, job.Ran)
	withLogin(f, func(l *login) { l.expires = time.Now() })
	wantText(t, doVia(t, f, d, j), job.FailedOther, job.Ran, "no OAuth2 token for destination api: the token endpoint answered 503")

	down.Store(false)
	withLogin(f, func(l *login) { l.retryAt = time.Now() })
	wantResult(t, doVia(t, f, d, j), job.OK, job.Ran)
}

func TestWithoutATokenNothingIsSentOrGivenAway(t *testing.T) {
	s := serveWeb(t, plain, nil)
	for _, c := range []struct{ answer, want string }{
		{"HTTP/1.1 401 " + clientSecret + "\r\n\r\n" + `{"error": "invalid_client", "error_description": "` + clientSecret + `"}`, "answered 401, invalid_client"},
		{"HTTP/1.1 400 No\r\n\r\n" + `{"error": "` + clientSecret + `"}`, "answered 400, with no token"},
		{"HTTP/1.1 307 Moved\r\nLocation: " + s.URL + "\r\n\r\n", "answered 307, with no token"},
		{"HTTP/1.1 200 OK\r\n\r\n" + clientSecret, "no usable access_token"},
		{"HTTP/1.1 200 OK\r\n\r\n" + `{"access_token": "a\r\nX-Smuggled: 1"}`, "no usable access_token"},
		{"HTTP/1.1 200 OK\r\n\r\n" + strings.Repeat("x", 2*maxTokenSize), "is over"},
		{basic("cron:"+clientSecret) + "\r\n\r\n", "is not HTTP"},
		{"", "without an answer"},
	} {
		result := doVia(t, newFetcher(t, Config{}), loggingIn(serve(t, reply(c.answer)).url, s.host()), job.Job{URL: s.URL})
		wantText(t, result, job.FailedOther, job.Ran, c.want)
		if strings.Contains(result.Text, "s3cret") || strings.Contains(result.Text, job.Hidden) {
			t.Errorf("the endpoint is quoted in %q", result.Text)
		}
	}
	if s.requests.Load() != 0 {
		t.Error("a request was sent")
	}
}

func TestARunThatWaitsForATokenCanBeCancelled(t *testing.T) {
	tokens, s, f := serve(t, stall("")), serveWeb(t, plain, nil), newFetcher(t, Config{})
	calls := f.Prepare(via(loggingIn(tokens.url, s.host()), 1, job.Job{URL: s.URL}))
	w := startAll(calls)
	eventually(t, "the token is asked for", func() bool { return tokens.requests.Load() == 1 })
	calls[0].Cancel()
	w.expect(t, 1, job.StatusUnknown, job.Cancelled)
}

func TestATokenMayHoldTheProxysPassword(t *testing.T) {
	tokens := serveWeb(t, plain, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"access_token": %q}`, proxyLogin) })
	s := serveWeb(t, plain, wanting(proxyLogin))
	f := newFetcher(t, Config{Proxy: nodeProxy(serveProxy(t, plain).withLogin())})
	wantResult(t, doVia(t, f, loggingIn(tokens.URL, s.host()), job.Job{URL: s.URL}), job.OK, job.Ran)
}

func TestTheTokenEndpointPassesTheGuard(t *testing.T) {
	s := serveWeb(t, plain, nil)
	result := doVia(t, guardedFetcher(t, Config{}), loggingIn(serveForbidden(t).url, s.host()), job.Job{URL: s.URL})
	wantText(t, result, job.FailedOther, job.Refused, "not a public address")
}
