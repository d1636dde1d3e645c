package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"

	"carillon/cluster/internal/frame"
	"carillon/cluster/internal/wait"
	"carillon/codec"
)

// link is an authenticated connection to another node.
type link struct {
	*tls.Conn
	peer    Greeting
	version int // The one that both sides agreed on.
	key     Key // The one that this node presented.
	set     *linkSet
}

// outgoing reports whether this node made the connection. Only a caller states a purpose.
func (l *link) outgoing() bool { return l.peer.Purpose == 0 }

// Close skips TLS's closing message, which could block on a peer that is gone.
func (l *link) Close() error {
	l.set.mu.Lock()
	delete(l.set.open, l)
	l.set.mu.Unlock()
	return l.NetConn().Close()
}

func send[T any](l *link, message T) error { return frame.Write(l, codec.Encode(message)) }

func receive[T any](l *link, limit uint32, decode func([]byte, *T) error) (message T, err error) {
	body, err := frame.Read(l, limit)
	if err == nil {
		err = decode(body, &message)
	}
	return message, err
}

// linkSet knows the open links, so that they can be cut while other goroutines block on them.
type linkSet struct {
	mu   sync.Mutex
	open map[*link]struct{}
}

func (s *linkSet) each(f func(*link)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for l := range s.open {
		f(l)
	}
}

func (s *linkSet) cut(match func(*link) bool) {
	s.each(func(l *link) {
		if match(l) {
			l.NetConn().Close()
		}
	})
}

// establish makes conn a link, with secure as this node's side of TLS and greet as its side of the greetings.
func (n *Network) establish(ctx context.Context, conn net.Conn, secure func(net.Conn, *tls.Config) *tls.Conn,
	greet func(*link) error,
) (*link, error) {
	ctx, cancel := wait.Within(ctx, n.life, HandshakeTimeout)
	defer cancel()
	disarm := context.AfterFunc(ctx, func() { conn.Close() })
	ring := n.keys.Load()
	l := &link{Conn: secure(conn, ring.tls), key: ring.keys[0], set: &n.links}
	err := greet(l)

	// The network's end is checked under the lock, so no link is added after all have been cut.
	n.links.mu.Lock()
	defer n.links.mu.Unlock()
	inTime := disarm()
	if !inTime || n.life.Err() != nil {
		err = fmt.Errorf("no greeting from %s: %w", conn.RemoteAddr(), errors.Join(ctx.Err(), n.life.Err()))
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	n.links.open[l] = struct{}{}
	if n.SameCluster(l.peer) {
		n.Directory.Confirm(l.peer.Node, l.peer.Addr)
	}
	return l, nil
}
