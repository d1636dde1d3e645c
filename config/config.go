// Package config reads a node's settings from flags, CARILLON_ variables and a TOML file, in that
// order of precedence. One table defines all three spellings of each setting.
//
// It checks what can be checked from the text alone. It opens no port and no file but its own, and
// knows nothing of the parts that the settings are for.
package config

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"time"

	"carillon/filejobs"
	"carillon/job"
	"carillon/sso"
)

// Off is the ThriftAddr of a node without a Thrift port.
const Off = "off"

// Config holds every setting of a node. The table in settings.go describes each.
type Config struct {
	DataDir         string
	Name            string // Empty for the host's name.
	Join            []string
	BootstrapExpect int
	ClusterAddr     string
	Advertise       string
	ClusterKeyFile  string

	ThriftAddr  string // An address, or Off.
	ThriftAllow []netip.Prefix
	HTTPAddr    string
	TLSCert     string
	TLSKey      string
	PublicURL   string // With no final slash.
	RateLimits  bool
	PprofAddr   string // Empty for none.

	SignIn sso.Config

	AllowTargets  []netip.Prefix
	UserAgent     string
	DNSServer     string      // HOST:PORT, or empty for the system's.
	Proxy         *job.Target // Nil for none.
	ProxyResolves bool

	HistoryDays  int
	HistorySize  int64 // Bytes.
	TimerMemory  int64 // Bytes, or 0 for the node to choose.
	DiskReserve  int64 // Bytes.
	ShutdownWait time.Duration
	LogLevel     slog.Level
	LogFormat    string // "text" or "json".

	SMTPAddr        string
	SMTPUser        string
	SMTPPassword    string
	SMTPTLS         string // "auto", "starttls", "tls" or "none".
	MailFrom        string
	MailVERPSecret  string
	MailSender      string
	MasterAddr      string
	MasterNodeID    int
	DefaultLanguage string
	SiteName        string
	SiteLogoURL     string

	Files filejobs.Config
	// ClusterURLs, if there are any, make `carillon godoit` an agent. It needs one of the two forms of the key.
	ClusterURLs            []string
	AgentKey, AgentKeyFile string
}

// check finds settings that are each well formed, but unsafe or useless together.
func (c *Config) check() error {
	switch {
	case c.DataDir == "":
		return errors.New("--data-dir must not be empty")
	case c.ThriftAddr != Off && !isLoopback(c.ThriftAddr) && len(c.ThriftAllow) == 0:
		return fmt.Errorf("--thrift-addr %s is not on loopback, and Thrift has no login: "+
			"list the clients' address ranges in --thrift-allow", c.ThriftAddr)
	case c.PprofAddr != "" && !isLoopback(c.PprofAddr):
		return fmt.Errorf("--pprof-addr %s must be on loopback: profiles need no login", c.PprofAddr)
	case c.AgentKey != "" && c.AgentKeyFile != "":
		return errors.New("agent-key and agent-key-file are both set: give one")
	case (len(c.ClusterURLs) == 0) != (c.AgentKey+c.AgentKeyFile == ""):
		return errors.New("cluster-url and agent-key-file (or agent-key) go together: give both or neither")
	case (c.TLSCert == "") != (c.TLSKey == ""):
		return errors.New("--tls-cert and --tls-key go together: give both or neither")
	}
	return c.SignIn.Check(c.PublicURL)
}

func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return job.IsLoopback(host)
}

// expand replaces variables where godoit does. Include patterns are left to the scanner.
func (c *Config) expand(getenv func(string) string) (err error) {
	files := &c.Files
	if files.Executor, err = filejobs.Expand(files.Executor, getenv); err != nil {
		return fmt.Errorf("jobExecutorScript: %w", err)
	}
	// Jobs matter more than their log or their status report, so they run without either.
	for _, optional := range []struct {
		key  string
		path *string
	}{{"logFile", &files.LogFile}, {"statusScript", &files.StatusScript}} {
		if *optional.path, err = filejobs.Expand(*optional.path, getenv); err != nil {
			files.Warnings = append(files.Warnings, fmt.Sprintf("%s is not used: %v", optional.key, err))
		}
	}
	return nil
}
