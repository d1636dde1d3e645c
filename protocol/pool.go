package protocol

import (
	"context"
	"sync"
	"time"
)

// patience is how long a client may keep the server waiting before it can lose its place to another.
const patience = 500 * time.Millisecond

// pool is a fixed number of places for connections. Idle or slow clients cannot hoard them: when
// none is free, the holder that has kept the server waiting longest is closed.
type pool struct {
	places  chan struct{}
	mu      sync.Mutex
	holders map[*conn]struct{}
}

func newPool(size int) *pool {
	return &pool{places: make(chan struct{}, size), holders: map[*conn]struct{}{}}
}

func (p *pool) take(ctx context.Context, c *conn) error {
	for taken := false; !taken; {
		if len(p.places) == cap(p.places) {
			p.evictOne()
		}
		select {
		case p.places <- struct{}{}:
			taken = true
		case <-time.After(patience / 4):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.holders[c] = struct{}{}
	return nil
}

func (p *pool) release(c *conn) {
	p.mu.Lock()
	delete(p.holders, c)
	p.mu.Unlock()
	<-p.places
}

func (p *pool) evictOne() {
	p.mu.Lock()
	defer p.mu.Unlock()
	var victim *conn
	oldest := time.Now().Add(-patience)
	for c := range p.holders {
		if since := c.waitingSince.Load(); since != nil && since.Before(oldest) {
			victim, oldest = c, *since
		}
	}
	if victim != nil {
		delete(p.holders, victim) // Its goroutine frees the place.
		_ = victim.Close()
	}
}

// evictAll closes each holder that has kept the server waiting for grace or longer.
func (p *pool) evictAll(grace time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for c := range p.holders {
		if since := c.waitingSince.Load(); since != nil && time.Since(*since) >= grace {
			_ = c.Close()
		}
	}
}
