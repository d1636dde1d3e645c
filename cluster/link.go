package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"carillon/fsm"
	"carillon/job"
)

const (
	// wireVersion is the format of greetings and calls.
	wireVersion = 1

	connectTimeout   = 3 * time.Second
	handshakeTimeout = 10 * time.Second
	maxGreeting      = 4096
	// maxHandshakes bounds the connections from callers who have not yet shown the key.
	maxHandshakes = 256
)

// purpose is what a connection carries after the greetings.
type purpose uint8

const (
	forCalls purpose = iota + 1
	forRaft
)

// greeting is the first message each way on a connection.
type greeting struct {
	Wire    int        `cbor:"1,keyasint,omitzero"`
	Format  int        `cbor:"2,keyasint,omitzero"` // The newest that the binary knows.
	Cluster string     `cbor:"3,keyasint,omitzero"` // Empty from a node that has none yet.
	Node    job.NodeID `cbor:"4,keyasint,omitzero"`
	Addr    string     `cbor:"5,keyasint,omitzero"`
	// The caller says whom it wants, if it cares, and what for.
	To      job.NodeID `cbor:"6,keyasint,omitzero"`
	Purpose purpose    `cbor:"7,keyasint,omitzero"`
	// Refusal ends the connection. With CodeForbidden the caller can never take part as it is.
	Refusal *job.Error `cbor:"8,keyasint,omitzero"`
}

var (
	errStranger  = errors.New("another node answers at its address")
	errNoAddress = errors.New("its address is not known")
	errLineBroke = errors.New("the connection broke")
	// The leader calls a node as soon as it has a seat, which is before the node hears of that.
	errStillJoining = errors.New("it has not finished joining")
)

// link is an authenticated connection to another node.
type link struct {
	*tls.Conn
	peer greeting
	key  clusterKey // The one that this node showed.
	set  *linkSet
}

// Close skips TLS's farewell, which could block on a peer that is gone.
func (l *link) Close() error {
	l.set.mu.Lock()
	delete(l.set.open, l)
	l.set.mu.Unlock()
	return l.NetConn().Close()
}

// linkSet knows the open links, so that they can be cut while others block on them.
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

// establish secures conn and runs the exchange of greetings on it, which returns the peer's.
func (n *Node) establish(ctx context.Context, conn net.Conn, secure func(net.Conn, *tls.Config) *tls.Conn,
	exchange func(*link) (greeting, error),
) (*link, error) {
	ctx, cancel := n.within(ctx, handshakeTimeout)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { conn.Close() })
	ring := n.keys.Load()
	l := &link{Conn: secure(conn, ring.tls), key: ring.keys[0], set: &n.links}
	var err error
	l.peer, err = exchange(l)

	n.links.mu.Lock()
	defer n.links.mu.Unlock()
	if !keep() || n.life.Err() != nil {
		err = fmt.Errorf("no greeting from %s: %w", conn.RemoteAddr(), errors.Join(ctx.Err(), n.life.Err()))
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	n.links.open[l] = struct{}{}
	if n.isFellow(l.peer) {
		n.directory.saw(l.peer.Node, l.peer.Addr)
	}
	return l, nil
}

func (n *Node) greeting() greeting {
	return greeting{Wire: wireVersion, Format: fsm.Version, Cluster: n.clusterID(), Node: n.id, Addr: n.Addr()}
}

func (n *Node) isFellow(g greeting) bool { return g.Cluster != "" && g.Cluster == n.clusterID() }

// dialAddr connects to the node at a cluster address, which must be to unless that is empty.
func (n *Node) dialAddr(ctx context.Context, addr string, to job.NodeID, p purpose) (*link, error) {
	conn, err := n.connect(ctx, addr, connectTimeout)
	if err != nil {
		return nil, err
	}
	return n.establish(ctx, conn, tls.Client, func(l *link) (greeting, error) {
		own := n.greeting()
		own.To, own.Purpose = to, p
		if err := send(l, own); err != nil {
			return greeting{}, err
		}
		peer, err := receive[greeting](l, maxGreeting)
		switch {
		case err != nil:
			return peer, err
		case to != "" && peer.Node == to && peer.Cluster == "":
			return peer, errStillJoining
		case to != "" && (peer.Node != to || !n.isFellow(peer)):
			return peer, errStranger
		case peer.Refusal == nil:
			return peer, nil
		case peer.Refusal.Code == job.CodeForbidden:
			n.fail(fmt.Errorf("the member at %s refused this node: %w", addr, peer.Refusal))
		}
		return peer, peer.Refusal
	})
}

// connect opens a bare TCP connection to the peer port behind a cluster address.
func (n *Node) connect(ctx context.Context, addr string, timeout time.Duration) (net.Conn, error) {
	parsed, err := netip.ParseAddrPort(addr)
	if err != nil {
		return nil, err
	}
	ctx, cancel := n.within(ctx, timeout)
	defer cancel()
	return n.config.dial(ctx, "tcp", peerPort(parsed))
}

// dial connects to a node by its id, and tells the lookout if the node is certainly not there.
func (n *Node) dial(ctx context.Context, to job.NodeID, p purpose) (*link, error) {
	began, absent, err := time.Now(), true, errNoAddress
	for _, addr := range n.directory.lookup(to) {
		var l *link
		if l, err = n.dialAddr(ctx, addr, to, p); err == nil {
			return l, nil
		}
		absent = absent && (errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, errStranger) || errors.Is(err, errWrongKey))
	}
	if absent && !errors.Is(err, errNoAddress) {
		n.lookout.absent(to, began)
	}
	return nil, err
}

func (n *Node) acceptLinks() {
	handshakes := make(chan struct{}, maxHandshakes)
	for {
		conn, err := n.listener.Accept()
		if err != nil {
			if !pause(n.life, tick, nil) {
				return
			}
			n.calm.warn("cannot accept connections from other nodes", "error", err)
			continue
		}
		handshakes <- struct{}{}
		started := n.crew.spawn(func() {
			l, err := n.establish(n.life, conn, tls.Server, n.answer)
			<-handshakes
			switch {
			case err != nil:
				n.log.Debug("turned a connection away", "from", conn.RemoteAddr(), "error", err)
			case l.peer.Purpose == forRaft:
				n.streams.offer(l)
			default:
				n.serveCalls(l)
			}
		})
		if !started {
			conn.Close()
			return
		}
	}
}

func (n *Node) answer(l *link) (greeting, error) {
	peer, err := receive[greeting](l, maxGreeting)
	if err != nil {
		return peer, err
	}
	own := n.greeting()
	own.Refusal = n.objection(peer)
	if err := send(l, own); err != nil || own.Refusal == nil {
		return peer, err
	}
	return peer, own.Refusal
}

// objection says why a caller may not connect, or is nil.
func (n *Node) objection(g greeting) *job.Error {
	cluster, version := n.clusterID(), fsm.Get(n.machine, (*fsm.State).Version)
	switch {
	case g.Wire != wireVersion:
		return job.Errorf(job.CodeConflict, "it speaks peer protocol %d, not %d", wireVersion, g.Wire)
	case g.To != "" && g.To != n.id:
		return job.Errorf(job.CodeNotFound, "it is not node %s", g.To)
	case g.Cluster != "" && cluster != "" && g.Cluster != cluster:
		return job.Errorf(job.CodeConflict, "it belongs to cluster %s, and this node to %s", cluster, g.Cluster)
	case n.wasRemoved(g.Node):
		return errRemoved
	case g.Format < version:
		return job.Errorf(job.CodeForbidden,
			"the cluster uses format version %d, but this binary knows only up to %d: install a newer carillon", version, g.Format)
	case g.Purpose == forRaft && (!n.isFellow(g) || n.core.Load() == nil):
		return job.Errorf(job.CodeUnavailable, "it has not joined yet")
	}
	return nil
}

// outgoing reports whether this node made the connection. Only a caller states a purpose.
func (l *link) outgoing() bool { return l.peer.Purpose == 0 }
