package fetcher

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/miekg/dns"

	"carillon/job"
)

const targetVariable = "FETCHER_BENCH_TARGET"

type workload struct {
	jobs, hosts       int
	tls, warmed, dns  bool
	delay             time.Duration
	hogs, descriptors int // hogs is how many jobs one more user has on a target that hangs.
}

var workloads = map[string]workload{
	"quiet":     {jobs: 100, hosts: 100},
	"minute":    {jobs: 10_000, hosts: 10_000},
	"onehost":   {jobs: 10_000, hosts: 1},
	"names":     {jobs: 10_000, hosts: 10_000, dns: true},
	"tlsfirst":  {jobs: 5000, hosts: 5000, tls: true},
	"tlssecond": {jobs: 5000, hosts: 5000, tls: true, warmed: true},
	"flood":     {jobs: 100_000, hosts: 100_000},
	"slow":      {jobs: 15_000, hosts: 15_000, delay: 3 * time.Second},
	"slowhost":  {jobs: 1000, hosts: 1, delay: 2 * time.Second},
	"fair":      {jobs: 100, hosts: 100, hogs: 50_000},
	"scarce":    {jobs: 10_000, hosts: 10_000, descriptors: 700},
}

// TestMain lets the test binary act as the benchmark's target, which needs a process of its own.
func TestMain(m *testing.M) {
	if name := os.Getenv(targetVariable); name != "" {
		runTarget(workloads[name])
		return
	}
	m.Run()
}

// BenchmarkWave sends one wave with the fetcher and one with a bare sender, and reports the 99th
// percentile of lateness at the target, and CPU time. The bare sender always has quick targets with
// literal addresses. It needs 20,000 descriptors:
//
//	go test ./fetcher -run '^$' -bench Wave/minute -benchtime 3x
func BenchmarkWave(b *testing.B) {
	for name, w := range workloads {
		b.Run(name, func(b *testing.B) {
			var ours, bare cost
			for b.Loop() {
				ours.add(measureWave(b, name, w, fetcherSender))
				bare.add(measureWave(b, name, w, bareSender))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(ours.late.Seconds()*1000/float64(b.N), "p99-ms")
			b.ReportMetric(bare.late.Seconds()*1000/float64(b.N), "bare-p99-ms")
			b.ReportMetric(float64(ours.late)/float64(bare.late), "p99/bare")
			b.ReportMetric(float64(ours.cpu)/float64(bare.cpu), "cpu/bare")
		})
	}
}

type cost struct{ late, cpu time.Duration }

func (c *cost) add(d cost) { c.late, c.cpu = c.late+d.late, c.cpu+d.cpu }

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// site says where a target process is.
type site struct {
	port       int
	nameServer string
	roots      *x509.CertPool
}

func hostAddr(n int) string { return fmt.Sprintf("127.%d.%d.%d", 1+n/62500, n/250%250, 1+n%250) }

// A sender returns a function that sends one wave and waits for the answers.
type sender func(*testing.B, workload, site) (send func(at time.Time), stop func())

func measureWave(b *testing.B, name string, w workload, start sender) (c cost) {
	target := exec.Command(os.Args[0])
	target.Env = append(os.Environ(), targetVariable+"="+name)
	in, out := must(target.StdinPipe()), bufio.NewReader(must(target.StdoutPipe()))
	if err := target.Start(); err != nil {
		b.Fatal(err)
	}
	defer func() { in.Close(); _ = target.Wait() }()
	var s site
	var ca []byte
	must(fmt.Fscanf(out, "%d %s %x\n", &s.port, &s.nameServer, &ca))
	s.roots = authority{cert: must(x509.ParseCertificate(ca))}.roots()

	send, stop := start(b, w, s)
	defer stop()
	for again := w.warmed; ; again = false {
		at, before := time.Now().Add(maxLead), cpuTime()
		send(at)
		c.cpu = cpuTime() - before
		var count int
		var first time.Duration
		fmt.Fprintln(in, at.UnixNano())
		must(fmt.Fscanln(out, &count, &first, &c.late))
		if count != w.jobs || first < 0 {
			b.Fatalf("%d of %d requests arrived, the first after %v", count, w.jobs, first)
		}
		if !again {
			return c
		}
	}
}

func fetcherSender(b *testing.B, w workload, s site) (func(time.Time), func()) {
	config := Config{Guard: loopback, Descriptors: 19_000, DNSServer: s.nameServer, RootCAs: s.roots}
	if w.descriptors > 0 {
		config.Descriptors = w.descriptors
	}
	f := New(config)
	var tasks []job.Task
	for i := range max(w.jobs, w.hogs) {
		scheme, host, user := "http", hostAddr(i%w.hosts), job.UserID(2+i%(w.jobs/5))
		if w.tls {
			scheme = "https"
		}
		if w.dns {
			host += ".test"
		}
		if i < w.hogs {
			tasks = append(tasks, taskFor(job.Job{User: 1, URL: fmt.Sprintf("http://%s:%d/hang", hostAddr(i), s.port)}))
		}
		if i < w.jobs {
			tasks = append(tasks, taskFor(job.Job{User: user, URL: fmt.Sprintf("%s://%s:%d/", scheme, host, s.port)}))
		}
	}
	return func(at time.Time) {
		for i := range tasks {
			tasks[i].At = at
		}
		calls := f.Prepare(tasks)
		time.Sleep(time.Until(at) - 200*time.Millisecond)
		measured, hogs := &tally{}, &watcher{results: make(chan job.Result, w.hogs)}
		measured.Add(w.jobs)
		for i, c := range calls {
			if tasks[i].Job.User == 1 {
				c.Start(hogs)
			} else {
				c.Start(measured)
			}
		}
		if measured.Wait(); measured.failed.Load() != nil {
			b.Fatalf("a run failed: %+v", *measured.failed.Load())
		}
	}, f.Close
}

type tally struct {
	sync.WaitGroup
	failed atomic.Pointer[job.Result]
}

func (*tally) Permit() bool { return true }

func (t *tally) Done(result job.Result, _ *job.Response) {
	if !result.Succeeded() {
		t.failed.Store(new(result))
	}
	t.WaitGroup.Done()
}

var buffers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 1024) }}

// bareSender is the least that a sender must do: no timeouts, limits, guard or results.
func bareSender(_ *testing.B, w workload, s site) (func(time.Time), func()) {
	sessions := tls.NewLRUClientSessionCache(w.hosts)
	dial := func(i int) net.Conn {
		host := hostAddr(i % w.hosts)
		conn := must((&net.Dialer{KeepAlive: -1}).Dial("tcp", net.JoinHostPort(host, fmt.Sprint(s.port))))
		if !w.tls {
			return conn
		}
		secure := tls.Client(conn, &tls.Config{
			ServerName: host, RootCAs: s.roots, CurvePreferences: curves[:1], ClientSessionCache: sessions,
		})
		return must(secure, secure.Handshake())
	}
	write := func(conn net.Conn) {
		if conn != nil {
			must(io.WriteString(conn, "GET /bare HTTP/1.1\r\nHost: target\r\n\r\n"))
		}
	}
	return func(at time.Time) {
		time.Sleep(time.Until(at) - 1900*time.Millisecond)
		conns, ahead := make([]net.Conn, w.jobs), min(w.jobs, 15_000)
		each(ahead, 64, func(i int) {
			if time.Until(at) > 20*time.Millisecond {
				conns[i] = dial(i)
			}
		})
		time.Sleep(time.Until(at))
		each(ahead, 2, func(i int) { write(conns[i]) })
		each(w.jobs, 256, func(i int) {
			conn := conns[i]
			if conn == nil {
				conn = dial(i)
				write(conn)
			}
			defer conn.Close()
			r := buffers.Get().(*bufio.Reader)
			defer buffers.Put(r)
			r.Reset(conn)
			must(http.ReadResponse(r, nil)).Body.Close() //nolint:bodyclose // It is closed on this line.
		})
	}, func() {}
}

func each(n, workers int, do func(int)) {
	var next atomic.Int64
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				do(i)
			}
		})
	}
	running.Wait()
}

// runTarget serves on all loopback addresses. For each time on its input, it prints how many
// requests have come, and how long after that time the first and the 99th percentile did.
func runTarget(w workload) {
	ca, certs := newAuthority(), map[string]*tls.Certificate{}
	for i := 0; w.tls && i < w.hosts; i++ {
		certs[hostAddr(i)] = new(ca.issue(hostAddr(i), time.Now().Add(time.Hour)))
	}
	secure := &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		return certs[hello.Conn.LocalAddr().(*net.TCPAddr).IP.String()], nil
	}}
	names, _ := nameServer(func(q dns.Question) ([]string, bool) {
		time.Sleep(20 * time.Millisecond)
		return []string{q.Name[:len(q.Name)-len(".test.")]}, false
	})
	config := net.ListenConfig{KeepAlive: -1, Control: func(_, _ string, raw syscall.RawConn) error {
		return raw.Control(func(fd uintptr) { must(0, syscall.BindToDevice(int(fd), "lo")) })
	}}
	config.SetMultipathTCP(false)
	listener := must(config.Listen(context.Background(), "tcp4", ":0"))

	var mu sync.Mutex
	var arrivals []int64
	answer := func(conn net.Conn) {
		if w.tls {
			conn = tls.Server(conn, secure)
		}
		defer conn.Close()
		request := make([]byte, 256)
		if _, err := conn.Read(request); err == nil && request[len("GET /")] != 'h' {
			mu.Lock()
			arrivals = append(arrivals, time.Now().UnixNano())
			mu.Unlock()
			if request[len("GET /")] != 'b' {
				time.Sleep(w.delay)
			}
			_, _ = io.WriteString(conn, okAnswer)
		}
		_, _ = conn.Read(request)
	}
	go func() {
		for {
			go answer(must(listener.Accept()))
		}
	}()

	fmt.Printf("%d %s %x\n", listener.Addr().(*net.TCPAddr).Port, names, ca.cert.Raw)
	for at := int64(0); ; {
		if _, err := fmt.Scanln(&at); err != nil {
			return
		}
		mu.Lock()
		slices.Sort(arrivals)
		fmt.Println(len(arrivals), arrivals[0]-at, arrivals[(len(arrivals)-1)*99/100]-at)
		arrivals = nil
		mu.Unlock()
	}
}
