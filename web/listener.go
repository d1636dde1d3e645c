package web

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"carillon/connpool"
)

// Limit bounds the connections of a listener for NewServer's server. At the limit, the client that
// has kept the server waiting longest makes room. TLS goes on top of the result.
func Limit(inner net.Listener, size int) net.Listener {
	l := &listener{Listener: inner, pool: connpool.New(size)}
	l.open, l.cancel = context.WithCancel(context.Background())
	return l
}

type listener struct {
	net.Listener
	pool   *connpool.Pool
	open   context.Context
	cancel context.CancelFunc
}

func (l *listener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: socket, pool: l.pool}
	if l.pool.Take(l.open, c) != nil {
		socket.Close()
		return nil, net.ErrClosed
	}
	c.clientsTurn()
	return c, nil
}

func (l *listener) Close() error {
	l.cancel()
	return l.Listener.Close()
}

// conn knows whether the server is waiting for its client.
type conn struct {
	net.Conn
	pool    *connpool.Pool
	release sync.Once
	// turn is when the client was last due to act. Sending a request byte by byte does not renew it.
	turn             atomic.Pointer[time.Time]
	reading, writing atomic.Bool
	// received is set while a whole request is being served. A read then only watches for a hang-up.
	received atomic.Bool
}

func (c *conn) clientsTurn() { c.turn.Store(new(time.Now())) }

func (c *conn) WaitingSince() *time.Time {
	if c.writing.Load() || c.reading.Load() && !c.received.Load() {
		return c.turn.Load()
	}
	return nil
}

func (c *conn) Read(p []byte) (int, error) {
	c.reading.Store(true)
	defer c.reading.Store(false)
	return c.Conn.Read(p)
}

func (c *conn) Write(p []byte) (int, error) {
	c.clientsTurn()
	c.writing.Store(true)
	defer c.writing.Store(false)
	return c.Conn.Write(p)
}

func (c *conn) Close() error {
	defer c.release.Do(func() { c.pool.Release(c) })
	return c.Conn.Close()
}

type connKey struct{}

func withConn(ctx context.Context, socket net.Conn) context.Context {
	if secure, ok := socket.(*tls.Conn); ok {
		socket = secure.NetConn()
	}
	return context.WithValue(ctx, connKey{}, socket)
}

// takeTurns tells a limited connection where its requests begin and end.
func takeTurns(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c, limited := r.Context().Value(connKey{}).(*conn)
		if !limited {
			next.ServeHTTP(w, r)
			return
		}
		if c.pool.Crowded() { // Busy clients are never idle for long, but must make room too.
			w.Header().Set("Connection", "close")
		}
		c.clientsTurn()
		c.received.Store(r.Body == http.NoBody)
		defer c.received.Store(false)
		defer c.clientsTurn()
		watched := *r
		watched.Body = watchedBody{r.Body, c}
		next.ServeHTTP(w, &watched)
	})
}

type watchedBody struct {
	io.ReadCloser
	conn *conn
}

func (b watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if errors.Is(err, io.EOF) {
		b.conn.received.Store(true)
	}
	return n, err
}
