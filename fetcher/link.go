package fetcher

import (
	"net"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"
)

// link is a connection, and what was learnt in making it.
type link struct {
	tcp    *net.TCPConn // Nil unless connected.
	stream net.Conn     // tcp, or TLS over it.
	h2     *multiplex   // Set if the server speaks HTTP/2, which then owns stream.
	peer   netip.AddrPort
	prompt bool // The request is to be written as soon as it is connected.

	began                        time.Time
	resolved, connected, secured time.Duration // Since began.
	certExpiry                   int64
	// idleUntil is when a kept HTTP/1.1 connection is given up. It is zero for one that was never kept.
	idleUntil time.Time
}

// setup is how long it took to get ready to send.
func (l *link) setup() time.Duration { return max(l.connected, l.secured) }

// reusedSince drops the timings of the run that made the connection.
func (l *link) reusedSince(began time.Time) {
	l.began, l.resolved, l.connected, l.secured = began, 0, 0, 0
}

// lastsUntil reports whether a kept connection may be given a request at t. An HTTP/2 connection that has gone
// silent gets none, whatever is still open on it. A ping would tell more, but some servers hang up on pings.
// It needs Fetcher.mu.
func (l *link) lastsUntil(t time.Time) bool {
	if l.h2 != nil {
		return !l.h2.retired && t.Sub(*l.h2.conn.heard.Load()) < idleLimit
	}
	return t.Before(l.idleUntil)
}

// dead reports whether the server hung up while the link waited, or on a kept one, sent anything unasked.
func (l *link) dead() bool {
	if l.h2 != nil {
		return l.h2.client.Err() != nil || l.h2.client.Available() == 0
	}
	if l.idleUntil.IsZero() {
		return l.poll(pollHangUp) != 0
	}
	events := l.poll(pollHangUp | unix.POLLIN)
	if l.stream == net.Conn(l.tcp) || events&^unix.POLLIN != 0 {
		return events != 0
	}
	// What waits in the socket may be TLS's own, such as a session ticket, and TLS may hold bytes that the socket
	// no longer shows. Only a read tells. With its deadline past, it does not touch the socket.
	deadline := time.Unix(1, 0)
	if events != 0 {
		deadline = time.Now().Add(time.Millisecond)
	}
	if l.stream.SetReadDeadline(deadline) != nil {
		return true
	}
	_, err := l.stream.Read(make([]byte, 1))
	return !isTimeout(err)
}

// poll returns which of the events hold for the socket now, and any error that does.
func (l *link) poll(wanted int16) (events int16) {
	raw, err := l.tcp.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) {
			fds := [1]unix.PollFd{{Fd: int32(fd), Events: wanted}}
			_, _ = unix.Poll(fds[:], 0) // On an error there are no events, and the write will tell.
			events = fds[0].Revents
		})
	}
	if err != nil {
		return unix.POLLERR
	}
	return events
}

// close hangs up politely, which over TLS takes a write.
func (l *link) close() {
	if l.tcp != nil && l.h2 == nil {
		l.stream.Close()
		l.forget()
	}
	l.abort()
}

// abort hangs up, if connected, and cannot block.
func (l *link) abort() {
	if l.tcp != nil {
		l.tcp.Close()
		l.forget()
	}
}

// forget lets go of the connection, and keeps what was learnt.
func (l *link) forget() { l.tcp, l.stream, l.h2 = nil, nil, nil }

func abortAll(links []link) {
	for i := range links {
		links[i].abort()
	}
}
