package peer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"carillon/cluster/internal/throttle"
	"carillon/cluster/internal/wait"
	"carillon/job"
)

const (
	// ConnectTimeout bounds a TCP handshake.
	ConnectTimeout = 3 * time.Second
	// HandshakeTimeout bounds the TLS handshake and the greetings together.
	HandshakeTimeout = 10 * time.Second
	// droppedKeyGrace is how long connections made under a dropped key may take to finish their calls.
	droppedKeyGrace = 5 * time.Second
)

// Config says who a node is, and what the network may ask of it. Only Advertise may be left out.
type Config struct {
	Node job.NodeID
	// Process tells this run of the program from any other with the same Node.
	Process uint64
	// Addr is the cluster address to bind. Advertise is how the others reach it, if that differs.
	Addr, Advertise string
	// Keys are accepted from other nodes, and the first is presented to them.
	Keys     []Key
	Versions Versions
	Dial     func(ctx context.Context, network, addr string) (net.Conn, error)
	Log      *throttle.Logger
	// Strangers bounds, for each port, the connections from callers who have not shown the key.
	Strangers int

	// ClusterID is empty until the node has joined a cluster.
	ClusterID func() string
	// NameOf names a node in errors.
	NameOf func(job.NodeID) string
	// Screen may refuse a caller that has passed the network's own checks.
	Screen func(caller Greeting) *job.Error
	// OnForbidden is told when a member has refused this node for good.
	OnForbidden func(error)
	// OnClone is told when this node has called an address, and another process there has answered with its id.
	OnClone func(addr string)
	// OnSought is told when a caller expects a member of another cluster here. It may not hold the key.
	OnSought func(from net.Addr)
}

// Network is one node's connections to the others.
type Network struct {
	Directory *Directory

	config   Config
	addr     netip.AddrPort
	keys     atomic.Pointer[keyring]
	listener net.Listener
	gossip   *gossip
	links    linkSet
	pool     *pool
	handlers map[string]handler

	raftOpen  atomic.Bool
	raftConns chan net.Conn

	life     context.Context
	stop     context.CancelFunc
	isolated chan struct{}
	tasks    wait.Group
}

// Listen binds both ports. The network can dial at once, answers once Serve is called, and closes its
// links when ctx ends. Call Close in any case.
func Listen(ctx context.Context, config Config) (*Network, error) {
	n := &Network{
		Directory: newDirectory(), config: config, links: linkSet{open: map[*link]struct{}{}}, pool: newPool(),
		handlers: map[string]handler{}, raftConns: make(chan net.Conn), isolated: make(chan struct{}),
	}
	n.keys.Store(newKeyring(config.Keys...))
	if err := n.bind(ctx); err != nil {
		return nil, err
	}
	n.life, n.stop = context.WithCancel(ctx)
	context.AfterFunc(n.life, func() {
		n.listener.Close()
		n.links.cut(func(*link) bool { return true })
		close(n.isolated)
	})
	return n, nil
}

// bind takes both ports, and works out the address to advertise.
func (n *Network) bind(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, HandshakeTimeout)
	defer cancel()
	local, err := Resolve(ctx, n.config.Addr)
	if err != nil {
		return fmt.Errorf("--cluster-addr: %w", err)
	}
	n.addr = local[0]
	if n.config.Advertise != "" {
		public, err := Resolve(ctx, n.config.Advertise)
		if err != nil {
			return fmt.Errorf("--advertise: %w", err)
		}
		n.addr = public[0]
	}
	n.listener, err = net.Listen("tcp", LinkAddr(local[0]))
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%s is already in use; a node needs the port of its --cluster-addr and the next one", LinkAddr(local[0]))
	}
	if err != nil {
		return fmt.Errorf("--cluster-addr: %w", err)
	}
	n.gossip, err = bindGossip(local[0], n.config.Log)
	if err != nil {
		n.listener.Close()
		return fmt.Errorf("cannot use the cluster address %s; choose another with --cluster-addr: %w", local[0], err)
	}
	if n.addr.Addr().IsUnspecified() {
		n.addr, err = n.gossip.privateAddr(n.addr.Port())
		if err != nil {
			return errors.Join(fmt.Errorf("cannot tell this node's address; give it with --advertise: %w", err), n.listener.Close(), n.gossip.close())
		}
	}
	return nil
}

// Close cuts every connection, and waits for the handlers that are running.
func (n *Network) Close() error {
	n.stop()
	<-n.isolated
	n.tasks.Close()
	return n.gossip.close()
}

// Isolated is closed once the network has ended and no peer can hear from this node any more.
func (n *Network) Isolated() <-chan struct{} { return n.isolated }

// Addr is the cluster address that the node advertises.
func (n *Network) Addr() netip.AddrPort { return n.addr }

// Keys lists the keys that the node accepts, starting with the one that it presents. Do not change the slice.
func (n *Network) Keys() []Key { return n.keys.Load().keys }

// SetKeys replaces the keys, for new connections and for gossip. Callers that connected with a key
// that is now dropped get a few seconds to finish. Calls to SetKeys must not overlap.
func (n *Network) SetKeys(keys []Key) error {
	ring := newKeyring(keys...)
	old := n.keys.Swap(ring)
	if slices.ContainsFunc(old.keys, func(key Key) bool { return !slices.Contains(keys, key) }) {
		n.links.each(func(l *link) {
			if !l.outgoing() && ring.verify(l.ConnectionState()) != nil {
				_ = l.SetDeadline(time.Now().Add(droppedKeyGrace)) // It fails only on a closed link.
			}
		})
	}
	return n.gossip.useKeys(keys)
}

// Unreachable is the error for a node that did not answer. It has CodeUnavailable.
func (n *Network) Unreachable(id job.NodeID, cause error) error {
	return fmt.Errorf("%w: %w", job.Errorf(job.CodeUnavailable, "node %s does not answer", n.config.NameOf(id)), cause)
}
