package peer

import (
	"context"
	"crypto/tls"
	"net"
	"strings"

	"carillon/job"
)

// seekSuffix ends the server name that a member gives when it calls another by its id. The cluster's id comes
// before it. That is sent in the clear, so a node at the address can tell what it is taken for even if it
// has another key. Gossip shows the id to the network anyway.
const seekSuffix = ".cluster.carillon"

// Seek calls a member by its id, and hangs up. If a node of another cluster has its address, that one's
// OnSought is called.
func (n *Network) Seek(ctx context.Context, id job.NodeID) {
	if l, err := n.dial(ctx, id, forCalls); err == nil {
		l.Close()
	}
}

// client is the caller's side of TLS, for a call to the given member, or to anyone if that is empty.
func (n *Network) client(to job.NodeID) func(net.Conn, *tls.Config) *tls.Conn {
	return func(conn net.Conn, config *tls.Config) *tls.Conn {
		if cluster := n.config.ClusterID(); to != "" && cluster != "" {
			config = config.Clone()
			config.ServerName = cluster + seekSuffix
		}
		return tls.Client(conn, config)
	}
}

// server is the called node's side of TLS.
func (n *Network) server(conn net.Conn, config *tls.Config) *tls.Conn {
	return tls.Server(conn, &tls.Config{MinVersion: config.MinVersion, GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if cluster, ok := strings.CutSuffix(hello.ServerName, seekSuffix); ok {
			n.noteSeeker(cluster, conn)
		}
		return config, nil
	}})
}

// noteSeeker takes in a call from a node that expects a member of the given cluster here.
func (n *Network) noteSeeker(cluster string, conn net.Conn) {
	if cluster != "" && cluster != n.config.ClusterID() {
		n.config.OnSought(conn.RemoteAddr())
	}
}
