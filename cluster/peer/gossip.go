package peer

import (
	"context"
	"log"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"carillon/cluster/internal/throttle"
	"carillon/cluster/internal/wait"
	"carillon/job"
)

// StartGossip begins to spread the members' addresses. The node must belong to a cluster by now.
func (n *Network) StartGossip() error {
	g := n.gossip
	g.mu.Lock()
	defer g.mu.Unlock()
	keys := n.Keys()
	g.ring = must(memberlist.NewKeyring(nil, keys[0].gossip()))
	if err := g.install(keys); err != nil {
		return err
	}
	c := memberlist.DefaultLANConfig()
	c.Name, c.Label = string(n.config.Node), n.config.ClusterID()
	c.AdvertiseAddr, c.AdvertisePort = n.addr.Addr().String(), int(n.addr.Port())
	streams := make(chan net.Conn)
	c.Transport = gossipTransport{g.transport, n.life, n.config.Dial, streams}
	c.Keyring, c.Events, c.Logger = g.ring, gossipEvents{n.Directory}, gossipLog(n.config.Log)
	c.DeadNodeReclaimTime = time.Millisecond // A node may come back at a new address.
	c.GossipInterval, c.ProbeInterval, c.TCPTimeout = time.Second, 2*time.Second, ConnectTimeout
	c.EnableCompression = false
	var err error
	g.list, err = memberlist.Create(c)
	if err == nil {
		n.tasks.Go(func() { n.admitGossip(streams) })
	}
	return err
}

// admitGossip bounds the connections that memberlist gets. It would take any number, and wait for each.
func (n *Network) admitGossip(streams chan<- net.Conn) {
	door := newDoor(n.config.Strangers)
	for {
		select {
		case conn := <-n.gossip.transport.StreamCh():
			if caller, err := door.admit(n.life, conn); err == nil {
				streams <- caller // memberlist reads this until it is shut down, which waits for us.
			}
		case <-n.life.Done():
			return
		}
	}
}

// JoinGossip exchanges addresses with the member at a cluster address. StartGossip comes first.
func (n *Network) JoinGossip(addr string) error {
	_, err := n.gossip.members().Join([]string{addr})
	return err
}

// GossipSize counts the nodes that gossip takes to be alive, including this one. StartGossip comes first.
func (n *Network) GossipSize() int { return n.gossip.members().NumMembers() }

// gossip is memberlist, with its port bound from the start.
type gossip struct {
	transport *memberlist.NetTransport

	// These are nil until StartGossip.
	mu   sync.Mutex
	list *memberlist.Memberlist
	ring *memberlist.Keyring
}

func bindGossip(addr netip.AddrPort, log *throttle.Logger) (*gossip, error) {
	transport, err := memberlist.NewNetTransport(&memberlist.NetTransportConfig{
		BindAddrs: []string{addr.Addr().String()}, BindPort: int(addr.Port()), Logger: gossipLog(log),
	})
	return &gossip{transport: transport}, err
}

func (g *gossip) members() *memberlist.Memberlist {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.list
}

// privateAddr picks an address for a node that listens on every interface.
func (g *gossip) privateAddr(port uint16) (netip.AddrPort, error) {
	ip, _, err := g.transport.FinalAdvertiseAddr("", 0)
	addr, _ := netip.AddrFromSlice(ip)
	if err == nil && addr.IsUnspecified() {
		err = errNoAddress
	}
	return netip.AddrPortFrom(addr.Unmap(), port), err
}

func (g *gossip) useKeys(keys []Key) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ring == nil {
		return nil
	}
	return g.install(keys)
}

func (g *gossip) install(keys []Key) error {
	var wanted [][]byte
	for _, key := range keys {
		wanted = append(wanted, key.gossip())
		if err := g.ring.AddKey(key.gossip()); err != nil {
			return err
		}
	}
	if err := g.ring.UseKey(wanted[0]); err != nil {
		return err
	}
	for _, held := range slices.Clone(g.ring.GetKeys()) {
		if !slices.ContainsFunc(wanted, func(key []byte) bool { return slices.Equal(key, held) }) {
			if err := g.ring.RemoveKey(held); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g *gossip) close() error {
	shutDown := g.transport.Shutdown
	if list := g.members(); list != nil {
		shutDown = list.Shutdown
	}
	// The transport waits for its listeners, which block until someone takes what they have received.
	closed := make(chan error)
	go func() { closed <- shutDown() }()
	for {
		select {
		case <-g.transport.PacketCh():
		case conn := <-g.transport.StreamCh():
			conn.Close()
		case err := <-closed:
			return err
		}
	}
}

// gossipTransport ends memberlist's connections with the network, so that Close need not wait for them.
type gossipTransport struct {
	*memberlist.NetTransport
	life context.Context
	dial func(ctx context.Context, network, addr string) (net.Conn, error)
	// streams has the incoming connections that admitGossip has let in.
	streams <-chan net.Conn
}

func (t gossipTransport) StreamCh() <-chan net.Conn { return t.streams }

func (t gossipTransport) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := wait.Within(context.Background(), t.life, timeout)
	defer cancel()
	conn, err := t.dial(ctx, "tcp", to.Addr)
	if err != nil {
		return nil, err
	}
	return &gossipConn{conn, context.AfterFunc(t.life, func() { conn.Close() })}, nil
}

type gossipConn struct {
	net.Conn
	disarm func() bool
}

func (c *gossipConn) Close() error {
	c.disarm()
	return c.Conn.Close()
}

// gossipEvents passes the addresses that gossip learns to the Directory.
type gossipEvents struct{ directory *Directory }

func (e gossipEvents) NotifyJoin(m *memberlist.Node) {
	e.directory.Report(job.NodeID(m.Name), m.Address())
}
func (e gossipEvents) NotifyUpdate(m *memberlist.Node) { e.NotifyJoin(m) }
func (gossipEvents) NotifyLeave(*memberlist.Node)      {}

func gossipLog(to *throttle.Logger) *log.Logger { return log.New(gossipSink{to}, "", 0) }

// gossipSink takes memberlist's log, a line at a time. Only its errors rise above debug level.
type gossipSink struct{ log *throttle.Logger }

func (s gossipSink) Write(line []byte) (int, error) {
	level, text, _ := strings.Cut(strings.TrimSpace(string(line)), " ")
	if level == "[ERR]" {
		s.log.WarnThrottled("gossip reported an error", "error", text)
	} else {
		s.log.Debug(text)
	}
	return len(line), nil
}
