package fetcher

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync/atomic"
	"syscall"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"carillon/job"
)

const (
	// An answer is reused only so long that the calls of one wave can share it.
	answerLife = time.Second
	maxAnswers = 4096
	// firstResend is the wait before a query is repeated. Each later wait is twice as long.
	firstResend = 200 * time.Millisecond
)

// resolver looks up names with Go's own resolver, which needs no thread for a look-up and joins
// those for the same name.
type resolver struct {
	net    net.Resolver
	server string
	recent *lru.Cache[question, addresses]
	// shortage is the last failure to open a socket. net.DNSError does not keep such a cause.
	shortage atomic.Pointer[error]
}

type question struct{ family, name string }

type addresses struct {
	list    []netip.Addr
	expires time.Time
}

func newResolver(server string) *resolver {
	r := &resolver{server: server}
	r.net = net.Resolver{PreferGo: true, Dial: r.dial}
	r.recent, _ = lru.New[question, addresses](maxAnswers) // It fails only for a size below 1.
	return r
}

// lookUp returns a name's addresses in the family "ip4" or "ip6", or with "ip" in both. The list must not be changed.
func (r *resolver) lookUp(ctx context.Context, family, name string) ([]netip.Addr, error) {
	q := question{family, name}
	if known, ok := r.recent.Peek(q); ok && time.Now().Before(known.expires) {
		return known.list, nil
	}
	before := r.shortage.Load()
	list, err := r.net.LookupNetIP(ctx, family, name)
	if err == nil {
		r.recent.Add(q, addresses{list, time.Now().Add(answerLife)})
		return list, nil
	}
	if shortage := r.shortage.Load(); shortage != before {
		return nil, *shortage
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	cause := err.Error()
	if dns := (*net.DNSError)(nil); errors.As(err, &dns) {
		cause = dns.Err // The rest names our name server, which is not the user's business.
	}
	if plain := withoutSockets(cause); plain != cause {
		cause = "no answer from the name server: " + plain
	}
	return nil, failure{job.FailedDNS, fmt.Errorf("cannot resolve %s: %s", name, cause)}
}

func (r *resolver) dial(ctx context.Context, network, server string) (net.Conn, error) {
	if r.server != "" {
		server = r.server
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, server)
	if err != nil {
		// Over UDP that error means a name server of a family that this machine has no address in.
		if isShortage(err) && (network != "udp" || !errors.Is(err, syscall.EADDRNOTAVAIL)) {
			r.shortage.Store(&err)
		}
		return nil, err
	}
	// Go would keep the socket of an abandoned look-up until its timeout, outside our count.
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	if udp, ok := conn.(*net.UDPConn); ok {
		deadline, _ := ctx.Deadline()
		return &persistentQuery{UDPConn: udp, deadline: deadline, stop: stop}, nil
	}
	return conn, nil
}

// persistentQuery repeats a query that gets no answer. Name servers drop packets in a burst, and
// Go's resolver would wait 5 s before it asked again.
type persistentQuery struct {
	*net.UDPConn
	query    []byte
	deadline time.Time
	stop     func() bool
}

func (q *persistentQuery) Write(p []byte) (int, error) {
	q.query = append(q.query[:0], p...)
	return q.UDPConn.Write(p)
}

func (q *persistentQuery) Read(p []byte) (int, error) {
	for wait := firstResend; ; wait *= 2 {
		wait = min(wait, time.Until(q.deadline))
		if err := q.SetReadDeadline(time.Now().Add(wait)); err != nil {
			return 0, err
		}
		n, err := q.UDPConn.Read(p)
		if !isTimeout(err) || !time.Now().Before(q.deadline) {
			return n, err
		}
		if _, err := q.UDPConn.Write(q.query); err != nil {
			return 0, err
		}
	}
}

func (q *persistentQuery) Close() error {
	q.stop()
	return q.UDPConn.Close()
}
