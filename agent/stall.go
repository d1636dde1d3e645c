package agent

import (
	"sync"
	"time"

	"carillon/agent/wire"
)

// stall is for how long a loop's calls have failed while signs of life got through, as when a proxy refuses large
// bodies. An agent that cannot do its work must not pass for one that is well, so it then gives no signs either.
type stall struct {
	mu    sync.Mutex
	since time.Time // Zero while all is well.
}

func (s *stall) fail(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.since.IsZero() {
		s.since = now
	}
}

func (s *stall) clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.since = time.Time{}
}

func (s *stall) lasts(now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.since.IsZero() && now.Sub(s.since) > wire.Silence
}
