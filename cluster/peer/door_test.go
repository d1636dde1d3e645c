package peer

import (
	"context"
	"io"
	"net"
	"sync/atomic"
	"testing"
)

func TestIdleConnectionsMakeRoomOnBothPorts(t *testing.T) {
	t.Parallel()
	a, b := listen(t, "a"), listen(t, "b")
	serve(a, b)
	check(t, a.StartGossip())
	check(t, b.StartGossip())
	const idle = 10 * testStrangers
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
	// Waiting for the idle ones to time out would outlast this call's own HandshakeTimeout many times.
	_, err := echo.Call(context.Background(), b, "a", []byte("ping"))
	check(t, err)
	eventually(t, "gossip gets through", func() bool { return b.JoinGossip(a.Addr().String()) == nil })
	eventually(t, "the ports hold no more than their bound", func() bool { return closed.Load() >= 2*(idle-testStrangers) })
}
