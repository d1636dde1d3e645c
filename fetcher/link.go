package fetcher

import (
	"net"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"
)

// link is one run's connection, and what was learnt in making it.
type link struct {
	tcp    *net.TCPConn // Nil unless connected.
	stream net.Conn     // tcp, or TLS over it.
	peer   netip.AddrPort

	began                        time.Time
	resolved, connected, secured time.Duration // Since began.
	certExpiry                   int64
}

// setup is how long it took to get ready to send.
func (l *link) setup() time.Duration { return max(l.connected, l.secured) }

// dead reports whether the server hung up while the link waited. Unread bytes are no sign of that,
// since a TLS server sends its session tickets after the handshake.
func (l *link) dead() bool {
	raw, err := l.tcp.SyscallConn()
	if err != nil {
		return true
	}
	var events int16
	err = raw.Control(func(fd uintptr) {
		fds := [1]unix.PollFd{{Fd: int32(fd), Events: pollHangUp}}
		_, _ = unix.Poll(fds[:], 0) // On an error there are no events, and the write will tell.
		events = fds[0].Revents
	})
	return err != nil || events != 0
}

// close hangs up politely, which over TLS takes a write.
func (l *link) close() {
	l.stream.Close()
	l.tcp, l.stream = nil, nil
}

// abort hangs up, if connected, and cannot block.
func (l *link) abort() {
	if l.tcp != nil {
		l.tcp.Close()
		l.tcp, l.stream = nil, nil
	}
}
