package peer

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
)

// SplitAddr checks a cluster address. The port must leave room for the next one.
func SplitAddr(addr string) (host string, port uint16, err error) {
	host, digits, err := net.SplitHostPort(addr)
	number, badPort := strconv.ParseUint(digits, 10, 16)
	if err != nil || badPort != nil || number < 1 || number > 65534 {
		return "", 0, fmt.Errorf("%q is not HOST:PORT with a port from 1 to 65534", addr)
	}
	return host, uint16(number), nil
}

// Resolve gives all the addresses behind HOST:PORT, IPv4 first. No host means every interface.
func Resolve(ctx context.Context, addr string) ([]netip.AddrPort, error) {
	host, port, err := SplitAddr(addr)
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

// LinkAddr is where the node with the given cluster address takes Raft and peer calls.
func LinkAddr(addr netip.AddrPort) string {
	return netip.AddrPortFrom(addr.Addr(), addr.Port()+1).String()
}
