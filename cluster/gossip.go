package cluster

import (
	"context"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"carillon/job"
)

const rejoinEvery = 2 * time.Second

// gossip spreads the members' addresses.
type gossip struct {
	*memberlist.NetTransport
	node *Node
	mu   sync.Mutex
	list *memberlist.Memberlist // Nil until the node belongs to a cluster.
	ring *memberlist.Keyring
}

func bindGossip(addr netip.AddrPort, log *calmLog) (*gossip, error) {
	transport, err := memberlist.NewNetTransport(&memberlist.NetTransportConfig{
		BindAddrs: []string{addr.Addr().String()}, BindPort: int(addr.Port()), Logger: log.forGossip(),
	})
	return &gossip{NetTransport: transport}, err
}

// privateAddr picks an address for a node that listens on every interface.
func (g *gossip) privateAddr(port uint16) (netip.AddrPort, error) {
	ip, _, err := g.FinalAdvertiseAddr("", 0)
	addr, _ := netip.AddrFromSlice(ip)
	if err == nil && addr.IsUnspecified() {
		err = errNoAddress
	}
	return netip.AddrPortFrom(addr.Unmap(), port), err
}

func (g *gossip) start(n *Node) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.node, g.ring = n, must(memberlist.NewKeyring(nil, n.keys.Load().keys[0].gossip()))
	if err := g.install(n.keys.Load().keys); err != nil {
		return err
	}
	c := memberlist.DefaultLANConfig()
	c.Name, c.Label = string(n.id), n.clusterID()
	c.AdvertiseAddr, c.AdvertisePort = n.addr.Addr().String(), int(n.addr.Port())
	c.Transport, c.Keyring, c.Events, c.Logger = g, g.ring, g, n.calm.forGossip()
	c.DeadNodeReclaimTime = time.Millisecond // A node may come back at a new address.
	c.GossipInterval, c.ProbeInterval, c.TCPTimeout = time.Second, 2*time.Second, connectTimeout
	c.EnableCompression = false
	var err error
	g.list, err = memberlist.Create(c)
	return err
}

// DialAddressTimeout ends memberlist's connections with the node, so that Close need not wait for them.
func (g *gossip) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := g.node.within(context.Background(), timeout)
	defer cancel()
	conn, err := g.node.config.dial(ctx, "tcp", to.Addr)
	if err != nil {
		return nil, err
	}
	return &leashedConn{conn, context.AfterFunc(g.node.life, func() { conn.Close() })}, nil
}

type leashedConn struct {
	net.Conn
	release func() bool
}

func (c *leashedConn) Close() error {
	c.release()
	return c.Conn.Close()
}

func (g *gossip) NotifyJoin(m *memberlist.Node) {
	g.node.directory.hear(job.NodeID(m.Name), m.Address())
}
func (g *gossip) NotifyUpdate(m *memberlist.Node) { g.NotifyJoin(m) }
func (g *gossip) NotifyLeave(*memberlist.Node)    {}

func (g *gossip) useKeys(keys []clusterKey) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ring == nil {
		return nil
	}
	return g.install(keys)
}

func (g *gossip) install(keys []clusterKey) error {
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
	if g.list != nil {
		return g.list.Shutdown()
	}
	// The transport waits for its listeners, which block until someone takes what they have received.
	closed := make(chan error)
	go func() { closed <- g.Shutdown() }()
	for {
		select {
		case <-g.PacketCh():
		case conn := <-g.StreamCh():
			conn.Close()
		case err := <-closed:
			return err
		}
	}
}

// rejoin looks for the others whenever some are missing, since memberlist forgets the dead and would
// stay split after a long cut. It also remembers where they are, for the next start.
func (n *Node) rejoin(c *core) {
	for first := true; ; first = false {
		peers := slices.DeleteFunc(c.seats().all, func(id job.NodeID) bool { return id == n.id })
		if first || n.leaderLost.Load() || n.gossip.list.NumMembers() <= len(peers) {
			n.seek(peers)
		}
		n.reapply(c)
		n.rememberPeers(peers)
		wait := rejoinEvery
		if n.leaderLost.Load() {
			wait /= 4
		}
		if !pause(n.life, wait, nil) {
			return
		}
	}
}

func (n *Node) seek(peers []job.NodeID) {
	addrs, _ := n.seeds(n.life)
	addrs = slices.AppendSeq(addrs, maps.Values(n.self.Load().Peers))
	for _, id := range peers {
		addrs = append(addrs, n.directory.lookup(id)...)
	}
	slices.Sort(addrs)
	gather(slices.Compact(addrs), func(addr string) (int, error) {
		// The greetings tell each side where the other is now, sooner than gossip would believe it.
		l, err := n.dialAddr(n.life, addr, "", forCalls)
		if err != nil {
			if r := n.currentReign(); r.leader == "" && n.lookout.since(r.began) > patience {
				n.calm.warn("no leader, and a member is out of reach; if addresses have changed, restart with --join and a member's new address",
					"addr", addr, "error", err)
			}
			return 0, err
		}
		l.Close()
		if !n.isFellow(l.peer) || l.peer.Node == n.id {
			return 0, errStranger
		}
		return n.gossip.list.Join([]string{addr})
	})
}

func (n *Node) rememberPeers(ids []job.NodeID) {
	if len(ids) == 0 && n.leaderLost.Load() {
		return // A new member has not been sent the configuration yet.
	}
	peers := map[job.NodeID]string{}
	for _, id := range ids {
		if addrs := n.directory.lookup(id); len(addrs) > 0 {
			peers[id] = addrs[0]
		}
	}
	if !maps.Equal(peers, n.self.Load().Peers) {
		if err := n.changeIdentity(func(self *identity) { self.Peers = peers }); err != nil {
			n.calm.warn("cannot save the other members' addresses", "error", err)
		}
	}
}
