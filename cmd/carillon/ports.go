package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"sync"
	"syscall"
	"time"

	"carillon/config"
	"carillon/node"
	"carillon/protocol"
	"carillon/web"
	"carillon/web/console"
)

// ports are a node's API listeners. Thrift and pprof are nil when they are off.
type ports struct {
	http, thrift, pprof net.Listener
	certificate         *certificate // Nil without TLS.
}

// portError is the failure of a listener, named by its flag.
type portError struct {
	flag, addr string
	err        error
}

func (e *portError) Error() string {
	if errors.Is(e.err, syscall.EADDRINUSE) {
		return fmt.Sprintf("%s is already in use: stop what listens there, or choose another --%s", e.addr, e.flag)
	}
	return fmt.Sprintf("--%s %s: %v", e.flag, e.addr, e.err)
}

func listen(ctx context.Context, s *config.Config, share descriptors) (*ports, error) {
	var p ports
	for _, port := range []struct {
		flag, addr string
		listener   *net.Listener
	}{{"http-addr", s.HTTPAddr, &p.http}, {"thrift-addr", s.ThriftAddr, &p.thrift}, {"pprof-addr", s.PprofAddr, &p.pprof}} {
		if port.addr == "" || port.addr == config.Off {
			continue
		}
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", port.addr)
		if err != nil {
			p.close()
			return nil, &portError{port.flag, port.addr, err}
		}
		*port.listener = listener
	}
	p.http = web.Limit(p.http, share.http)
	if s.TLSCert != "" {
		p.certificate = &certificate{certFile: s.TLSCert, keyFile: s.TLSKey}
		if err := p.certificate.load(); err != nil {
			p.close()
			return nil, err
		}
		p.http = tls.NewListener(p.http, p.certificate.tlsConfig())
	}
	return &p, nil
}

func (p *ports) close() {
	for _, listener := range []net.Listener{p.http, p.thrift, p.pprof} {
		if listener != nil {
			listener.Close()
		}
	}
}

// serve answers on the ports until the returned function is called. A port that breaks calls fail.
func (p *ports) serve(n *node.Node, s *config.Config, share descriptors, log *slog.Logger, fail func(error)) (stop func()) {
	var serving sync.WaitGroup
	start := func(flag string, listener net.Listener, serve func(net.Listener) error) {
		if listener == nil {
			return
		}
		serving.Go(func() {
			if err := serve(listener); err != nil && !errors.Is(err, http.ErrServerClosed) {
				fail(&portError{flag, listener.Addr().String(), err})
			}
		})
	}
	api := web.NewServer(n.Service, web.Config{
		RateLimits: s.RateLimits, Metrics: n.Metrics(), Console: console.New(n.Service, log), Version: release, Log: log,
	})
	thrift := protocol.NewServer(n.Service, protocol.Config{Allow: s.ThriftAllow, MaxConns: share.thrift, Log: log})
	profiles := &http.Server{Handler: profileRoutes(), ReadHeaderTimeout: 10 * time.Second}
	start("http-addr", p.http, api.Serve)
	start("thrift-addr", p.thrift, thrift.Serve)
	start("pprof-addr", p.pprof, profiles.Serve)
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		if api.Shutdown(ctx) != nil {
			api.Close()
		}
		profiles.Close()
		thrift.Close()
		serving.Wait()
	}
}

func profileRoutes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return mux
}
