package fetcher

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"carillon/job"
)

// curves leaves out the post-quantum hybrids, for their cost in a burst. Only the first gets a key
// share; a server that wants another asks for it.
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
	http2 bool // As well as HTTP/1.1.
	tls12 bool // Nothing newer.
}

// connectSecurely connects and shakes hands, twice if the first offer does not suit the server.
//
// A server that is offered both protocols nearly always picks HTTP/2, but a request in HTTP/1.1 can wait ready
// for one write. So a connection for one run offers only that, unless the server has failed to agree to it.
func (d *dialer) connectSecurely(ctx context.Context, l *link, to endpoint) error {
	host := d.hosts.get(to)
	known := host.quirks()
	first := offer{http2: (to.kept || known.mayLackHTTP1) && !known.lateCertificate && !to.relay, tls12: known.lateCertificate}
	if err := d.connectTo(ctx, l, to); err != nil {
		return err
	}
	protocol, err := d.secure(ctx, l, to, host, first)
	hopeless := ctx.Err() != nil || errors.As(err, new(*tls.CertificateVerificationError))
	if protocol == "" && !first.http2 && !to.relay && !hopeless && (err != nil || !first.tls12) {
		l.abort()
		if err := d.connectTo(ctx, l, to); err != nil {
			return err
		}
		if protocol, err = d.secure(ctx, l, to, host, offer{http2: true}); err == nil {
			host.setQuirks(quirks{mayLackHTTP1: protocol != protocolHTTP1})
		}
	}
	if protocol == protocolHTTP2 {
		if l.h2, err = startHTTP2(ctx, l); err != nil {
			l.abort()
			return failure{job.FailedOther, fmt.Errorf("starting HTTP/2: %w", err)}
		}
		l.secured = time.Since(l.began)
	}
	return err
}

// secure shakes hands, and returns the protocol that the server has picked, if any.
func (d *dialer) secure(ctx context.Context, l *link, to endpoint, host *host, o offer) (protocol string, err error) {
	conn := tls.Client(l.stream, d.tlsConfig(to, host, o))
	if err := conn.HandshakeContext(ctx); err != nil {
		l.abort()
		var rejected *tls.CertificateVerificationError
		if errors.As(err, &rejected) {
			l.certExpiry = rejected.UnverifiedCertificates[0].NotAfter.Unix()
		}
		return "", failure{job.FailedOther, fmt.Errorf("TLS handshake: %w", err)}
	}
	state := conn.ConnectionState()
	if !state.DidResume {
		host.sawCertificate(time.Now())
	}
	l.stream, l.secured = conn, time.Since(l.began)
	l.certExpiry = state.PeerCertificates[0].NotAfter.Unix()
	return state.NegotiatedProtocol, nil
}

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
	if o.http2 {
		config.NextProtos = bothProtocols
	}
	if o.tls12 {
		config.MaxVersion = tls.VersionTLS12
	}
	if t := to.trust; t != nil {
		config.RootCAs = t.roots
		if t.certificate != nil { // Go would hold it back unless the server names its issuer. curl does not.
			config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return t.certificate, nil }
		}
	}
	return config
}

var errLateCertificate = failure{job.FailedOther, errors.New("the server needs HTTP/1.1 over TLS 1.2 for this path, " +
	"probably to ask for a client certificate; this node will use those from now on")}

// learnFrom reports whether the server turned a request down because it could not ask for a client certificate
// after the handshake, and remembers that. Go can be asked only in HTTP/1.1 over TLS 1.2. The words are Apache's.
func (d *dialer) learnFrom(to endpoint, a *answer, err error) bool {
	late := err != nil && needsHTTP1(err) || a.status == http.StatusForbidden && a.sample != nil &&
		bytes.Contains(a.sample.start, []byte("Cannot perform Post-Handshake Authentication"))
	if late {
		d.hosts.get(to).setQuirks(quirks{lateCertificate: true})
	}
	return late
}
