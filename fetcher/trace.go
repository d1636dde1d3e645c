package fetcher

import (
	"bytes"
	"net/netip"
	"sync"
)

// maxTraced bounds what a Trace keeps of each direction.
const maxTraced = 256 << 10

// State is chronos's TestRunState.
type State uint8

// The states, in chronos's order.
const (
	Preparing State = iota
	Connecting
	SendingHeaders
	SendingData
	ReceivingHeaders
	ReceivingData
	Done
)

var stateNames = [...]string{
	"preparing", "connecting", "sending headers", "sending data", "receiving headers", "receiving data", "done",
}

func (s State) String() string {
	if int(s) < len(stateNames) {
		return stateNames[s]
	}
	return "invalid"
}

// Exchange is a run's raw bytes so far. The headers have their request or status line, and DataIn
// has any chunk framing.
type Exchange struct {
	State                                  State
	HeadersOut, HeadersIn, DataOut, DataIn []byte
	Peer                                   netip.AddrPort
}

// Trace records one run for others to watch. Its zero value is ready to use.
type Trace struct {
	mu      sync.Mutex
	state   State
	peer    netip.AddrPort
	out, in []byte
	// The sizes of the heads. headIn is 0 until that head is complete.
	headOut, headIn int
}

// Snapshot returns a copy of the exchange so far. State turns Done just before Do returns.
func (t *Trace) Snapshot() Exchange {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := Exchange{State: t.state, Peer: t.peer}
	e.HeadersOut, e.DataOut = splitCopy(t.out, t.headOut)
	e.HeadersIn, e.DataIn = splitCopy(t.in, t.headIn)
	return e
}

func splitCopy(message []byte, headSize int) (head, body []byte) {
	if headSize == 0 || headSize > len(message) {
		headSize = len(message)
	}
	return bytes.Clone(message[:headSize]), bytes.Clone(message[headSize:])
}

// record makes a change, unless the run is not traced.
func (t *Trace) record(change func()) {
	if t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		change()
	}
}

func (t *Trace) enter(s State) { t.record(func() { t.state = s }) }

func (t *Trace) connected(peer netip.AddrPort) { t.record(func() { t.peer = peer }) }

// sending is called just before each request of a run leaves.
func (t *Trace) sending(r *request) {
	t.record(func() {
		head, body := r.shown()
		t.state, t.out, t.headOut = SendingHeaders, appendBounded(nil, append(head, body...)), len(head)
		if len(body) > 0 {
			t.state = SendingData
		}
	})
}

func (t *Trace) received(p []byte) { t.record(func() { t.in = appendBounded(t.in, p) }) }

func (t *Trace) headEnded(size int) { t.record(func() { t.state, t.headIn = ReceivingData, size }) }

func appendBounded(to, p []byte) []byte { return append(to, p[:min(len(p), maxTraced-len(to))]...) }
