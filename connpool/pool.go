// Package connpool bounds a server's connections, so that idle or slow clients cannot lock others out.
// It knows no protocol: each connection says whether the server is waiting for its client.
package connpool

import (
	"context"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Patience is how long a client may keep the server waiting before it can lose its place to another.
const Patience = 500 * time.Millisecond

// Conn is a connection that can hold a place. Closing it must lead to its Release.
type Conn interface {
	io.Closer
	// WaitingSince is when the server began to wait for the client, or nil while the server is at work.
	WaitingSince() *time.Time
}

// Pool is a fixed number of places. When none is free, the holder that has kept the server waiting
// longest is closed.
type Pool struct {
	places  chan struct{}
	queued  atomic.Int32
	mu      sync.Mutex
	holders map[Conn]struct{}
}

// New makes a pool with so many places.
func New(size int) *Pool {
	return &Pool{places: make(chan struct{}, size), holders: map[Conn]struct{}{}}
}

// Take waits for a place. Unless it fails, call Release once.
func (p *Pool) Take(ctx context.Context, c Conn) error {
	p.queued.Add(1)
	defer p.queued.Add(-1)
	for taken := false; !taken; {
		if len(p.places) == cap(p.places) {
			p.evictOne()
		}
		select {
		case p.places <- struct{}{}:
			taken = true
		case <-time.After(Patience / 4):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.holders[c] = struct{}{}
	return nil
}

// Release frees the connection's place.
func (p *Pool) Release(c Conn) {
	p.mu.Lock()
	delete(p.holders, c)
	p.mu.Unlock()
	<-p.places
}

// Len is the number of places that are taken.
func (p *Pool) Len() int { return len(p.places) }

// Crowded reports whether somebody waits for a place.
func (p *Pool) Crowded() bool { return p.queued.Load() > 0 && len(p.places) == cap(p.places) }

func (p *Pool) evictOne() {
	var victim Conn
	oldest := time.Now().Add(-Patience)
	p.mu.Lock()
	for c := range p.holders {
		if since := c.WaitingSince(); since != nil && since.Before(oldest) {
			victim, oldest = c, *since
		}
	}
	delete(p.holders, victim) // So that nobody picks it again before its Release.
	p.mu.Unlock()
	if victim != nil {
		_ = victim.Close()
	}
}

// EvictSlow closes each holder that has kept the server waiting for Patience or longer.
func (p *Pool) EvictSlow() {
	p.mu.Lock()
	holders := slices.Collect(maps.Keys(p.holders))
	p.mu.Unlock()
	for _, c := range holders {
		if since := c.WaitingSince(); since != nil && time.Since(*since) >= Patience {
			_ = c.Close()
		}
	}
}
