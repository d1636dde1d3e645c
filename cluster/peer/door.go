package peer

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"carillon/connpool"
)

const (
	// firstBytePatience is how long a caller may stay silent before it can lose its place. A node speaks at once.
	firstBytePatience = 50 * time.Millisecond
	// floodLasts is how long silent callers get no patience at all, after one of them has had to make room.
	// A member would otherwise queue behind all those that come back as soon as they are closed.
	floodLasts = time.Second
)

// door bounds one port's connections from callers who have not shown the key. A slow one loses its place to
// a newcomer, so idle connections cannot keep members out, or use up descriptors.
type door struct {
	places    *connpool.Pool
	floodedAt atomic.Pointer[time.Time]
}

func newDoor(places int) *door { return &door{places: connpool.New(places)} }

// stranger is a connection that holds a place at a door.
type stranger struct {
	net.Conn
	door    *door
	arrived time.Time
	spoke   atomic.Bool
	// leave gives the place up. It is safe to repeat.
	leave func()
}

// admit waits for a place, and closes conn if ctx ends first.
func (d *door) admit(ctx context.Context, conn net.Conn) (*stranger, error) {
	s := &stranger{Conn: conn, door: d, arrived: time.Now()}
	s.leave = sync.OnceFunc(func() { d.places.Release(s) })
	if err := d.places.Take(ctx, s); err != nil {
		conn.Close()
		return nil, err
	}
	return s, nil
}

func (s *stranger) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if n > 0 {
		s.spoke.Store(true)
	}
	return n, err
}

func (s *stranger) Close() error {
	if !s.spoke.Load() && s.door.places.Crowded() {
		s.door.floodedAt.Store(new(time.Now()))
	}
	s.leave()
	return s.Conn.Close()
}

// WaitingSince dates a silent caller back, so that the pool's patience with it ends early.
func (s *stranger) WaitingSince() *time.Time {
	if s.spoke.Load() {
		return &s.arrived
	}
	if flooded := s.door.floodedAt.Load(); flooded != nil && time.Since(*flooded) < floodLasts {
		return new(s.arrived.Add(-connpool.Patience))
	}
	return new(s.arrived.Add(firstBytePatience - connpool.Patience))
}
