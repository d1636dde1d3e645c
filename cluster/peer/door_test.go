package peer

import (
	"io"
	"net"
	"sync/atomic"
	"testing"
)

func TestIdleConnectionsMakeRoomOnBothPorts(t *testing.T) {
	t.Parallel()
	const places = 32
	a, b := listen(t, "a", func(c *Config) { c.Strangers = places }), listen(t, "b")
	serve(a, b)
	check(t, a.StartGossip())
	check(t, b.StartGossip())
	const idle = 10 * places
	var closed atomic.Int32
	for _, addr := range []string{a.Addr().String(), LinkAddr(a.Addr())} {
		for i := range idle {
			conn, err := net.Dial("tcp", addr)
			check(t, err)
			t.Cleanup(func() { conn.Close() })
			if i%10 == 0 {
				_, err = conn.Write([]byte{22}) // The first byte of a TLS handshake.
				check(t, err)
			}
			go func() {
				_, _ = io.Copy(io.Discard, conn)
				closed.Add(1)
			}()
		}
	}
	// Waiting for the idle ones to time out, a few at a time, would outlast this wait.
	eventually(t, "a call gets through", func() bool { return ping(t, b, "a") == nil })
	eventually(t, "gossip gets through", func() bool { return b.JoinGossip(a.Addr().String()) == nil })
	eventually(t, "the ports hold no more than their bound", func() bool { return closed.Load() >= 2*(idle-places) })
}
