package cluster

import (
	"slices"
	"sync"
	"time"

	"carillon/cluster/internal/wait"
	"carillon/fsm"
)

const (
	// batchBytes bounds an entry of several commands. A larger command has an entry to itself.
	batchBytes      = 256 << 10
	commandOverhead = 64
	maxLinger       = time.Millisecond
)

// proposal is a command on its way to the log. One with no command is a barrier.
type proposal struct {
	command *fsm.Command
	done    chan fsm.Reply

	// The queue's lock guards these. A proposal is doubtful once an attempt has ended with no clear
	// answer, and abandoned once its caller has stopped waiting.
	inFlight, doubtful, abandoned bool
}

// queue holds proposals, of which one batch is in flight at a time. Whatever arrives meanwhile makes the
// next batch, so a lone command never waits and many callers share a round trip.
type queue struct {
	wake chan struct{}

	mu      sync.Mutex
	waiting []*proposal
	// abandoned counts the callers that have given up since waiting was last cleared of them.
	abandoned int
	// callers is how many there were, in flight and waiting, when the last batch was answered.
	callers int
}

func newQueue() *queue { return &queue{wake: make(chan struct{}, 1)} }

func (q *queue) add(p *proposal) {
	q.mu.Lock()
	q.waiting = append(q.waiting, p)
	q.mu.Unlock()
	wait.Nudge(q.wake)
}

// abandon makes sure that p is not sent any more, and reports whether it may be in a log already.
func (q *queue) abandon(p *proposal) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	p.abandoned = true
	q.abandoned++
	// With no leader nothing drains the queue, so it is cleared out here from time to time.
	if q.abandoned > len(q.waiting)/2 {
		q.waiting, q.abandoned = slices.DeleteFunc(q.waiting, func(p *proposal) bool { return p.abandoned }), 0
	}
	return p.inFlight || p.doubtful
}

func (q *queue) empty() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.waiting) == 0
}

// linger waits a moment for the callers of the last batch to come back with more. A round trip costs as
// much as twenty commands, and without this, busy callers would split into small batches that take turns.
func (q *queue) linger() {
	for timeout := time.After(maxLinger); !q.callersAreBack(); {
		select {
		case <-q.wake:
		case <-timeout:
			return
		}
	}
}

func (q *queue) callersAreBack() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.waiting) >= q.callers
}

// countCallers is called just before a batch is answered.
func (q *queue) countCallers(batch []*proposal) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.callers = len(batch) + len(q.waiting)
}

// takeBatch removes the oldest proposals, up to batchBytes, and returns those that are still wanted.
func (q *queue) takeBatch() (batch []*proposal) {
	q.mu.Lock()
	defer q.mu.Unlock()
	size, taken := 0, 0
	for _, p := range q.waiting {
		if p.command != nil && !p.abandoned {
			size += len(p.command.Body) + commandOverhead
			if size > batchBytes && len(batch) > 0 {
				break
			}
		}
		taken++
		if !p.abandoned {
			p.inFlight = true
			batch = append(batch, p)
		}
	}
	clear(q.waiting[:taken])
	q.waiting = q.waiting[taken:]
	return batch
}

// putBack returns a batch that failed to the front of the queue.
func (q *queue) putBack(batch []*proposal, doubtful bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, p := range batch {
		p.inFlight, p.doubtful = false, p.doubtful || doubtful
	}
	q.waiting = append(batch, q.waiting...)
}

// sequence hands out this process's command numbers, and knows the lowest that is still in use. The
// state keeps the replies from that number on, in case a command is sent again.
type sequence struct {
	mu sync.Mutex
	// Every number up to released has been released. inUse[i] is for the number released+1+i.
	released uint64
	inUse    []bool
}

func (s *sequence) take() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inUse = append(s.inUse, true)
	return s.released + uint64(len(s.inUse))
}

func (s *sequence) release(seq uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inUse[seq-s.released-1] = false
	for len(s.inUse) > 0 && !s.inUse[0] {
		s.inUse, s.released = s.inUse[1:], s.released+1
	}
}

func (s *sequence) floor() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.released + 1
}
