package fetcher

import (
	"crypto/tls"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	// maxHosts bounds the memory for TLS sessions, which take some kilobytes each.
	maxHosts = 16_384
	// A resumed session shows the certificate of its first handshake, so a renewal goes unseen
	// until there is a full one. maxSessionAge bounds that.
	maxSessionAge = time.Hour
	// quickSetup is a handshake so short that baseLead covers it, and not worth an entry.
	quickSetup = baseLead / 4
)

// hosts remembers the endpoints that were reached most recently. Jobs that skip verification have
// endpoints of their own, so their sessions never reach a job that verifies.
type hosts struct{ recent *lru.Cache[endpoint, *host] }

func newHosts() hosts {
	recent, _ := lru.New[endpoint, *host](maxHosts) // It fails only for a size below 1.
	return hosts{recent}
}

func (h hosts) get(e endpoint) *host {
	known, ok := h.recent.Get(e)
	if !ok {
		known = &host{}
		if raced, ok, _ := h.recent.PeekOrAdd(e, known); ok {
			return raced
		}
	}
	return known
}

// lastSetup is how long it last took to get ready to send to e, or 0 if that was quick or never.
func (h hosts) lastSetup(e endpoint) time.Duration {
	known, ok := h.recent.Peek(e)
	if !ok {
		return 0
	}
	known.mu.Lock()
	defer known.mu.Unlock()
	return known.setup
}

func (h hosts) noteSetup(e endpoint, took time.Duration) {
	if took < quickSetup && !h.recent.Contains(e) {
		return
	}
	known := h.get(e)
	known.mu.Lock()
	defer known.mu.Unlock()
	known.setup = took
}

// host is what is known of one endpoint. It is that endpoint's tls.ClientSessionCache.
type host struct {
	mu       sync.Mutex
	setup    time.Duration
	session  *tls.ClientSessionState
	certSeen time.Time
	known    quirks
}

// quirks are what a server has shown that it needs of a handshake.
type quirks struct {
	mayLackHTTP1    bool // It did not agree to HTTP/1.1 when that was all we offered.
	needsHybrids    bool // It did not agree to any of our usual curves.
	commonName      bool // Its certificate names it only in the subject.
	lateCertificate bool // It may ask for a client certificate after it has seen the request.
	refusesOld      bool // It did not agree to HTTP/1.1 over TLS 1.2, which lateCertificate calls for.
}

func (h *host) quirks() quirks {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.known
}

func (h *host) setQuirks(q quirks) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.known = q
}

func (h *host) expectLateCertificate() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.known.lateCertificate, h.known.refusesOld = true, false
}

func (h *host) sawCertificate(now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.certSeen = now
}

func (h *host) Get(string) (*tls.ClientSessionState, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.certSeen) > maxSessionAge {
		h.session = nil
	}
	return h.session, h.session != nil
}

func (h *host) Put(_ string, session *tls.ClientSessionState) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.session = session
}
