// Package mastertest runs a stand-in for a cron-job.org master, on a real Thrift socket, for tests.
package mastertest

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"

	"carillon/protocol/chronos"
)

// Site is what the master knows.
type Site struct {
	Groups  []*chronos.UserGroup
	Users   []*chronos.UserDetails
	Phrases map[string]map[string]string
	// Broken makes each call fail, as when the site's database is down.
	Broken bool
}

// Report is one call of reportNodeStats.
type Report struct {
	NodeID int32
	chronos.NodeStatsEntry
}

// Master is a running master.
type Master struct {
	Addr string

	mu      sync.Mutex
	site    Site
	reports []Report
}

// Start runs a master on loopback until the test ends.
func Start(t testing.TB, site Site) *Master {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	m := &Master{Addr: listener.Addr().String(), site: site}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			running.Go(func() { m.serve(ctx, conn) })
		}
	})
	t.Cleanup(func() {
		cancel()
		_ = listener.Close()
		running.Wait()
	})
	return m
}

func (m *Master) serve(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	protocol := thrift.NewTBinaryProtocolConf(thrift.NewStreamTransportRW(conn), nil)
	processor := chronos.NewChronosMasterProcessor(handler{m})
	for ok := true; ok; {
		ok, _ = processor.Process(ctx, protocol, protocol)
	}
}

// Set replaces what the master knows.
func (m *Master) Set(site Site) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.site = site
}

// Reports lists the statistics that have come in, oldest first.
func (m *Master) Reports() []Report {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.reports)
}

type handler struct{ *Master }

func (h handler) current() Site {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.site
}

var errBroken = errors.New("the database is down")

func (h handler) Ping(context.Context) (bool, error) { return true, nil }

func (h handler) ReportNodeStats(_ context.Context, nodeID int32, stats *chronos.NodeStatsEntry) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.site.Broken || stats == nil {
		return errBroken
	}
	h.reports = append(h.reports, Report{nodeID, *stats})
	return nil
}

// GetUserDetails throws InternalError for an unknown user, as chronos does.
func (h handler) GetUserDetails(_ context.Context, id int64) (*chronos.UserDetails, error) {
	site := h.current()
	i := slices.IndexFunc(site.Users, func(u *chronos.UserDetails) bool { return u.UserId == id })
	if site.Broken || i < 0 {
		return nil, &chronos.InternalError{}
	}
	return site.Users[i], nil
}

func (h handler) GetPhrases(context.Context) (*chronos.Phrases, error) {
	site := h.current()
	if site.Broken {
		return nil, &chronos.InternalError{}
	}
	return &chronos.Phrases{Phrases: site.Phrases}, nil
}

func (h handler) GetUserGroups(context.Context) ([]*chronos.UserGroup, error) {
	site := h.current()
	if site.Broken {
		return nil, errBroken
	}
	return append([]*chronos.UserGroup{}, site.Groups...), nil // A nil list would be no result at all.
}
