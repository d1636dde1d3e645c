package history

import (
	"context"
	"slices"
	"sync"
	"time"
)

// descriptorsPerConn counts the database, its WAL and the WAL's index.
const descriptorsPerConn = 3

// pool lends connections to any file, and keeps a bounded number of them open.
type pool struct {
	cacheKiB int
	lent     chan struct{} // One token for each connection in use.

	mu   sync.Mutex
	idle []*conn // The longest unused comes first.
}

func newPool(size, cacheKiB int) *pool {
	return &pool{cacheKiB: cacheKiB, lent: make(chan struct{}, size)}
}

// use lends work a connection to the file.
func (p *pool) use(ctx context.Context, path string, f file, work func(*conn) error) (err error) {
	select {
	case p.lent <- struct{}{}:
		defer func() { <-p.lent }()
	case <-ctx.Done():
		return ctx.Err()
	}
	c := p.take(f)
	if c != nil && c.file != f {
		c.close()
		c = nil
	}
	if c == nil {
		if c, err = openConn(path, f, p.cacheKiB); err != nil {
			return err
		}
	}
	if err := work(c); err != nil {
		c.close()
		return err
	}
	c.lastUsed = time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, c)
	return nil
}

// take returns an idle connection to the file. Failing that, if the pool is full, it returns one to close.
func (p *pool) take(f file) *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.idle, func(c *conn) bool { return c.file == f })
	if i < 0 {
		if len(p.idle)+len(p.lent) <= cap(p.lent) {
			return nil
		}
		i = 0
	}
	c := p.idle[i]
	p.idle = slices.Delete(p.idle, i, i+1)
	return c
}

// closeIdle closes the idle connections that match. Each counts as lent until it is closed.
func (p *pool) closeIdle(match func(*conn) bool) {
	p.lent <- struct{}{}
	defer func() { <-p.lent }()
	for {
		p.mu.Lock()
		i := slices.IndexFunc(p.idle, match)
		if i < 0 {
			p.mu.Unlock()
			return
		}
		c := p.idle[i]
		p.idle = slices.Delete(p.idle, i, i+1)
		p.mu.Unlock()
		c.close()
	}
}
