package peer

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"syscall"
	"time"

	"carillon/cluster/internal/wait"
	"carillon/job"
)

var errNoAddress = errors.New("its address is not known")

// connect opens a bare TCP connection to the peer port behind a cluster address.
func (n *Network) connect(ctx context.Context, addr string, timeout time.Duration) (net.Conn, error) {
	parsed, err := netip.ParseAddrPort(addr)
	if err != nil {
		return nil, err
	}
	ctx, cancel := wait.Within(ctx, n.life, timeout)
	defer cancel()
	return n.config.Dial(ctx, "tcp", LinkAddr(parsed))
}

// dialAddr connects to the node at a cluster address. If to is not empty, it must be that node.
func (n *Network) dialAddr(ctx context.Context, addr string, to job.NodeID, p purpose) (*link, error) {
	conn, err := n.connect(ctx, addr, ConnectTimeout)
	if err != nil {
		return nil, err
	}
	return n.establish(ctx, conn, n.client(to), func(l *link) error { return n.greet(l, addr, to, p) })
}

// dial connects to a node by its id. If each of its addresses refuses the connection or has another
// node behind it, the node is certainly not running there, and the Directory is told so.
func (n *Network) dial(ctx context.Context, to job.NodeID, p purpose) (*link, error) {
	began, addrs := time.Now(), n.Directory.Lookup(to)
	absent, failure := len(addrs) > 0, errNoAddress
	for _, addr := range addrs {
		l, err := n.dialAddr(ctx, addr, to, p)
		if err == nil {
			n.Directory.setStopped(to, false)
			return l, nil
		}
		absent = absent && (errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, errOtherNode) || errors.Is(err, ErrWrongKey))
		failure = err
	}
	n.Directory.setStopped(to, absent)
	if absent {
		n.Directory.MarkAbsent(to, began)
	}
	return nil, failure
}

// DialRaft opens a stream to a member, which gets it from RaftConns.
func (n *Network) DialRaft(to job.NodeID) (net.Conn, error) {
	l, err := n.dial(n.life, to, forRaft)
	if err != nil {
		return nil, err
	}
	return l, nil
}

// Greet exchanges greetings with whoever is at a cluster address, and hangs up. Two members learn each
// other's address from that.
func (n *Network) Greet(ctx context.Context, addr string) (Greeting, error) {
	l, err := n.dialAddr(ctx, addr, "", forCalls)
	if err != nil {
		return Greeting{}, err
	}
	l.Close()
	return l.peer, nil
}

// Probe reports whether any address of the node completes a TCP handshake in time. The kernel does
// that, so the answer does not depend on how busy the node's process is.
func (n *Network) Probe(id job.NodeID, timeout time.Duration) bool {
	answers := wait.Gather(n.Directory.Lookup(id), func(addr string) (struct{}, error) {
		conn, err := n.connect(n.life, addr, timeout)
		if err != nil {
			return struct{}{}, err
		}
		return struct{}{}, conn.Close()
	})
	return len(answers) > 0
}

// Disconnect cuts the connections that this node has made to another. Calls on them fail at once.
func (n *Network) Disconnect(id job.NodeID) {
	n.links.cut(func(l *link) bool { return l.peer.Node == id && l.outgoing() })
}
