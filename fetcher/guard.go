package fetcher

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

var errNotPublic = errors.New("not a public address")

var (
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
	// special lists the ranges of IPv4, and of globalIPv6, that are not the public Internet.
	special = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"), // Reaches the local host on Linux.
		netip.MustParsePrefix("10.0.0.0/8"),
		netip.MustParsePrefix("100.64.0.0/10"), // Carrier-grade NAT.
		netip.MustParsePrefix("127.0.0.0/8"),
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's host services.
		netip.MustParsePrefix("169.254.0.0/16"),
		netip.MustParsePrefix("172.16.0.0/12"),
		netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("192.0.2.0/24"),
		netip.MustParsePrefix("192.88.99.0/24"), // 6to4 relays.
		netip.MustParsePrefix("192.168.0.0/16"),
		netip.MustParsePrefix("198.18.0.0/15"),
		netip.MustParsePrefix("198.51.100.0/24"),
		netip.MustParsePrefix("203.0.113.0/24"),
		netip.MustParsePrefix("224.0.0.0/3"), // Multicast, reserved and broadcast.
		netip.MustParsePrefix("2001::/23"),   // Teredo and other protocols.
		netip.MustParsePrefix("2001:db8::/32"),
		netip.MustParsePrefix("2002::/16"), // 6to4.
		netip.MustParsePrefix("3fff::/20"),
	}
)

// Guard decides which addresses a job may reach. The zero Guard allows only public ones.
type Guard struct{ allow []netip.Prefix }

// NewGuard returns a Guard that allows the given ranges as well as all public addresses.
func NewGuard(allow []netip.Prefix) Guard {
	const mappedBits = 96
	var ranges []netip.Prefix
	for _, p := range allow {
		if p.Addr().Is4In6() && p.Bits() >= mappedBits {
			p = netip.PrefixFrom(p.Addr().Unmap(), p.Bits()-mappedBits)
		}
		if p.IsValid() {
			ranges = append(ranges, p.Masked())
		}
	}
	// In this order a range comes after any that covers it.
	slices.SortFunc(ranges, netip.Prefix.Compare)
	var g Guard
	for _, p := range ranges {
		if !within(g.allow, p.Addr()) {
			g.allow = append(g.allow, p)
		}
	}
	return g
}

// Check returns an error if addr must not be connected to.
func (g Guard) Check(addr netip.Addr) error {
	addr = addr.Unmap()
	if within(g.allow, addr.WithZone("")) || isPublic(addr) {
		return nil
	}
	return fmt.Errorf("%s is %w; the operator can allow it with --allow-targets", addr, errNotPublic)
}

// String states the rules. The order, repeats and spelling of the allowed ranges do not change it.
func (g Guard) String() string {
	names := []string{"public"}
	for _, p := range g.allow {
		names = append(names, p.String())
	}
	return strings.Join(names, ",")
}

func isPublic(addr netip.Addr) bool {
	if nat64.Contains(addr) { // A host with only IPv6 reaches all of IPv4 this way.
		raw := addr.As16()
		addr = netip.AddrFrom4([4]byte(raw[12:]))
	}
	// No prefix contains an address with a zone.
	return (addr.Is4() || globalIPv6.Contains(addr)) && !within(special, addr)
}

func within(ranges []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Contains(addr) })
}
