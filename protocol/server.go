package protocol

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/apache/thrift/lib/go/thrift"

	"carillon/connpool"
	"carillon/protocol/chronos"
	"carillon/service"
)

// Generated code otherwise starts a goroutine and a 5 ms ticker for every call, to notice a client
// that hangs up. This variable is the only switch for that.
func init() { thrift.ServerConnectivityCheckInterval = 0 }

// defaultMaxConns is the default of Config.MaxConns.
const defaultMaxConns = 1024

// Config says who may call a Server.
type Config struct {
	// Allow lists the client addresses that may connect. Empty means loopback only.
	Allow []netip.Prefix
	// MaxConns bounds open connections. Beyond it, the one idle for longest gives way.
	MaxConns int
	Log      *slog.Logger
}

// timeouts bound how long a client may keep the server waiting.
type timeouts struct {
	idle     time.Duration // Between calls.
	transfer time.Duration // To send one call, or to take one reply.
}

// Server serves ChronosNode.
type Server struct {
	processor *chronos.ChronosNodeProcessor
	allow     []netip.Prefix
	log       *sparseLog
	timeouts  timeouts
	conns     *connpool.Pool
	bulky     *connpool.Pool // Calls that may hold much memory.

	ctx     context.Context // Ends on Close.
	cancel  context.CancelFunc
	mu      sync.Mutex // Orders running.Add before Close's Wait.
	running sync.WaitGroup
}

// NewServer returns a server that is not yet listening.
func NewServer(svc *service.Service, cfg Config) *Server {
	return newServer(&node{svc: svc, log: newSparseLog(cfg.Log)}, cfg)
}

func newServer(handler chronos.ChronosNode, cfg Config) *Server {
	s := &Server{
		processor: chronos.NewChronosNodeProcessor(handler),
		allow:     cfg.Allow,
		log:       newSparseLog(cfg.Log),
		timeouts:  timeouts{idle: 10 * time.Minute, transfer: 30 * time.Second},
		conns:     connpool.New(cmp.Or(max(cfg.MaxConns, 0), defaultMaxConns)),
		bulky:     connpool.New(maxBulkyCalls),
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// Serve answers calls until Close, and then returns nil. It always closes the listener.
func (s *Server) Serve(listener net.Listener) error {
	defer listener.Close()
	if len(s.allow) == 0 && !addressOf(listener.Addr()).IsLoopback() {
		return fmt.Errorf("thrift has no login, so listening on %s needs a list of allowed client ranges", listener.Addr())
	}
	if !s.enter() {
		return nil
	}
	defer s.running.Done()
	defer context.AfterFunc(s.ctx, func() { _ = listener.Close() })()
	for {
		socket, err := listener.Accept()
		switch {
		case err == nil:
			s.admit(socket)
		case s.ctx.Err() != nil:
			return nil //nolint:nilerr // Close caused the error.
		case errors.Is(err, net.ErrClosed):
			return fmt.Errorf("accepting Thrift connections: %w", err)
		default: // Out of descriptors, most likely, which passes.
			s.log.warn("cannot accept a Thrift connection", "err", err)
			time.Sleep(connpool.Patience)
		}
	}
}

func (s *Server) enter() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return false
	}
	s.running.Add(1)
	return true
}

// Close stops listening, drops idle connections and waits for the calls under way, which get their
// replies if they can take them at once.
func (s *Server) Close() {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	finished := make(chan struct{})
	go func() {
		s.running.Wait()
		close(finished)
	}()
	for {
		select {
		case <-finished:
			return
		case <-time.After(connpool.Patience):
			s.conns.EvictSlow()
		}
	}
}

func (s *Server) admit(socket net.Conn) {
	c := &conn{Conn: socket, server: s}
	if !s.allows(addressOf(socket.RemoteAddr())) {
		s.log.warn("refused a Thrift client outside the allowed ranges", "client", socket.RemoteAddr())
		_ = c.Close()
		return
	}
	if err := s.conns.Take(s.ctx, c); err != nil {
		_ = c.Close()
		return
	}
	s.running.Go(func() {
		defer s.conns.Release(c)
		c.serve()
	})
}

func (s *Server) allows(client netip.Addr) bool {
	if len(s.allow) == 0 {
		return client.IsLoopback()
	}
	return slices.ContainsFunc(s.allow, func(p netip.Prefix) bool { return p.Contains(client) })
}

func addressOf(addr net.Addr) netip.Addr {
	tcp, _ := addr.(*net.TCPAddr)
	return tcp.AddrPort().Addr().Unmap().WithZone("")
}
