package main

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"carillon/config"
	"carillon/node"
	"carillon/service"
)

// welcome tells whoever started the node what to type next.
func welcome(out io.Writer, n *node.Node, s *config.Config, p *ports) {
	var text strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }
	url := "http://"
	if s.TLSCert != "" {
		url = "https://"
	}
	url += reachable(p.http.Addr())
	line("\nCarillon node %s is ready.\n", n.Cluster.Name())
	line("  Console  %s/ui/", url)
	if p.thrift != nil {
		line("  Thrift   %s", p.thrift.Addr())
	} else {
		line("  Thrift   off; for chronos's clients, give --thrift-addr 127.0.0.1:9090")
	}
	keyFile := filepath.Join(s.DataDir, service.AdminKeyFile)
	_, err := os.Stat(keyFile)
	if err == nil {
		line("  API key  in %s", keyFile)
	}

	line("\nNext, in another terminal in this folder:\n")
	if url != "http://127.0.0.1:8080" {
		line("  export CARILLON_ADDR=%s", url)
	}
	switch {
	case err != nil:
		line("  export CARILLON_KEY=...   # from %s on the node that founded the cluster", service.AdminKeyFile)
	case filepath.Clean(s.DataDir) != "carillon-data":
		line("  export CARILLON_KEY=$(cat %s)", shellWord(keyFile))
	}
	program := shellWord(os.Args[0])
	line("  %s job add https://example.com/ --cron '*/10 * * * * *'", program)
	line("  %s job list", program)
	line("  %s cluster status", program)
	line("\nTo add a node, give it its own folder and ports, and: --join %s --cluster-key-file %s\n",
		n.Cluster.Addr(), shellWord(n.Cluster.KeyPath()))
	fmt.Fprint(out, text.String())
}

// reachable is the address to call, for one that may stand for all interfaces.
func reachable(addr net.Addr) string {
	if tcp, ok := addr.(*net.TCPAddr); ok && tcp.IP.IsUnspecified() {
		return fmt.Sprintf("127.0.0.1:%d", tcp.Port)
	}
	return addr.String()
}

func shellWord(word string) string {
	quoted, _ := syntax.Quote(word, syntax.LangBash) // It fails only on a NUL, which no path holds.
	return quoted
}
