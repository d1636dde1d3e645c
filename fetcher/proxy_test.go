package fetcher

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"carillon/job"
	"carillon/testenv"
)

// forbiddenHost is a loopback address that the guard of a guardedFetcher refuses.
const forbiddenHost = "127.0.0.2"

func guardedFetcher(t *testing.T, config Config) *Fetcher {
	f := newFetcher(t, config)
	f.dialer.guard = guardOf("127.0.0.1/32")
	return f
}

func listenForbidden(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", forbiddenHost+":0")
	if err != nil {
		testenv.SkipBecause(t, "this machine has only one loopback address")
	}
	return listener
}

// serveForbidden fails the test if anything connects to it.
func serveForbidden(t *testing.T) *server {
	return serveOn(t, listenForbidden(t), func(*server, net.Conn) { t.Error("a forbidden address was connected to") })
}

const proxyLogin = "cron:pr0xy-passw0rd"

// proxyServer is a proxy that wants proxyLogin. Whatever host it is asked for, it connects to that port of 127.0.0.1.
type proxyServer struct {
	*webServer
	mu    sync.Mutex
	asked []string
}

func serveProxy(t *testing.T, how string) *proxyServer {
	p := &proxyServer{}
	p.webServer = serveWeb(t, how, func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		p.asked = append(p.asked, r.Method+" "+r.RequestURI)
		p.mu.Unlock()
		if r.Header.Get("Proxy-Authorization") != "Basic "+basic(proxyLogin) {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		target, err := net.Dial("tcp", "127.0.0.1:"+r.URL.Port())
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer target.Close()
		if r.Method != http.MethodConnect {
			r.Header.Del("Proxy-Authorization")
			_ = r.Write(target)
		}
		client, _, _ := w.(http.Hijacker).Hijack()
		defer client.Close()
		if r.Method == http.MethodConnect {
			_, _ = io.WriteString(client, "HTTP/1.0 200 Connection established\r\n\r\n")
		}
		go func() {
			_, _ = io.Copy(target, client)
			target.Close()
		}()
		_, _ = io.Copy(client, target)
	})
	return p
}

func (p *proxyServer) withLogin() string { return strings.Replace(p.URL, "//", "//"+proxyLogin+"@", 1) }

func (p *proxyServer) wantAsked(t *testing.T, want ...string) {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if got := slices.Compact(slices.Clone(p.asked)); !slices.Equal(got, want) {
		t.Errorf("the proxy was asked %q, and should have been asked %q", got, want)
	}
}

func nodeProxy(url string) *job.Target { return new(must(job.ParseURL(url))) }

// eachProxy runs a test with a function that sends a job through the node's proxy, and again through a destination's.
func eachProxy(t *testing.T, config Config, test func(t *testing.T, through func(proxy string, j job.Job) job.Result)) {
	config.RootCAs = testCA.roots()
	t.Run("node", func(t *testing.T) {
		test(t, func(proxy string, j job.Job) job.Result {
			own := config
			own.Proxy = nodeProxy(proxy)
			return do(t, guardedFetcher(t, own), taskFor(j))
		})
	})
	t.Run("destination", func(t *testing.T) {
		test(t, func(proxy string, j job.Job) job.Result {
			return doVia(t, guardedFetcher(t, config), job.Destination{Proxy: proxy}, j)
		})
	})
}

func TestRequestsGoThroughAProxy(t *testing.T) {
	eachProxy(t, Config{}, func(t *testing.T, through func(string, job.Job) job.Result) {
		for _, proxyHow := range []string{plain, secure} {
			for how := range strings.FieldsSeq(anyScheme) {
				p, s := serveProxy(t, proxyHow), serveWeb(t, how, func(_ http.ResponseWriter, r *http.Request) {
					if body := must(io.ReadAll(r.Body)); string(body) != "b=2" || r.Header.Get("Proxy-Authorization") != "" {
						t.Errorf("the target got %q with %v", body, r.Header)
					}
				})
				result := through(p.withLogin(), job.Job{URL: s.URL + "/path?a=1", Method: job.Post, Body: "b=2"})
				wantResult(t, result, job.OK, job.Ran)
				if how == plain {
					p.wantAsked(t, "POST "+s.URL+"/path?a=1")
				} else {
					p.wantAsked(t, "CONNECT "+s.host())
				}
				if (result.CertExpiry == 0) != (how == plain) {
					t.Errorf("a %s target behind a %s proxy has the expiry %d", how, proxyHow, result.CertExpiry)
				}
			}
		}
	})
}

func TestATunnelIsKeptAndAForwardingConnectionIsNot(t *testing.T) {
	forEachScheme(t, func(t *testing.T, how string, f *Fetcher) {
		const runs = 10
		p, s := serveProxy(t, secure), serveWeb(t, how, nil)
		for range runs {
			wantResult(t, doVia(t, f, job.Destination{Proxy: p.withLogin()}, job.Job{URL: s.URL}), job.OK, job.Ran)
		}
		if n := p.connections.Load(); (n == runs) != (how == plain) {
			t.Errorf("%d connections", n)
		}
	})
}

func TestTheTokenAndADestinationsProxyAreReachedThroughTheNodes(t *testing.T) {
	outer, inner := serveProxy(t, plain), serveProxy(t, plain)
	tokens, s := serveTokens(t), serveWeb(t, secureH2, wanting("token-1"))
	d := loggingIn(tokens.URL+"/token", s.host())
	d.Proxy, d.TLS.CA = inner.withLogin(), testCA.pem()
	wantResult(t, doVia(t, newFetcher(t, Config{Proxy: nodeProxy(outer.withLogin())}), d, job.Job{URL: s.URL}), job.OK, job.Ran)
	outer.wantAsked(t, "CONNECT "+inner.host())
	inner.wantAsked(t, "POST "+tokens.URL+"/token", "CONNECT "+s.host())
}

func TestTheGuardAppliesThroughAProxy(t *testing.T) {
	names := serveNames(t, map[string][]string{"private.test.": {forbiddenHost}, "mixed.test.": {"127.0.0.1", forbiddenHost}})
	eachProxy(t, Config{DNSServer: names, ProxyResolves: true}, func(t *testing.T, through func(string, job.Job) job.Result) {
		p, forbidden := serveProxy(t, plain), serveForbidden(t)
		port := netip.MustParseAddrPort(strings.TrimPrefix(forbidden.url, "http://")).Port()
		for _, scheme := range []string{"http", "https"} {
			at := func(host string) job.Job { return job.Job{URL: fmt.Sprintf("%s://%s:%d", scheme, host, port)} }
			for _, host := range []string{forbiddenHost, "[::ffff:127.0.0.2]", "private.test", "mixed.test"} {
				wantText(t, through(p.withLogin(), at(host)), job.FailedConnect, job.Refused, "not a public address")
			}
			for _, host := range []string{"2130706434", "0x7f.2", "127.2", "0177.0.0.2"} { // Each can be read as forbiddenHost.
				if result := through(p.withLogin(), at(host)); result.Status != job.FailedDNS && result.Status != job.FailedURL {
					t.Errorf("%s gave %+v", host, result)
				}
			}
		}
		for _, method := range []job.Method{job.Connect, job.Trace} {
			wantText(t, through(p.withLogin(), job.Job{URL: p.URL, Method: method}), job.FailedOther, job.Refused, "through a proxy")
		}
		if p.connections.Load() != 0 {
			t.Error("the proxy was connected to")
		}
	})
}

func TestTheGuardAppliesToADestinationsProxyAndNotTheNodes(t *testing.T) {
	j := job.Job{URL: serveWeb(t, plain, nil).URL}
	result := doVia(t, guardedFetcher(t, Config{}), job.Destination{Proxy: serveForbidden(t).url}, j)
	wantText(t, result, job.FailedConnect, job.Refused, "the destination's proxy: "+forbiddenHost+" is not a public address")
	p := serveOn(t, listenForbidden(t), reply(okAnswer))
	wantResult(t, do(t, guardedFetcher(t, Config{Proxy: nodeProxy(p.url)}), taskFor(j)), job.OK, job.Ran)
}

func TestANameThatDoesNotResolveIsLeftToAProxyOnlyOnRequest(t *testing.T) {
	names, s := serveNames(t, nil), serveWeb(t, plain, nil)
	j := job.Job{URL: strings.Replace(s.URL, "127.0.0.1", "outside.test", 1) + "/"}
	eachProxy(t, Config{DNSServer: names}, func(t *testing.T, through func(string, job.Job) job.Result) {
		p := serveProxy(t, plain)
		wantText(t, through(p.withLogin(), j), job.FailedDNS, job.Ran, "cannot resolve outside.test")
		p.wantAsked(t)
	})
	eachProxy(t, Config{DNSServer: names, ProxyResolves: true}, func(t *testing.T, through func(string, job.Job) job.Result) {
		p := serveProxy(t, plain)
		wantResult(t, through(p.withLogin(), j), job.OK, job.Ran)
		p.wantAsked(t, "GET "+j.URL)
	})
}

func TestAProxyThatFailsIsBlamed(t *testing.T) {
	eachProxy(t, Config{}, func(t *testing.T, through func(string, job.Job) job.Result) {
		j := job.Job{URL: serveWeb(t, secure, nil).URL}
		wantText(t, through(serveProxy(t, plain).URL, j), job.FailedConnect, job.Ran, "proxy: it answered CONNECT with 407")
		wantText(t, through(serve(t, reply("SSH-2.0\r\n")).url, j), job.FailedConnect, job.Ran, "proxy: it gave no proper answer")
		j.Timeout = 1
		wantResult(t, through(serve(t, stall("")).url, j), job.FailedTimeout, job.Ran)
	})
}

func TestUsersLearnNothingOfTheNodesProxy(t *testing.T) {
	const login = "http://" + proxyLogin + "@"
	gone := must(net.Listen("tcp", "127.0.0.1:0"))
	gone.Close()
	echo := serveWeb(t, plain, func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, fmt.Sprint(r.Header, proxyLogin), http.StatusBadGateway)
	})
	target, names := serveWeb(t, plain, nil), serveNames(t, nil)
	for _, address := range []string{gone.Addr().String(), "proxy.test:3128", echo.host()} {
		var log bytes.Buffer
		f := newFetcher(t, Config{Proxy: nodeProxy(login + address), DNSServer: names, Log: slog.New(slog.NewTextHandler(&log, nil))})
		trace := &Trace{}
		result, response := f.Do(t.Context(), taskFor(job.Job{URL: target.URL}), Options{Trace: trace})
		x := trace.Snapshot()
		shown := fmt.Sprintf("%s %s %s %s %s %s", result.Text, response.Body, x.Peer, x.HeadersOut, x.HeadersIn, x.DataIn)
		for _, hidden := range []string{"passw0rd", basic(proxyLogin), strings.TrimSuffix(address, ":3128")} {
			if result.Status == job.OK || strings.Contains(shown, hidden) {
				t.Errorf("%q is in %s", hidden, shown)
			}
		}
		if strings.Contains(log.String(), "passw0rd") || strings.Contains(result.Text, "log") != (log.Len() > 0) {
			t.Errorf("the run says %q, and the log %q", result.Text, &log)
		}
	}
}

func TestUsersLearnNothingOfTheNameServer(t *testing.T) {
	gone := must(net.ListenPacket("udp", "127.0.0.1:0"))
	gone.Close()
	p, s := serveProxy(t, plain), serveWeb(t, plain, nil)
	for _, names := range []string{gone.LocalAddr().String(), serveNames(t, nil)} {
		named, direct := job.Job{URL: "http://missing.test"}, job.Job{URL: s.URL}
		for _, task := range []job.Task{
			taskFor(named),
			via(job.Destination{Proxy: p.withLogin()}, 1, named)[0],
			via(job.Destination{Proxy: named.URL}, 1, direct)[0],
			via(loggingIn(named.URL, s.host()), 1, direct)[0],
		} {
			text := do(t, newFetcher(t, Config{DNSServer: names}), task).Text
			if !strings.Contains(text, "cannot resolve missing.test") || strings.Contains(text, "127.0.0.1") || strings.Contains(text, ":53") {
				t.Errorf("the run says %q", text)
			}
		}
	}
}

func TestAWaveConnectsAheadThroughTheNodesProxy(t *testing.T) {
	for how := range strings.FieldsSeq(anyScheme) {
		eachPath(t, func(t *testing.T, tasks func(time.Time, int, job.Job) []job.Task) {
			const runs = 10
			at := time.Now().Add(150 * time.Millisecond)
			p, s := serveProxy(t, plain), serveWeb(t, how, func(http.ResponseWriter, *http.Request) {
				if time.Now().Before(at) {
					t.Error("a request came early")
				}
			})
			f := newFetcher(t, Config{RootCAs: testCA.roots(), Proxy: nodeProxy(p.withLogin())})
			startAll(f.Prepare(tasks(at, runs, job.Job{URL: s.URL}))).expect(t, runs, job.OK, job.Ran)
			if s.requests.Load() != runs || p.requests.Load() == 0 {
				t.Errorf("%d requests, and %d to the proxy", s.requests.Load(), p.requests.Load())
			}
		})
	}
}
