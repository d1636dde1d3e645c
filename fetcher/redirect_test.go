package fetcher

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"carillon/job"
)

// forwarding redirects to the query's "to" with its "status". It passes a request without one to last, if that is set.
func forwarding(last http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if status, err := strconv.Atoi(r.URL.Query().Get("status")); err == nil {
			w.Header().Set("Location", r.URL.Query().Get("to"))
			w.WriteHeader(status)
		} else if last != nil {
			last(w, r)
		}
	}
}

func (s *webServer) redirecting(status int, to string) string {
	return fmt.Sprintf("%s/?status=%d&to=%s", s.URL, status, url.QueryEscape(to))
}

func TestTenRedirectsAreFollowedAndNoMore(t *testing.T) {
	for how := range strings.FieldsSeq(anyScheme) {
		eachPath(t, func(t *testing.T, tasks func(time.Time, int, job.Job) []job.Task) {
			s := serveWeb(t, how, func(w http.ResponseWriter, r *http.Request) {
				if left, err := strconv.Atoi(r.URL.Path[1:]); err != nil {
					http.Redirect(w, r, r.URL.Path, http.StatusFound)
				} else if left > 0 {
					http.Redirect(w, r, strconv.Itoa(left-1), http.StatusFound)
				}
			})
			f := newFetcher(t, Config{RootCAs: testCA.roots()})
			run := func(path string, follow bool, requests int32) job.Result {
				s.requests.Store(0)
				w := startAll(f.Prepare(tasks(time.Now(), 1, job.Job{URL: s.URL + path, FollowRedirects: follow})))
				result := await(t, w.results)
				if s.requests.Load() != requests || w.permits.Load() != 1 {
					t.Errorf("%s took %d requests and %d permits", path, s.requests.Load(), w.permits.Load())
				}
				return result
			}
			wantResult(t, run("/1", false, 1), job.FailedHTTP, job.Ran)
			if result := run("/10", true, 11); result.Status != job.OK || result.URL != s.URL+"/0" {
				t.Errorf("got %+v", result)
			}
			wantText(t, run("/11", true, 11), job.FailedHTTP, job.Ran, "more than 10 redirects")
			wantText(t, run("/loop", true, 11), job.FailedHTTP, job.Ran, "more than 10 redirects")
		})
	}
}

func TestARedirectsMethodAndBody(t *testing.T) {
	seen := make(chan string, 1)
	s, f := serveWeb(t, plain, forwarding(func(_ http.ResponseWriter, r *http.Request) {
		seen <- strings.TrimSpace(r.Method + " " + string(must(io.ReadAll(r.Body))))
	})), newFetcher(t, Config{})
	for _, c := range []struct {
		status int
		method job.Method
		want   string
	}{
		{301, job.Post, "GET"}, {302, job.Post, "GET"}, {303, job.Put, "GET"}, {303, job.Head, "HEAD"},
		{302, job.Put, "PUT a=1"}, {307, job.Post, "POST a=1"}, {308, job.Post, "POST a=1"},
	} {
		j := job.Job{URL: s.redirecting(c.status, "/end"), Method: c.method, Body: "a=1", FollowRedirects: true}
		wantResult(t, doVia(t, f, job.Destination{}, j), job.OK, job.Ran)
		if got := await(t, seen); got != c.want {
			t.Errorf("a %d made %q of a %v", c.status, got, c.method)
		}
	}
}

func TestEachHopPassesTheGuard(t *testing.T) {
	eachPath(t, func(t *testing.T, tasks func(time.Time, int, job.Job) []job.Task) {
		s, forbidden := serveWeb(t, plain, forwarding(nil)), serveForbidden(t)
		f := guardedFetcher(t, Config{DNSServer: serveNames(t, map[string][]string{"private.test.": {forbiddenHost}})})
		following := func(to string) job.Result {
			return do(t, f, tasks(time.Now(), 1, job.Job{URL: s.redirecting(302, s.redirecting(307, to)), FollowRedirects: true})[0])
		}
		// A request has left, so the run counts as one that ran.
		wantText(t, following(forbidden.url), job.FailedConnect, job.Ran, "after a redirect: "+forbiddenHost+" is not a public address")
		wantText(t, following(strings.Replace(forbidden.url, forbiddenHost, "private.test", 1)), job.FailedConnect, job.Ran, "not a public")
		wantText(t, following(strings.Replace(s.URL, "http", "ftp", 1)), job.FailedHTTP, job.Ran, "cannot follow the redirect")
	})
}

// clientCertificate is a destination's settings for testCA, and a certificate of that authority.
func clientCertificate() job.DestinationTLS {
	pair := testCA.issue("127.0.0.1", time.Now().AddDate(0, 1, 0))
	return job.DestinationTLS{
		CA:   testCA.pem(),
		Cert: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})),
		Key:  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey))})),
	}
}

func askingForCertificates(how tls.ClientAuthType) func(*httptest.Server) {
	return func(s *httptest.Server) { s.TLS.ClientAuth, s.TLS.ClientCAs = how, testCA.roots() }
}

func TestAClientCertificateAndAPrivateAuthority(t *testing.T) {
	for _, how := range []string{secure, secureH2} {
		s := serveWeb(t, how, nil, askingForCertificates(tls.RequireAndVerifyClientCert))
		f, j := newFetcher(t, Config{RootCAs: testCA.roots()}), job.Job{URL: s.URL}
		d := job.Destination{Hosts: job.Hosts{s.host()}, TLS: clientCertificate(), Revision: 1}
		wantResult(t, doVia(t, f, d, j), job.OK, job.Ran)
		// Neither the connection nor its TLS session may serve a job that has no certificate.
		wantResult(t, do(t, f, taskFor(j)), job.FailedOther, job.Ran)
		d.TLS, d.Revision = job.DestinationTLS{CA: testCA.pem()}, 2
		wantResult(t, doVia(t, f, d, j), job.FailedOther, job.Ran)
		d.TLS, d.Revision = clientCertificate(), 3
		d.TLS.CA = newAuthority().pem()
		wantText(t, doVia(t, f, d, j), job.FailedOther, job.Ran, "unknown authority")
		if s.requests.Load() != 1 {
			t.Errorf("%d requests", s.requests.Load())
		}
	}
}

func TestWhatARedirectCarries(t *testing.T) {
	seen := make(chan string, 1)
	serveNoting := func(how string) *webServer {
		return serveWeb(t, how, forwarding(func(_ http.ResponseWriter, r *http.Request) {
			var carried []string
			for _, name := range []string{"Authorization", "Cookie", "X-Secret", "X-Plain"} {
				if r.Header.Get(name) != "" {
					carried = append(carried, name)
				}
			}
			if r.TLS != nil && len(r.TLS.PeerCertificates) > 0 {
				carried = append(carried, "certificate")
			}
			seen <- strings.Join(carried, " ")
		}), askingForCertificates(tls.RequestClientCert))
	}
	home, sibling, stranger, open := serveNoting(secureH2), serveNoting(secure), serveNoting(secureH2), serveNoting(plain)
	hosts := job.Hosts{home.host(), sibling.host(), open.host()}
	secret := &job.Secret{Name: "key", Value: "a-long-secret-value", Hosts: hosts}
	d := loggingIn(serveTokens(t).URL, hosts...)
	d.TLS = clientCertificate()
	f := newFetcher(t, Config{RootCAs: testCA.roots()})
	headers := pairs("Cookie", "a=1", "X-Secret", "%secret:key%", "X-Plain", "1")

	for to, want := range map[string]string{
		home.URL:                           "Authorization Cookie X-Secret X-Plain certificate",
		sibling.URL:                        "Authorization X-Secret X-Plain certificate",
		stranger.URL:                       "X-Plain",
		open.URL:                           "X-Plain",
		open.redirecting(302, sibling.URL): "X-Plain",
	} {
		j := job.Job{URL: home.redirecting(302, to), Headers: headers, FollowRedirects: true}
		wantResult(t, doVia(t, f, d, j, secret), job.OK, job.Ran)
		if got := await(t, seen); got != want {
			t.Errorf("%s got %q, and should get %q", to, got, want)
		}
	}

	for _, j := range []job.Job{
		{URL: home.URL, Auth: job.Auth{Enable: true, User: "me", Password: "pw"}},
		{URL: home.URL, Headers: pairs("Authorization", "Bearer mine")},
		{URL: strings.Replace(home.URL, "//", "//me:pw@", 1)},
	} {
		j.FollowRedirects = true
		start := j.URL + "/?status=302&to="
		for to, want := range map[string]string{"/end": "Authorization", sibling.URL: ""} {
			j.URL = start + to
			wantResult(t, do(t, f, taskFor(j)), job.OK, job.Ran)
			if got := await(t, seen); got != want {
				t.Errorf("%s got %q", j.URL, got)
			}
		}
	}

	before := stranger.requests.Load()
	for text, j := range map[string]job.Job{
		"may not go to":    {URL: home.redirecting(307, stranger.URL), Method: job.Post, Body: "k=%secret:key%"},
		"repeats a secret": {URL: home.redirecting(302, stranger.URL+"/") + "%secret:key%"},
		"repeats a token":  {URL: home.redirecting(302, stranger.URL+"/token-1")},
	} {
		j.FollowRedirects = true
		wantText(t, doVia(t, f, d, j, secret), job.FailedOther, job.Ran, text)
	}
	if stranger.requests.Load() != before {
		t.Error("a refused hop was sent")
	}
}

func TestLocations(t *testing.T) {
	base := must(job.ParseURL("https://a.test:8443/b/c?d=/e"))
	for location, want := range map[string]string{
		"x":                "https://a.test:8443/b/x",
		"../x y?q=a b#top": "https://a.test:8443/x%20y?q=a+b",
		"/100%":            "https://a.test:8443/100%",
		"?q":               "https://a.test:8443/b/c?q",
		"#top":             "https://a.test:8443/b/c?d=/e",
		"//b.test":         "https://b.test/",
		"HTTP://b.test/":   "http://b.test/",
		"mailto:me@b.test": "",
	} {
		got := ""
		if target, err := job.ParseURL(resolveLocation(base, location)); err == nil {
			got = target.Origin() + target.Path
		}
		if got != want {
			t.Errorf("%q leads to %q, and should lead to %q", location, got, want)
		}
	}
}

func FuzzLocation(f *testing.F) {
	for _, seed := range []string{"", "../a?b#c", "//b.test", "http:b.test", "@b.test", "?@b.test"} {
		f.Add(seed)
	}
	base := must(job.ParseURL("https://a.test/b/c"))
	f.Fuzz(func(t *testing.T, location string) {
		target, err := job.ParseURL(resolveLocation(base, location))
		relative := !hasScheme.MatchString(location) && !strings.HasPrefix(location, "//")
		if err == nil && (strings.ContainsAny(target.Path, " \r\n") || relative && target.Origin() != base.Origin()) {
			t.Errorf("%q leads to %+v", location, target)
		}
	})
}
