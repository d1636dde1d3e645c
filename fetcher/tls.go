package fetcher

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"carillon/job"
)

// curves leaves out the post-quantum hybrids, for their cost in a burst; only a server that takes nothing else is
// offered them. Only the first curve gets a key share, and a server that wants another asks for it.
var curves = []tls.CurveID{tls.X25519, tls.CurveP256, tls.CurveP384, tls.CurveP521}

// suites are those that both Go and curl have. Go would leave out the RSA key exchange and CBC with SHA-256, which
// are all that some old servers have. It offers them last.
var suites = func() (ids []uint16) {
	for _, suite := range append(tls.CipherSuites(), tls.InsecureCipherSuites()...) {
		if !strings.Contains(suite.Name, "RC4") && !strings.Contains(suite.Name, "3DES") {
			ids = append(ids, suite.ID)
		}
	}
	return ids
}()

const (
	protocolHTTP1 = "http/1.1"
	protocolHTTP2 = "h2"
)

var (
	onlyHTTP1     = []string{protocolHTTP1}
	bothProtocols = []string{protocolHTTP2, protocolHTTP1}
)

// trust is a destination's authorities and client certificate. Endpoints that differ in it share no TLS session.
type trust struct {
	roots       *x509.CertPool
	certificate *tls.Certificate // It may be nil.
}

// offer is what a handshake proposes.
type offer struct {
	http2      bool // As well as HTTP/1.1.
	hybrids    bool // As well as the usual curves.
	old        bool // Only HTTP/1.1 over TLS 1.2, in which a server can ask for a client certificate at any time.
	commonName bool // The certificate may name the host in its subject.
}

// offerFor is the offer for a server of which this much is known.
//
// A server that is offered both protocols nearly always picks HTTP/2, but a request in HTTP/1.1 can wait ready
// for one write. So a connection for one run offers only that, unless the server has failed to agree to it.
func offerFor(to endpoint, known quirks) offer {
	old := known.lateCertificate && !known.refusesOld
	return offer{
		http2:   (to.kept || known.mayLackHTTP1) && !old && !to.relay,
		hybrids: known.needsHybrids, old: old, commonName: known.commonName,
	}
}

// handshake is how an offer was received.
type handshake struct {
	err      error
	protocol string // Empty if the server picked none.
	// unasked says that we have a client certificate which the server has not asked for, and now cannot.
	unasked bool
}

// connectSecurely connects and shakes hands. If the offer does not suit the server, it connects again with another,
// and remembers what worked. Nothing of a request is sent meanwhile.
func (d *dialer) connectSecurely(ctx context.Context, l *link, to endpoint) error {
	host := d.hosts.get(to)
	before := host.quirks()
	known := before
	var last handshake
	for {
		if err := d.connectTo(ctx, l, to); err != nil {
			return err
		}
		made, previous := offerFor(to, known), last
		last = d.shakeHands(ctx, l, to, host, made)
		known = known.after(made, last, previous)
		if ctx.Err() != nil || offerFor(to, known) == made {
			break
		}
		l.abort()
	}
	if last.err != nil {
		return last.err
	}
	if last.protocol == protocolHTTP1 { // Whatever went wrong before, it was not the lack of that.
		known.mayLackHTTP1 = false
	}
	if known != before {
		host.setQuirks(known)
	}
	if last.protocol != protocolHTTP2 {
		return nil
	}
	h2, err := startHTTP2(ctx, l)
	if err != nil {
		l.abort()
		return failure{job.FailedOther, fmt.Errorf("starting HTTP/2: %w", err)}
	}
	l.h2, l.secured = h2, time.Since(l.began)
	return nil
}

// after adds what a handshake suggests. It only ever sets a quirk, so the offers come to an end.
func (q quirks) after(made offer, got, previous handshake) quirks {
	switch {
	case errors.As(got.err, new(*tls.CertificateVerificationError)):
		var mismatch x509.HostnameError
		if errors.As(got.err, &mismatch) && lacksNames(mismatch.Certificate) {
			q.commonName = true
		}
	case made.old:
		if got.err != nil || got.protocol == "" && previous.protocol == protocolHTTP2 {
			q.refusesOld = true
		}
	case got.protocol == "" && !made.http2:
		q.mayLackHTTP1 = true
	case isAlert(got.err):
		q.needsHybrids = true
	case got.unasked:
		q.lateCertificate = true
	}
	return q
}

// isAlert reports whether the server ended the handshake with a TLS alert. crypto/tls exports no type for that.
func isAlert(err error) bool {
	var op *net.OpError
	return errors.As(err, &op) && op.Op == "remote error"
}

func (d *dialer) shakeHands(ctx context.Context, l *link, to endpoint, host *host, o offer) handshake {
	config := d.tlsConfig(to, host, o)
	asked := false
	if to.hasCertificate() { // Go would hold it back unless the server names its issuer. curl does not.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			asked = true
			return to.trust.certificate, nil
		}
	}
	conn := tls.Client(l.stream, config)
	if err := conn.HandshakeContext(ctx); err != nil {
		l.abort()
		var rejected *tls.CertificateVerificationError
		if errors.As(err, &rejected) {
			l.certExpiry = rejected.UnverifiedCertificates[0].NotAfter.Unix()
		}
		return handshake{err: failure{job.FailedOther, fmt.Errorf("TLS handshake: %w", err)}}
	}
	state := conn.ConnectionState()
	if !state.DidResume {
		host.sawCertificate(time.Now())
	}
	l.stream, l.secured = conn, time.Since(l.began)
	l.certExpiry = state.PeerCertificates[0].NotAfter.Unix()
	return handshake{
		protocol: state.NegotiatedProtocol,
		unasked:  to.hasCertificate() && !asked && !state.DidResume && !canBeAskedLate(state),
	}
}

func (e endpoint) hasCertificate() bool { return e.trust != nil && e.trust.certificate != nil }

func (d *dialer) tlsConfig(to endpoint, sessions tls.ClientSessionCache, o offer) *tls.Config {
	config := &tls.Config{
		ServerName:         strings.TrimSuffix(to.host, "."),
		RootCAs:            d.roots,
		InsecureSkipVerify: to.skipVerify,
		CurvePreferences:   curves,
		CipherSuites:       suites,
		NextProtos:         onlyHTTP1,
		ClientSessionCache: sessions,
		// This is how a server asks for a client certificate for some of its paths only.
		Renegotiation: tls.RenegotiateFreelyAsClient,
	}
	if to.trust != nil {
		config.RootCAs = to.trust.roots
	}
	if o.http2 {
		config.NextProtos = bothProtocols
	}
	if o.hybrids {
		config.CurvePreferences = nil // Go's default has them.
	}
	if o.old {
		config.MaxVersion = tls.VersionTLS12
	}
	if o.commonName { // Go's own check cannot be adjusted, only replaced.
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error {
			return verifyWithCommonName(state.PeerCertificates, config.ServerName, config.RootCAs)
		}
	}
	return config
}
