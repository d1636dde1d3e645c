package cluster

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"

	"carillon/job"
)

// directory knows the nodes' cluster addresses.
type directory struct {
	mu sync.Mutex
	// seen is where a node last answered or said it was. heard is what gossip or the state says, which
	// may be newer or older.
	seen, heard map[job.NodeID]string
}

func newDirectory() *directory {
	return &directory{seen: map[job.NodeID]string{}, heard: map[job.NodeID]string{}}
}

func (d *directory) saw(id job.NodeID, addr string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.seen[id] != addr {
		d.seen[id] = addr
		delete(d.heard, id)
	}
}

func (d *directory) hear(id job.NodeID, addr string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.heard[id] = addr
}

// lookup lists the addresses to try, the likelier first.
func (d *directory) lookup(id job.NodeID) []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.DeleteFunc(slices.Compact([]string{d.seen[id], d.heard[id]}), func(addr string) bool { return addr == "" })
}

// splitAddr checks a cluster address. The port must leave room for the next one.
func splitAddr(addr string) (host string, port uint16, err error) {
	host, digits, err := net.SplitHostPort(addr)
	number, badPort := strconv.ParseUint(digits, 10, 16)
	if err != nil || badPort != nil || number < 1 || number > 65534 {
		return "", 0, fmt.Errorf("%q is not HOST:PORT with a port from 1 to 65534", addr)
	}
	return host, uint16(number), nil
}

// resolve gives all the addresses behind HOST:PORT, IPv4 first. No host means every interface.
func resolve(ctx context.Context, addr string) ([]netip.AddrPort, error) {
	host, port, err := splitAddr(addr)
	if err != nil {
		return nil, err
	}
	if host == "" {
		host = "0.0.0.0"
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	var found []netip.AddrPort
	for _, ip := range ips {
		found = append(found, netip.AddrPortFrom(ip.Unmap(), port))
	}
	slices.SortFunc(found, netip.AddrPort.Compare)
	return slices.Compact(found), err
}

// peerPort is where the node with the given cluster address takes Raft and peer calls.
func peerPort(addr netip.AddrPort) string {
	return netip.AddrPortFrom(addr.Addr(), addr.Port()+1).String()
}
