package fetcher

import (
	"bytes"
	"crypto/tls"
	"errors"
	"net/http"

	"carillon/job"
)

// A server that wants a client certificate for some paths only, even an optional one, asks for it after it has seen
// the request. Go can be asked then only in HTTP/1.1 over TLS 1.2. Otherwise the server refuses the request.
//
// With a certificate to show, we avoid that before anything is sent: see handshake.unasked. Without one, the refusal
// is the first sign. It does not prove that nothing was done: Apache sends the very same one after a script has run
// and handed the request on to such a path. So that run fails, and only later ones are sent in the older way.

// apacheRefusal is in the page that Apache sends with a 403 when it cannot ask over TLS 1.3.
const apacheRefusal = "Cannot perform Post-Handshake Authentication"

var errLateCertificate = failure{job.FailedOther, errors.New("the server needs HTTP/1.1 over TLS 1.2 for this path, " +
	"probably to ask for a client certificate; this node will use those from now on, if the server has them")}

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
