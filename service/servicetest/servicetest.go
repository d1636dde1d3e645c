// Package servicetest starts a real one-node cluster inside a test's process.
package servicetest

import (
	"context"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"carillon/cluster"
	"carillon/cluster/clustertest"
	"carillon/fetcher"
	"carillon/node"
	"carillon/service"
)

// Node is a running node. It stops when the test ends.
type Node struct {
	*node.Node
	AdminKey string // Empty on a node that joined another.
	DataDir  string
}

// Start returns a ready node whose jobs may call loopback. The options change its configuration first.
func Start(t testing.TB, options ...func(*node.Config)) *Node {
	t.Helper()
	loopback := []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}
	config := node.Config{
		Cluster: cluster.Config{DataDir: t.TempDir(), ClusterAddr: clustertest.FreeAddr(t)},
		Fetcher: fetcher.Config{Guard: fetcher.NewGuard(loopback), UserAgent: "carillon-test"},
		Log:     slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
	config.History.Reserve = 1
	for _, option := range options {
		option(&config)
	}
	n, err := node.Open(config)
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := n.Run(ctx); err != nil {
			t.Errorf("the node stopped: %v", err)
		}
	}()
	t.Cleanup(func() {
		stop()
		<-ended
		if err := n.Close(); err != nil {
			t.Error(err)
		}
	})
	select {
	case <-n.Ready():
	case <-ended:
		t.FailNow()
	case <-time.After(time.Minute):
		t.Fatal("the node did not become ready")
	}
	key, _ := os.ReadFile(filepath.Join(config.Cluster.DataDir, service.AdminKeyFile))
	return &Node{Node: n, AdminKey: strings.TrimSpace(string(key)), DataDir: config.Cluster.DataDir}
}

// Admin is the first administrator, as a caller.
func (n *Node) Admin(t testing.TB) service.Caller {
	t.Helper()
	c, err := n.Service.Authenticate(t.Context(), n.AdminKey, netip.IPv6Loopback())
	if err != nil {
		t.Fatal(err)
	}
	return c
}
