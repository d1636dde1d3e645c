package protocol

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
)

// link is the calling end of a connection, as generated clients use it. A failed call closes the
// connection and is never repeated; the next one dials again. It serves one goroutine at a time.
type link struct {
	addr    string
	timeout time.Duration // Of one call, dialling included.
	limits  sizeLimits

	conn   net.Conn
	wire   *wire
	client *thrift.TStandardClient
}

func (l *link) connect(ctx context.Context) error {
	if l.conn != nil {
		return nil
	}
	conn, err := (&net.Dialer{Timeout: l.timeout}).DialContext(ctx, "tcp", l.addr)
	if err != nil {
		return err
	}
	w, protocol := newWire(conn, l.limits)
	l.conn, l.wire, l.client = conn, w, thrift.NewTStandardClient(protocol, protocol)
	return nil
}

// Call implements thrift.TClient. A declared exception arrives in result, and is no error here.
func (l *link) Call(ctx context.Context, method string, args, result thrift.TStruct) (thrift.ResponseMeta, error) {
	ctx, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	if err := l.connect(ctx); err != nil {
		return thrift.ResponseMeta{}, fmt.Errorf("calling %s: %w", method, err)
	}
	conn := l.conn
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	l.wire.expect()
	meta, err := l.client.Call(ctx, method, args, result)
	if interrupted := !stop(); interrupted || err != nil {
		_ = l.close()
	}
	if err != nil {
		return meta, fmt.Errorf("calling %s on %s: %w", method, l.addr, cmp.Or(ctx.Err(), l.wire.explain(err)))
	}
	return meta, nil
}

func (l *link) close() error {
	conn := l.conn
	if conn == nil {
		return nil
	}
	l.conn = nil
	return conn.Close()
}
