package protocol

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
)

// The largest valid job takes about 220 KiB. The room above that lets an oversized one be answered
// with InvalidArguments, not with a closed connection.
var callLimits = sizeLimits{bytes: 1 << 20, elements: 1000}

// Memory is bounded in total by letting only so many bulky calls run at once: those longer than
// smallCall, and those whose reply can be long.
const (
	smallCall     = 16 << 10
	maxBulkyCalls = 64
	maxMethodName = 128
)

var longReplies = map[string]bool{
	"getJobsForUser": true, "getJobLog": true, "getJobLogDetails": true, "getNotifications": true,
	"getUserInfoForAllUsers": true, "getJobTestRunStatus": true,
}

// conn is one client. Its calls are served in order by one goroutine.
type conn struct {
	net.Conn
	server *Server
	// waitingSince is when the server began to wait for the client, or nil while it works on a call.
	waitingSince atomic.Pointer[time.Time]

	// Of the call under way:
	received        int
	bulky, replying bool
}

func (c *conn) serve() {
	defer c.Close()
	defer func() {
		if cause := recover(); cause != nil {
			c.server.log.Error("a Thrift call panicked", "client", c.RemoteAddr(), "panic", cause, "stack", string(debug.Stack()))
		}
	}()
	// Closing the server ends only the reading. To close the socket could cut off a reply that is being written.
	defer context.AfterFunc(c.server.ctx, func() { _ = c.SetReadDeadline(time.Now()) })()
	w, binary := newWire(c, callLimits)
	protocol := callProtocol{binary, c}
	// A call that has been read is carried through, even if the server closes meanwhile.
	ctx := context.WithoutCancel(c.server.ctx)
	for c.server.ctx.Err() == nil {
		w.expect()
		c.received, c.replying = 0, false
		_ = c.SetReadDeadline(c.await(c.server.timeouts.idle))
		if _, err := w.Peek(1); err != nil {
			return
		}
		_ = c.SetReadDeadline(c.await(c.server.timeouts.transfer))
		if err := c.serveCall(ctx, w, protocol); err != nil {
			c.server.log.warn("closed a Thrift connection", "client", c.RemoteAddr(), "err", w.explain(err))
			return
		}
	}
}

// WaitingSince implements connpool.Conn.
func (c *conn) WaitingSince() *time.Time { return c.waitingSince.Load() }

// await notes that it is the client's turn, and returns its deadline.
func (c *conn) await(timeout time.Duration) time.Time {
	now := time.Now()
	c.waitingSince.Store(&now)
	return now.Add(timeout)
}

func (c *conn) serveCall(ctx context.Context, w *wire, p thrift.TProtocol) error {
	defer c.releaseBulky()
	name, kind, seq, err := p.ReadMessageBegin(ctx)
	if err != nil {
		return fmt.Errorf("not Thrift's unframed binary protocol: %w", err)
	}
	if kind != thrift.CALL || len(name) > maxMethodName {
		return errors.New("the message is not a call")
	}
	if longReplies[name] {
		if err := c.takeBulky(); err != nil {
			return err
		}
	}
	if method, known := c.server.processor.GetProcessorFunction(name); !known {
		if err := refuseMethod(ctx, p, name, seq); err != nil {
			return err
		}
	} else if inStep, err := method.Process(ctx, seq, p, p); !inStep {
		return fmt.Errorf("%s: %w", name, err)
	}
	return w.Flush(ctx)
}

// refuseMethod stands in for the generated code, which would not notice broken arguments.
func refuseMethod(ctx context.Context, p thrift.TProtocol, name string, seq int32) error {
	if err := p.Skip(ctx, thrift.STRUCT); err != nil {
		return err
	}
	if err := p.WriteMessageBegin(ctx, name, thrift.EXCEPTION, seq); err != nil {
		return err
	}
	return thrift.NewTApplicationException(thrift.UNKNOWN_METHOD, "unknown method "+name).Write(ctx, p)
}

func (c *conn) takeBulky() error {
	if c.bulky {
		return nil
	}
	ctx, cancel := context.WithTimeout(c.server.ctx, c.server.timeouts.transfer)
	defer cancel()
	c.waitingSince.Store(nil) // This wait is not the client's doing.
	if err := c.server.bulky.Take(ctx, c); err != nil {
		return fmt.Errorf("waiting behind %d other large calls: %w", maxBulkyCalls, err)
	}
	c.bulky = true
	return c.SetReadDeadline(c.await(c.server.timeouts.transfer))
}

func (c *conn) releaseBulky() {
	if c.bulky {
		c.server.bulky.Release(c)
		c.bulky = false
	}
}

func (c *conn) Read(p []byte) (int, error) {
	if c.received >= smallCall {
		if err := c.takeBulky(); err != nil {
			return 0, err
		}
	}
	n, err := c.Conn.Read(p)
	c.received += n
	return n, err
}

func (c *conn) Write(p []byte) (int, error) {
	if !c.replying {
		c.replying = true
		_ = c.SetWriteDeadline(c.await(c.server.timeouts.transfer))
	}
	return c.Conn.Write(p)
}

// callProtocol lets conn follow a call through the generated code.
type callProtocol struct {
	*thrift.TBinaryProtocol
	conn *conn
}

// ReadMessageEnd comes between a call's arguments and its work.
func (p callProtocol) ReadMessageEnd(context.Context) error {
	p.conn.waitingSince.Store(nil)
	return nil
}

// Flush is left to serveCall, so that an unreadable call gets no reply, as from chronos.
func (p callProtocol) Flush(context.Context) error { return nil }
