package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"

	"carillon/cluster/peer"
)

const (
	defaultPort      = 7946
	maxNameLength    = 128
	defaultStrangers = 256
)

// Config is how a node is started.
type Config struct {
	DataDir string
	// Name defaults to the host's, with the port unless that is the usual one. A member keeps its name
	// through restarts until it is given another.
	Name string
	// ClusterAddr is gossip's HOST:PORT; the next port carries Raft and peer calls. Advertise is how
	// the others reach it, if that differs.
	ClusterAddr, Advertise string
	// KeyFile holds the cluster key, for founding or joining. A member uses its own saved copy.
	KeyFile string
	// Join lists members' cluster addresses. A name stands for all its addresses.
	Join []string
	// BootstrapExpect lets that many empty nodes from Join found a cluster, if none of them has one.
	BootstrapExpect int
	// FoundingDelay is how long an empty node with no Join listens for former peers before it founds a cluster.
	FoundingDelay time.Duration
	// Strangers bounds, for each of the two ports, the connections from callers who have not shown the key.
	Strangers int
	// Build and Rules describe the binary and its target rules to operators.
	Build, Rules string
	// Now is the wall clock, for stamps and clock offsets. It defaults to time.Now.
	Now func() time.Time
	// Busy, if set, reports whether the node has urgent work, for which a snapshot that is due should wait.
	Busy func() bool
	// BeforeSnapshot is called before a snapshot is saved and the log behind it dropped. An error is only logged.
	BeforeSnapshot func(context.Context) error
	Log            *slog.Logger

	// Tests cut the network and fill the disk through these.
	dial      func(ctx context.Context, network, addr string) (net.Conn, error)
	diskFault func() error
}

// checked returns the configuration with its defaults, or says what is wrong with it.
func (c Config) checked() (Config, error) {
	c.Name = strings.TrimSpace(c.Name)
	c.ClusterAddr = cmp.Or(strings.TrimSpace(c.ClusterAddr), "127.0.0.1:"+strconv.Itoa(defaultPort))
	c.Advertise = strings.TrimSpace(c.Advertise)
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	c.Strangers = cmp.Or(c.Strangers, defaultStrangers)
	if c.Now == nil {
		c.Now = time.Now
	}
	if c.dial == nil {
		c.dial = new(net.Dialer).DialContext
	}
	given := c.Join
	c.Join = nil
	for _, addr := range given {
		addr = strings.TrimSpace(addr)
		if addr == "" {
			continue
		}
		if !strings.Contains(addr, ":") {
			addr += ":" + strconv.Itoa(defaultPort)
		}
		if _, _, err := peer.SplitAddr(addr); err != nil {
			return c, fmt.Errorf("--join: %w", err)
		}
		c.Join = append(c.Join, addr)
	}
	switch {
	case c.DataDir == "":
		return c, errors.New("--data-dir is empty")
	case len(c.Name) > maxNameLength || strings.ContainsFunc(c.Name, func(r rune) bool { return !unicode.IsPrint(r) }):
		return c, fmt.Errorf("--name must be printable text of at most %d bytes", maxNameLength)
	case c.BootstrapExpect < 0:
		return c, errors.New("--bootstrap-expect must not be negative")
	case c.BootstrapExpect > 1 && len(c.Join) == 0:
		return c, errors.New("--bootstrap-expect needs --join, with the addresses of all the nodes")
	}
	return c, os.MkdirAll(c.DataDir, 0o700)
}

func defaultName(addr netip.AddrPort) string {
	host, err := os.Hostname()
	if err != nil {
		return addr.String()
	}
	if addr.Port() != defaultPort {
		return host + ":" + strconv.Itoa(int(addr.Port()))
	}
	return host
}
