package fetcher

import (
	"crypto/tls"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/miekg/dns"

	"carillon/job"
	"carillon/testenv"
)

func (s *server) urlWith(host string) string {
	return "http://" + host + s.url[strings.LastIndex(s.url, ":"):]
}

func serveNames(t *testing.T, zone map[string][]string) string {
	addr, stop := nameServer(func(q dns.Question) ([]string, bool) { return zone[q.Name], false })
	t.Cleanup(func() { _ = stop() })
	return addr
}

func serveTLS(t *testing.T, config *tls.Config, handle func(*server, net.Conn)) *server {
	s := serveOn(t, must(tls.Listen("tcp", "127.0.0.1:0", config)), handle)
	s.url = strings.Replace(s.url, "http", "https", 1)
	return s
}

func TestNames(t *testing.T) {
	s := serve(t, reply(okAnswer))
	f := newFetcher(t, Config{DNSServer: serveNames(t, map[string][]string{
		"second.test.": {"127.0.0.2", "127.0.0.1"},
		"closed.test.": {"127.0.0.2"},
		"six.test.":    {"127.0.0.2", "::1"},
	})})
	for name, want := range map[string]job.Status{"second.test": job.OK, "closed.test": job.FailedConnect, "none.test": job.FailedDNS} {
		result, _ := f.Do(t.Context(), taskFor(job.Job{URL: s.urlWith(name)}), Options{})
		wantResult(t, result, want, job.Ran)
	}

	listener, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		testenv.SkipBecause(t, "no IPv6 on loopback: "+err.Error())
	}
	s = serveOn(t, listener, reply(okAnswer))
	for _, host := range []string{"six.test", "[::1]"} {
		result, _ := f.Do(t.Context(), taskFor(job.Job{URL: s.urlWith(host)}), Options{})
		wantResult(t, result, job.OK, job.Ran)
	}
}

func TestLookUpsAreSharedAndRepeatedWhenLost(t *testing.T) {
	t.Parallel()
	const jobs = 200
	var queries atomic.Int32
	addr, stop := nameServer(func(dns.Question) ([]string, bool) { return []string{"127.0.0.1"}, queries.Add(1) == 1 })
	defer func() { _ = stop() }()
	s := serve(t, reply(okAnswer))
	// The timeout is less than Go's resolver would wait for the lost packet.
	tasks := tasksAt(time.Now(), jobs, job.Job{URL: s.urlWith("one.test"), Timeout: 4})
	startAll(newFetcher(t, Config{DNSServer: addr}).Prepare(tasks)).expect(t, jobs, job.OK, job.Ran)
	if queries.Load() > jobs/4 {
		t.Errorf("%d queries", queries.Load())
	}
}

func TestSilentNameServerIsATimeout(t *testing.T) {
	t.Parallel()
	addr, stop := nameServer(func(dns.Question) ([]string, bool) { return nil, true })
	defer func() { _ = stop() }()
	result, _ := newFetcher(t, Config{DNSServer: addr}).Do(t.Context(), taskFor(job.Job{URL: "a.test", Timeout: 1}), Options{})
	wantResult(t, result, job.FailedTimeout, job.Ran)
}

func TestTLSSessions(t *testing.T) {
	ca, expiry := newAuthority(), time.Now().AddDate(0, 1, 0)
	for _, config := range []*tls.Config{
		{},
		{CurvePreferences: []tls.CurveID{tls.CurveP256}},
		{CurvePreferences: []tls.CurveID{tls.CurveP384}, MaxVersion: tls.VersionTLS12},
	} {
		config.Certificates, config.NextProtos = []tls.Certificate{ca.issue("127.0.0.1", expiry)}, onlyHTTP1
		resumed := make(chan bool, 1)
		s := serveTLS(t, config, func(s *server, conn net.Conn) {
			reply(okAnswer)(s, conn)
			resumed <- conn.(*tls.Conn).ConnectionState().DidResume
		})
		f := newFetcher(t, Config{RootCAs: ca.roots()})
		run := func(skipVerify, wantResumed bool) {
			t.Helper()
			result, _ := f.Do(t.Context(), taskFor(job.Job{URL: s.url, SkipVerify: skipVerify}), Options{})
			wantResult(t, result, job.OK, job.Ran)
			if got := await(t, resumed); got != wantResumed || result.CertExpiry != expiry.Unix() || result.Stats.AppConnect == 0 {
				t.Errorf("resumed: %v, %+v", got, result)
			}
		}
		run(true, false)
		run(true, true)
		run(false, false) // An unverified session is of no use here.
		run(false, true)
		for _, h := range f.dialer.hosts.recent.Values() {
			h.sawCertificate(time.Now().Add(-2 * maxSessionAge))
		}
		run(false, false)
	}
}

func TestBadCertificates(t *testing.T) {
	ca, tomorrow := newAuthority(), time.Now().AddDate(0, 0, 1)
	f := newFetcher(t, Config{RootCAs: ca.roots()})
	for cause, cert := range map[string]tls.Certificate{
		"unknown authority": newAuthority().issue("127.0.0.1", tomorrow),
		"not 127.0.0.1":     ca.issue("127.0.0.2", tomorrow),
		"expired":           ca.issue("127.0.0.1", time.Now().Add(-time.Hour)),
	} {
		s := serveTLS(t, &tls.Config{Certificates: []tls.Certificate{cert}}, reply(okAnswer))
		result, _ := f.Do(t.Context(), taskFor(job.Job{URL: s.url, SkipVerify: true}), Options{})
		wantResult(t, result, job.OK, job.Ran)
		result, _ = f.Do(t.Context(), taskFor(job.Job{URL: s.url}), Options{})
		wantResult(t, result, job.FailedOther, job.Ran)
		if !strings.Contains(result.Text, cause) || result.CertExpiry == 0 || s.requests.Load() != 1 {
			t.Errorf("%s: %+v", cause, result)
		}
	}
}

func TestMissingIPv6IsNoShortage(t *testing.T) {
	s := serve(t, reply(okAnswer))
	f := newFetcher(t, Config{DNSServer: serveNames(t, map[string][]string{"closed.test.": {"127.0.0.2", "::1"}})})
	f.dialer.tcp.Control = func(network, _ string, _ syscall.RawConn) error {
		if strings.HasSuffix(network, "6") {
			return syscall.EADDRNOTAVAIL
		}
		return nil
	}
	result, _ := f.Do(t.Context(), taskFor(job.Job{URL: s.urlWith("closed.test")}), Options{})
	wantResult(t, result, job.FailedConnect, job.Ran)
	if !strings.Contains(result.Text, "refused") {
		t.Errorf("the cause is given as %q", result.Text)
	}
}
