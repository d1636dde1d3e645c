package job

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// MaxHosts bounds the hosts of one secret or destination.
const MaxHosts = 100

// Hosts lists where a secret or a destination's login may go, as ParseHosts spells them: "api.example.com",
// "*.example.net" for all names below that one, or an address. Without a ":port", each covers all its ports.
type Hosts []string

// hostPattern is one of Hosts. Its port is 0 for any.
type hostPattern struct {
	host  string
	port  uint16
	below bool // It stands for the names below host.
}

// ParseHosts reads hosts as people type them. The result is sorted, and has no repeats.
func ParseHosts(typed []string) (Hosts, error) {
	if len(typed) > MaxHosts {
		return nil, Invalid("hosts", "lists %d hosts; the limit is %d", len(typed), MaxHosts)
	}
	var hosts Hosts
	for _, text := range typed {
		p, ok := parseHost(text)
		if !ok {
			// The text is not quoted if it may be a URL with a login.
			return nil, Invalid("hosts", "%.80q is not a host such as api.example.com, *.example.com or 10.0.0.7:8443", HideQuery(text))
		}
		hosts = append(hosts, p.String())
	}
	slices.Sort(hosts)
	return slices.Compact(hosts), nil
}

func parseHost(text string) (p hostPattern, ok bool) {
	text, p.below = strings.CutPrefix(strings.TrimSpace(text), "*.")
	if strings.Count(text, ":") > 1 && text[0] != '[' {
		text = "[" + text + "]"
	}
	var t Target
	if t.setHost(text) != nil {
		return p, false
	}
	p.host, p.port = strings.TrimSuffix(t.Host, "."), t.Port
	return p, !p.below || !isAddress(p.host)
}

func isAddress(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}

func (p hostPattern) String() string {
	text := p.host
	if p.below {
		text = "*." + text
	} else if strings.Contains(text, ":") {
		text = "[" + text + "]"
	}
	if p.port != 0 {
		text += ":" + strconv.Itoa(int(p.port))
	}
	return text
}

func (p hostPattern) covers(other hostPattern) bool {
	if p.port != 0 && p.port != other.port {
		return false
	}
	if p.below && strings.HasSuffix(other.host, "."+p.host) {
		return !isAddress(other.host)
	}
	return p.host == other.host && p.below == other.below
}

func (h Hosts) cover(other hostPattern) bool {
	return slices.ContainsFunc(h, func(text string) bool {
		p, ok := parseHost(text)
		return ok && p.covers(other)
	})
}

// Cover reports whether the target is one of the hosts.
func (h Hosts) Cover(t Target) bool {
	return h.cover(hostPattern{host: strings.TrimSuffix(t.Host, "."), port: t.Port})
}

// Within reports whether wider covers everything that h does.
func (h Hosts) Within(wider Hosts) bool {
	return !slices.ContainsFunc(h, func(text string) bool {
		p, ok := parseHost(text)
		return !ok || !wider.cover(p)
	})
}

func (h Hosts) String() string { return strings.Join(h, ", ") }
