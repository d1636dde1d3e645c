package fetcher

import (
	"fmt"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/miekg/dns"

	"carillon/job"
)

// clog listens on addr with a full queue, so that further connections hang.
func clog(t *testing.T, addr string) string {
	listener := must(net.Listen("tcp", addr))
	t.Cleanup(func() { listener.Close() })
	_ = must(listener.(*net.TCPListener).SyscallConn()).Control(func(fd uintptr) { must(0, syscall.Listen(int(fd), 0)) })
	filler := must(net.Dial("tcp", listener.Addr().String()))
	t.Cleanup(func() { filler.Close() })
	return "http://" + listener.Addr().String()
}

func TestSilentAddressIsPassedOver(t *testing.T) {
	t.Parallel()
	s := serve(t, reply(okAnswer))
	clog(t, s.urlWith("127.0.0.2")[len("http://"):])
	f := newFetcher(t, Config{DNSServer: serveNames(t, map[string][]string{
		"both.test.": {"127.0.0.2", "127.0.0.1"}, "silent.test.": {"127.0.0.2"},
	})})
	result, _ := f.Do(t.Context(), taskFor(job.Job{URL: s.urlWith("both.test")}), Options{})
	wantResult(t, result, job.OK, job.Ran)
	result, _ = f.Do(t.Context(), taskFor(job.Job{URL: s.urlWith("silent.test"), Timeout: 1}), Options{})
	wantResult(t, result, job.FailedTimeout, job.Ran)
}

func TestHangingDialsHoldUpNobodyAndCanBeStopped(t *testing.T) {
	t.Parallel()
	f := newFetcher(t, Config{Descriptors: 300})
	hogs := f.Prepare(tasksAt(time.Now().Add(100*time.Millisecond), 1000, job.Job{User: 1, URL: clog(t, "127.0.0.1:0")}))
	w := startAll(hogs)
	eventually(t, "the user is capped", func() bool { return f.Stats() == Stats{Open: 270, Waiting: 730} })
	others := tasksAt(time.Now(), 100, job.Job{User: 2, URL: serve(t, reply(okAnswer)).url})
	startAll(f.Prepare(others)).expect(t, len(others), job.OK, job.Ran)

	hogs[0].Cancel()
	w.expect(t, 1, job.StatusUnknown, job.Cancelled)
	for _, c := range hogs[1:] {
		if !c.Withdraw() {
			t.Fatal("a call that sent nothing could not be withdrawn")
		}
	}
	eventually(t, "the dials have ended", func() bool { return f.Stats() == Stats{} })
}

// This test changes a limit of the process, so it must not be parallel.
func TestLackOfDescriptorsIsNotTheTargetsFault(t *testing.T) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	s := &server{url: "http://" + listener.Addr().String()}
	names, stop := nameServer(func(dns.Question) ([]string, bool) { return []string{"127.0.0.1"}, false })
	defer func() { _ = stop() }()
	f := newFetcher(t, Config{DNSServer: names})
	var limit syscall.Rlimit
	must(0, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	restore := func() { must(0, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }
	defer restore()
	must(0, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))

	w := startAll(f.Prepare([]job.Task{taskFor(job.Job{URL: s.url}), taskFor(job.Job{URL: s.urlWith("a.test")})}))
	eventually(t, "a look-up has failed", func() bool { return f.dialer.resolver.shortage.Load() != nil })
	restore()
	serveOn(t, listener, reply(okAnswer))
	w.expect(t, 2, job.OK, job.Ran)

	var result job.Result
	explain(&result, failure{job.FailedConnect, fmt.Errorf("dial: %w", syscall.EADDRNOTAVAIL)}, "")
	wantResult(t, result, job.FailedInternal, job.Refused)
}

func TestOnlyAConnectionMadeAheadSendsItsOwnAck(t *testing.T) {
	t.Parallel()
	target := must(job.ParseURL(serve(t, reply(okAnswer)).url))
	f := newFetcher(t, Config{})
	for _, prompt := range []bool{false, true} {
		l := link{began: time.Now(), prompt: prompt}
		must(0, f.dialer.dial(t.Context(), &l, endpointOf(target, &job.Job{}), false))
		must(0, must(l.tcp.SyscallConn()).Control(func(fd uintptr) {
			if wait := must(syscall.GetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_DEFER_ACCEPT)); wait > 0 != prompt {
				t.Errorf("prompt: %v; the option is %d", prompt, wait)
			}
		}))
		l.abort()
	}
}
