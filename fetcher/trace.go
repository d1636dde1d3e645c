package fetcher

import (
	"bytes"
	"net/netip"
	"sync"

	"carillon/job"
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

// Exchange is a run's raw bytes so far. The headers have their request or status line, and after a redirect
// are those of all its requests or answers. DataIn has any chunk framing.
//
// If the run has secrets or tokens, they are blanked. DataIn is then the decoded body, and comes only at the end.
type Exchange struct {
	State                                  State
	HeadersOut, HeadersIn, DataOut, DataIn []byte
	Peer                                   netip.AddrPort
}

// Trace records one run for others to watch. Its zero value is ready to use.
type Trace struct {
	mu     sync.Mutex
	state  State
	peer   netip.AddrPort
	hidden job.Blanker
	// The heads of the earlier answers, and of all the requests.
	earlierIn, headsOut []byte
	dataOut, in         []byte
	headIn              int    // How much of in is the head. It is 0 until that is complete.
	answeredOut         int    // How much of headsOut is of the earlier requests.
	decoded             []byte // The body as the run has kept it.
}

// Snapshot returns a copy of the exchange so far. State turns Done just before Do returns.
func (t *Trace) Snapshot() Exchange {
	t.mu.Lock()
	defer t.mu.Unlock()
	head, data := t.answer()
	return Exchange{
		State: t.state, Peer: t.peer, HeadersOut: bytes.Clone(t.headsOut), DataOut: bytes.Clone(t.dataOut),
		HeadersIn: append(bytes.Clone(t.earlierIn), head...), DataIn: bytes.Clone(data),
	}
}

// answer is the latest one, as it may be shown.
func (t *Trace) answer() (head, data []byte) {
	complete := t.headIn > 0 && t.headIn <= len(t.in)
	if head = t.in; complete {
		head, data = t.in[:t.headIn], t.in[t.headIn:]
	}
	if t.hidden.Empty() {
		return head, data
	}
	return blankHead(t.hidden, head, complete), t.decoded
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
		if len(t.in) > 0 {
			head, _ := t.answer()
			t.earlierIn, t.in, t.headIn = appendBounded(t.earlierIn, head), nil, 0
		} else {
			t.headsOut = t.headsOut[:t.answeredOut] // The request before this one found its connection closed.
		}
		t.answeredOut, t.hidden = len(t.headsOut), r.hidden
		head, body := r.shown()
		t.state, t.headsOut, t.dataOut = SendingHeaders, appendBounded(t.headsOut, head), appendBounded(nil, []byte(body))
		if body != "" {
			t.state = SendingData
		}
	})
}

func (t *Trace) end(kept *job.Response) { t.record(func() { t.state, t.decoded = Done, kept.Body }) }

func (t *Trace) received(p []byte) { t.record(func() { t.in = appendBounded(t.in, p) }) }

func (t *Trace) headEnded(size int) { t.record(func() { t.state, t.headIn = ReceivingData, size }) }

func appendBounded(to, p []byte) []byte { return append(to, p[:min(len(p), maxTraced-len(to))]...) }
