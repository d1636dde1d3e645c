// Package web serves the HTTP port: the REST API, its OpenAPI document, the health checks, and the
// metrics and console that it is given. It is thin over package service, and listens on nothing itself.
package web

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"carillon/job"
	"carillon/service"
	"carillon/web/api"
)

// How long a client may take.
const (
	headerTimeout = 10 * time.Second
	readTimeout   = time.Minute
	writeTimeout  = 2 * time.Minute
	idleTimeout   = 2 * time.Minute
	// longTimeout replaces writeTimeout for an apply, an import and a backup.
	longTimeout = 30 * time.Minute
)

// Config says what a server offers beside the REST API. Every field may be left zero.
type Config struct {
	// RateLimits switches on cron-job.org's limits for its routes, for each user on each node.
	RateLimits bool
	Metrics    http.Handler
	// Console is mounted at /ui/, and sees that prefix.
	Console http.Handler
	Version string
	Log     *slog.Logger
}

// NewServer makes the server, with its timeouts and limits set. The caller gives it a listener.
func NewServer(svc *service.Service, cfg Config) *http.Server {
	cfg.Log = cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	mux := http.NewServeMux()
	mux.Handle("/", anyOrigin(newREST(svc, cfg)))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !svc.Ready() {
			writeError(w, api.ErrorOf(job.Errorf(job.CodeUnavailable, "this node is not caught up with a majority of the cluster")))
			return
		}
		fmt.Fprintln(w, "ok")
	})
	if cfg.Metrics != nil {
		mux.Handle("GET /metrics", cfg.Metrics)
	}
	if cfg.Console != nil {
		mux.Handle("/ui/", cfg.Console)
		mux.Handle("GET /{$}", http.RedirectHandler("/ui/", http.StatusFound))
	}
	return &http.Server{
		Handler:           takeTurns(mux),
		ConnContext:       withConn,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       readTimeout,
		WriteTimeout:      writeTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    api.MaxHeaderBytes,
		// Its messages are about clients that failed a handshake or hung up, and anybody can cause them.
		ErrorLog: slog.NewLogLogger(cfg.Log.Handler(), slog.LevelDebug),
	}
}

// anyOrigin lets any page call the API. That is safe because the API takes a key and never a cookie.
func anyOrigin(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Access-Control-Allow-Origin", "*")
		if r.Method == http.MethodOptions {
			header.Set("Access-Control-Allow-Methods", "GET, POST, PUT, PATCH, DELETE, OPTIONS")
			header.Set("Access-Control-Allow-Headers", "Authorization, Content-Type")
			header.Set("Access-Control-Max-Age", "86400")
			w.WriteHeader(http.StatusNoContent)
			return
		}
		header.Set("Cache-Control", "no-store")
		header.Set("X-Content-Type-Options", "nosniff")
		next.ServeHTTP(w, r)
	})
}
