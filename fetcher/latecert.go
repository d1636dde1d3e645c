package fetcher

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"carillon/job"
)

// A server that wants a client certificate for some paths only, even an optional one, asks for it after it has seen
// the request. Go can be asked then only in HTTP/1.1 over TLS 1.2. Otherwise the server refuses the request.
//
// With a certificate to show, we avoid that before anything is sent: see handshake.unasked. Without one, the refusal
// is the first sign. It does not prove that nothing was done: Apache sends the very same one after a script has run
// and handed the request on to such a path. So the request is repeated only if the server also asks for a
// certificate for a made-up name in the same folder, which shows that it guards the folder itself.

// errand says what a connection is for. Any but an ordinary one is in HTTP/1.1 over TLS 1.2.
type errand uint8

const (
	ordinary  errand = iota
	probing          // To see whether a folder is guarded.
	repeating        // To send a refused request again.
)

const (
	// apacheRefusal is in the page that Apache sends with a 403 when it cannot ask over TLS 1.3.
	apacheRefusal = "Cannot perform Post-Handshake Authentication"
	probeName     = "carillon-certificate-check"
)

var (
	errAsked           = errors.New("the server asks for a client certificate")
	errLateCertificate = failure{job.FailedOther, errors.New("the server needs HTTP/1.1 over TLS 1.2 for this path, " +
		"probably to ask for a client certificate; this node will use those from now on, if the server has them")}
)

func canBeAskedLate(state tls.ConnectionState) bool {
	return state.Version < tls.VersionTLS13 && state.NegotiatedProtocol != protocolHTTP2
}

// wantsLateCertificate reports whether a request seems to have been refused because the server could not ask.
func wantsLateCertificate(l *link, a *answer, err error) bool {
	if err != nil {
		return needsHTTP1(err)
	}
	if a.status != http.StatusForbidden || a.sample == nil || !bytes.Contains(a.sample.start, []byte(apacheRefusal)) {
		return false
	}
	conn, secure := l.stream.(*tls.Conn)
	return secure && !canBeAskedLate(conn.ConnectionState())
}

// hangUpIfAsked ends a probe as soon as the server asks, so that the probe is never served.
func hangUpIfAsked(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return nil, errAsked }

// refusedUnseen reports whether the server guards the folder of the request that it has just refused.
func (c *call) refusedUnseen() bool {
	ctx, stop := context.WithDeadline(context.Background(), c.deadline())
	defer stop()
	if !c.allowDial(stop) {
		return false
	}
	to, probe := c.to, link{began: c.link.began}
	to.errand = probing
	if err := c.f.dialer.dial(ctx, &probe, to, false); err != nil {
		return false
	}
	defer probe.abort()
	tcp := probe.tcp
	context.AfterFunc(ctx, func() { tcp.Close() })
	if c.gate != nil && c.route.Rate > 0 {
		if err := c.gate.takeTurn(ctx, &probe); err != nil {
			return false
		}
	}
	if _, err := probe.stream.Write(c.probeRequest()); err != nil {
		return false
	}
	_, err := probe.stream.Read(make([]byte, 1))
	return errors.Is(err, errAsked)
}

// probeRequest has nothing of the job's request but the host and the folder.
func (c *call) probeRequest() []byte {
	path, _, _ := strings.Cut(c.request.target.Path, "?")
	folder, host := path[:strings.LastIndexByte(path, '/')+1], c.request.target.HostHeader
	for _, f := range c.request.fields {
		if f.is("Host") {
			host = f.Value
		}
	}
	return fmt.Appendf(nil, "OPTIONS %s%s HTTP/1.1\r\nHost: %s\r\nUser-Agent: %s\r\nConnection: close\r\n\r\n",
		folder, probeName, host, c.f.userAgent)
}

// repeat sends the refused request again. If it returns false, the call has ended.
func (c *call) repeat() bool {
	refused := c.request.hop
	c.startNextRequest()
	err := c.address(refused)
	if err == nil {
		c.to.errand = repeating
		err = c.reach()
	}
	if err != nil {
		c.fail(err)
		return false
	}
	return c.send()
}
