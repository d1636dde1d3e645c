package fetcher

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"syscall"
	"time"

	"carillon/job"
)

// addressPatience is how long one of a name's addresses may stay silent before the next is tried.
const addressPatience = 2 * time.Second

// endpoint is where a job connects to, and how.
type endpoint struct {
	host       string
	port       uint16
	tls        bool
	skipVerify bool
}

func endpointOf(t job.Target, j *job.Job) endpoint {
	return endpoint{host: t.Host, port: t.Port, tls: t.TLS, skipVerify: t.TLS && j.SkipVerify}
}

func (e endpoint) literal() (netip.Addr, bool) {
	addr, err := netip.ParseAddr(e.host)
	return addr, err == nil
}

// dialer makes links.
type dialer struct {
	guard    Guard
	roots    *x509.CertPool
	resolver *resolver
	hosts    hosts
	tcp      net.Dialer
}

func newDialer(config Config) *dialer {
	return &dialer{
		guard:    config.Guard,
		roots:    config.RootCAs,
		resolver: newResolver(config.DNSServer),
		hosts:    newHosts(),
		tcp:      net.Dialer{KeepAlive: -1}, // The job's timeout finds a dead peer, and this saves four system calls.
	}
}

// dial fills in l, as far as it gets. With learn, it notes for the next plan how long that took.
func (d *dialer) dial(ctx context.Context, l *link, to endpoint, learn bool) error {
	var err error
	if addr, ok := to.literal(); ok {
		err = d.connect(ctx, l, netip.AddrPortFrom(addr, to.port))
	} else {
		err = d.connectByName(ctx, l, to)
	}
	if err == nil && to.tls {
		err = d.secure(ctx, l, to)
	}
	if err == nil && learn {
		d.hosts.noteSetup(to, l.setup())
	}
	return err
}

// connect is the only place that opens a connection to a target, so nothing gets past the guard.
func (d *dialer) connect(ctx context.Context, l *link, peer netip.AddrPort) error {
	if err := d.guard.Check(peer.Addr()); err != nil {
		return err
	}
	peer = netip.AddrPortFrom(peer.Addr().Unmap(), peer.Port())
	// Dialer.DialTCP would bind first, and a bound port cannot be shared between targets.
	conn, err := d.tcp.DialContext(ctx, "tcp", peer.String())
	if err != nil {
		var errno syscall.Errno
		if errors.As(err, &errno) {
			err = errno // The rest only repeats the address.
		}
		if errno == syscall.EADDRNOTAVAIL && d.lacksSourceFor(ctx, peer) {
			err = syscall.ENETUNREACH
		}
		return failure{job.FailedConnect, fmt.Errorf("cannot connect to %s: %w", peer, err)}
	}
	l.tcp, l.stream, l.peer, l.connected = conn.(*net.TCPConn), conn, peer, time.Since(l.began)
	return nil
}

// lacksSourceFor tells a machine with no address of peer's family, such as a container without IPv6,
// from one that is out of ports. TCP gives one error for both. Connecting a UDP socket sends nothing.
func (d *dialer) lacksSourceFor(ctx context.Context, peer netip.AddrPort) bool {
	conn, err := d.tcp.DialContext(ctx, "udp", peer.String())
	if err == nil {
		conn.Close()
	}
	return errors.Is(err, syscall.EADDRNOTAVAIL)
}

// connectByName tries a name's addresses one at a time, as a call has only one descriptor. It asks
// for IPv6 addresses only when IPv4 leads nowhere, which halves the look-ups.
func (d *dialer) connectByName(ctx context.Context, l *link, to endpoint) error {
	var worst error
	var silent netip.AddrPort
	for _, family := range []string{"ip4", "ip6"} {
		addrs, err := d.lookUp(ctx, family, to.host, l.resolved > 0)
		worst = moreTelling(worst, err)
		if l.resolved == 0 && err == nil {
			l.resolved = time.Since(l.began)
		}
		for _, addr := range addrs {
			peer := netip.AddrPortFrom(addr, to.port)
			brief, stop := briefly(ctx)
			err := d.connect(brief, l, peer)
			stop()
			if err == nil {
				return nil
			}
			if isTimeout(err) && !silent.IsValid() {
				silent = peer
			}
			worst = moreTelling(worst, err)
		}
	}
	if silent.IsValid() { // It may only be slow, so it gets the time that is left.
		return d.connect(ctx, l, silent)
	}
	return worst
}

func (d *dialer) lookUp(ctx context.Context, family, name string, fallback bool) ([]netip.Addr, error) {
	if !fallback {
		return d.resolver.lookUp(ctx, family, name)
	}
	ctx, stop := briefly(ctx)
	defer stop()
	return d.resolver.lookUp(ctx, family, name)
}

// briefly bounds a step so that time is left for others.
func briefly(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, _ := ctx.Deadline()
	return context.WithTimeout(ctx, min(time.Until(deadline)/2, addressPatience))
}

// moreTelling picks which of two errors to report for a name: the first, unless the second got further.
func moreTelling(first, second error) error {
	rank := func(err error) int {
		var known failure
		switch {
		case err == nil:
			return 0
		case isShortage(err):
			return 4
		case errors.As(err, &known) && known.status == job.FailedConnect:
			return 3
		case errors.Is(err, errNotPublic):
			return 2
		}
		return 1
	}
	if rank(second) > rank(first) {
		return second
	}
	return first
}

// curves leaves out the post-quantum hybrids, for their cost in a burst. Only the first gets a key
// share; a server that wants another asks for it.
var curves = []tls.CurveID{tls.X25519, tls.CurveP256, tls.CurveP384, tls.CurveP521}

var protocols = []string{"http/1.1"}

func (d *dialer) secure(ctx context.Context, l *link, to endpoint) error {
	host := d.hosts.get(to)
	conn := tls.Client(l.tcp, &tls.Config{
		ServerName:         strings.TrimSuffix(to.host, "."),
		RootCAs:            d.roots,
		InsecureSkipVerify: to.skipVerify,
		CurvePreferences:   curves,
		NextProtos:         protocols,
		ClientSessionCache: host,
	})
	if err := conn.HandshakeContext(ctx); err != nil {
		l.abort()
		var rejected *tls.CertificateVerificationError
		if errors.As(err, &rejected) {
			l.certExpiry = rejected.UnverifiedCertificates[0].NotAfter.Unix()
		}
		return failure{job.FailedOther, fmt.Errorf("TLS handshake: %w", err)}
	}
	state := conn.ConnectionState()
	if !state.DidResume {
		host.sawCertificate(time.Now())
	}
	l.stream, l.secured = conn, time.Since(l.began)
	l.certExpiry = state.PeerCertificates[0].NotAfter.Unix()
	return nil
}

// isShortage reports whether err comes from this machine's lack of descriptors, ports or memory.
func isShortage(err error) bool {
	if err == nil {
		return false
	}
	var errno syscall.Errno
	errors.As(err, &errno)
	switch errno {
	case syscall.EMFILE, syscall.ENFILE, syscall.EADDRNOTAVAIL, syscall.EADDRINUSE, syscall.EAGAIN,
		syscall.ENOBUFS, syscall.ENOMEM:
		return true
	}
	return false
}
