package job

import (
	"fmt"
	"net/netip"
	"strings"
)

// IsLoopback reports whether a host's name or address means this machine, without asking DNS.
func IsLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return err == nil && addr.IsLoopback() || strings.EqualFold(host, "localhost")
}

// ParseRange reads a range of IP addresses. A bare address means itself.
func ParseRange(text string) (netip.Prefix, error) {
	text = strings.TrimSpace(text)
	p, err := netip.ParsePrefix(text)
	if addr, addrErr := netip.ParseAddr(text); addrErr == nil {
		p, err = addr.Prefix(addr.BitLen())
	}
	if err != nil {
		return p, fmt.Errorf("%.60q is neither an IP address nor a range such as 10.0.0.0/8", text)
	}
	// Addresses are compared in their IPv4 form, which ::ffff:10.0.0.0/104 would never match.
	if p.Addr().Is4In6() && p.Bits() >= 96 {
		p = netip.PrefixFrom(p.Addr().Unmap(), p.Bits()-96)
	}
	return p.Masked(), nil
}
