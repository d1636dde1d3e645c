package cluster

import (
	"context"
	"sync"
	"time"
)

// signal wakes everyone who waits for a change. The zero value is ready.
type signal struct {
	mu sync.Mutex
	ch chan struct{}
}

// next is closed by the next fire. Take it before looking at what may change.
func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ch == nil {
		s.ch = make(chan struct{})
	}
	return s.ch
}

func (s *signal) fire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ch != nil {
		close(s.ch)
		s.ch = nil
	}
}

// await returns once done, which it asks again after each fire of s, or when ctx or the node ends.
func (n *Node) await(ctx context.Context, s *signal, done func() bool) error {
	for {
		changed := s.next()
		if done() {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		case <-n.life.Done():
			return context.Cause(n.life)
		}
	}
}

// pause waits for d, or less if wake, which may be nil, has news. It reports whether ctx still lasts.
func pause(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// nudge leaves one wake-up in a channel with room for one.
func nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// crew owns goroutines, and unlike a WaitGroup may be asked for more while it is being waited for.
type crew struct {
	mu        sync.Mutex
	dismissed bool
	running   sync.WaitGroup
}

// spawn runs f, unless the crew was dismissed.
func (c *crew) spawn(f func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.dismissed {
		c.running.Go(f)
	}
	return !c.dismissed
}

func (c *crew) dismiss() {
	c.mu.Lock()
	c.dismissed = true
	c.mu.Unlock()
	c.running.Wait()
}

// gather calls f for all keys at once, and returns the answers of those that did not fail.
func gather[K comparable, V any](keys []K, f func(K) (V, error)) map[K]V {
	var (
		mu      sync.Mutex
		calls   sync.WaitGroup
		answers = map[K]V{}
	)
	for _, key := range keys {
		calls.Go(func() {
			if answer, err := f(key); err == nil {
				mu.Lock()
				defer mu.Unlock()
				answers[key] = answer
			}
		})
	}
	calls.Wait()
	return answers
}
