// Package clustertest prepares addresses and data folders for nodes in tests. It runs no node itself.
package clustertest

import (
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"runtime"
	"syscall"
	"testing"
)

// FreeAddr returns a loopback address whose TCP and UDP port, and next TCP port, are free.
//
// The host is random and the port lies below the range that the kernel hands out, so neither another
// test binary nor an outgoing connection takes it while a node restarts.
func FreeAddr(t testing.TB) string {
	t.Helper()
	if runtime.GOOS == "linux" { // A process that another test starts meanwhile would hold a copy of the probe for a moment.
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
	}
	var err error
	for range 100 {
		host := [4]byte{127, 0, 0, 1}
		if runtime.GOOS == "linux" { // Elsewhere only that one address is configured.
			host = [4]byte{127, 1 + rand.N[byte](254), rand.N[byte](255), 1 + rand.N[byte](254)}
		}
		addr := netip.AddrPortFrom(netip.AddrFrom4(host), 10000+rand.N[uint16](20000))
		next := netip.AddrPortFrom(addr.Addr(), addr.Port()+1)
		err = errors.Join(
			release(net.Listen("tcp", addr.String())),
			release(net.ListenPacket("udp", addr.String())),
			release(net.Listen("tcp", next.String())),
		)
		if err == nil {
			return addr.String()
		}
	}
	t.Fatalf("finding a free loopback address: %v", err)
	return ""
}

func release(socket io.Closer, err error) error {
	if err != nil {
		return err
	}
	return socket.Close()
}
