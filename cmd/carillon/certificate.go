package main

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"sync/atomic"
)

// certificate is the HTTP port's key pair, which can be replaced while the port serves.
type certificate struct {
	certFile, keyFile string
	current           atomic.Pointer[tls.Certificate]
}

func (c *certificate) load() error {
	pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err != nil {
		return fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	c.current.Store(&pair)
	return nil
}

func (c *certificate) tlsConfig() *tls.Config {
	return &tls.Config{
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.current.Load(), nil },
		MinVersion:     tls.VersionTLS12,
	}
}

// reload answers SIGHUP. c is nil on a node that serves no TLS.
func (c *certificate) reload(log *slog.Logger) {
	if c == nil {
		log.Info("SIGHUP reloads only the TLS certificate, and there is none; other settings need a restart")
	} else if err := c.load(); err != nil {
		log.Error("the new TLS certificate cannot be used, so the old one stays", "error", err)
	} else {
		log.Info("reloaded the TLS certificate", "file", c.certFile)
	}
}
