package cluster

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"carillon/cluster/clustertest"
	"carillon/cluster/internal/wait"
	"carillon/cluster/peer"
	"carillon/fsm"
	"carillon/job"
)

const testTimeout = 60 * time.Second

// site is a machine that can run a node, with its own clock, disk and network faults.
type site struct {
	*Node
	t       testing.TB
	config  Config
	prepare func(*Node)
	ended   chan error
	skew    atomic.Int64
	full    atomic.Bool
	dials   atomic.Int64
	blocked sync.Map // Hosts and ports to which its connections go unanswered.
}

func newSite(t testing.TB, name string, via ...*site) *site {
	s := &site{t: t}
	s.config = Config{
		DataDir: t.TempDir(), Name: name, ClusterAddr: clustertest.FreeAddr(t),
		Log:  slog.New(slog.NewTextHandler(t.Output(), nil)).With("node", name),
		Now:  func() time.Time { return time.Now().Add(time.Duration(s.skew.Load())) },
		dial: s.dial,
		diskFault: func() error {
			if s.full.Load() {
				return syscall.ENOSPC
			}
			return nil
		},
	}
	if _, benchmark := t.(*testing.B); benchmark {
		s.config.Log = nil
	}
	for _, other := range via {
		s.config.Join, s.config.KeyFile = append(s.config.Join, other.config.ClusterAddr), other.KeyPath()
	}
	t.Cleanup(s.kill)
	return s
}

func (s *site) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	s.dials.Add(1)
	if _, blocked := s.blocked.Load(addr); blocked {
		<-ctx.Done()
		return nil, os.ErrDeadlineExceeded
	}
	return new(net.Dialer).DialContext(ctx, network, addr)
}

// block stops s from connecting to other. Connections made the other way still work.
func (s *site) block(other *site) {
	s.blocked.Store(other.Addr(), true)
	s.blocked.Store(peer.LinkAddr(netip.MustParseAddrPort(other.Addr())), true)
	s.net.Disconnect(other.id)
}

// open returns the site's node without running it.
func (s *site) open() *Node {
	s.t.Helper()
	node, err := Open(s.config, fsm.New())
	check(s.t, err)
	s.t.Cleanup(func() { check(s.t, node.Close()) })
	return node
}

func (s *site) start() *site {
	s.t.Helper()
	node, err := Open(s.config, fsm.New())
	check(s.t, err)
	if s.prepare != nil {
		s.prepare(node)
	}
	ended := make(chan error, 1)
	s.Node, s.ended = node, ended
	go func() { defer close(ended); ended <- node.Run(context.Background()) }()
	return s
}

func (s *site) ready() *site {
	s.t.Helper()
	check(s.t, s.WaitReady(deadline(s.t)))
	return s
}

func (s *site) kill() {
	if s.Node != nil {
		check(s.t, s.Close())
		if err := <-s.ended; err != nil {
			s.t.Logf("the node had ended: %v", err)
		}
	}
}

// failure waits for Run to give up.
func (s *site) failure() error {
	s.t.Helper()
	select {
	case err := <-s.ended:
		return err
	case <-deadline(s.t).Done():
		s.t.Fatal("the node is still running")
		return nil
	}
}

func startCluster(t testing.TB, size int, adjust ...func(*site)) []*site {
	t.Helper()
	var sites []*site
	for i := range size {
		s := newSite(t, fmt.Sprint("n", i), sites[:min(i, 1)]...)
		for _, f := range adjust {
			f(s)
		}
		sites = append(sites, s.start().ready())
	}
	settled(t, sites...)
	return sites
}

// settled waits until the sites are the only members, with the right votes and even shares.
func settled(t testing.TB, sites ...*site) {
	t.Helper()
	voters := min(maxVoters, len(sites)-1+len(sites)%2)
	eventually(t, "the cluster settles", func() bool {
		return !slices.ContainsFunc(sites, func(s *site) bool {
			return len(s.roster().members) != len(sites) || !s.Ready() || len(s.consensus.configuration().voters) != voters
		})
	})
	sharing(t, sites...)
}

// sharing waits until the sites agree that they alone own the shards, evenly.
func sharing(t testing.TB, sites ...*site) {
	t.Helper()
	eventually(t, "the shards are shared out", func() bool {
		for _, viewer := range sites {
			for _, s := range sites {
				if viewer.roster().shardsOf(s.id) < fsm.Shards/len(sites) {
					return false
				}
			}
		}
		return true
	})
}

// roles waits for one of the sites to lead them all.
func roles(t testing.TB, sites ...*site) (leader *site, followers []*site) {
	t.Helper()
	eventually(t, "there is a leader", func() bool {
		leader, followers = nil, nil
		for _, s := range sites {
			switch id := s.consensus.term().leader; {
			case id != sites[0].consensus.term().leader:
				return false
			case id == s.id:
				leader = s
			default:
				followers = append(followers, s)
			}
		}
		return leader != nil
	})
	return leader, followers
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for ctx := deadline(t); !holds(); {
		if !wait.Pause(ctx, 10*time.Millisecond, nil) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func deadline(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), testTimeout)
	t.Cleanup(cancel)
	return ctx
}

// version is the cluster's, as the site sees it.
func (s *site) version() int { return s.roster().version }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *site) member(id job.NodeID) MemberStatus {
	for _, m := range s.Status(deadline(s.t)).Members {
		if m.ID == id {
			return m
		}
	}
	return MemberStatus{}
}

func putJob(title string) fsm.PutJobs {
	return fsm.PutJobs{Puts: []fsm.Put{{Job: &job.Job{
		User: 1, Group: job.ChronosGroup, Title: title, URL: "https://example.org/tick", Enabled: true,
	}}}}
}

func (s *site) create(title string) job.ID {
	s.t.Helper()
	reply, err := s.Propose(deadline(s.t), putJob(title))
	check(s.t, err)
	return job.ID(reply.IDs[0])
}

// expectJobs reads the number of jobs through each site.
func expectJobs(t testing.TB, want int, sites ...*site) {
	t.Helper()
	for _, s := range sites {
		check(t, s.Barrier(deadline(t)))
		if got := fsm.Get(s.machine, (*fsm.State).TotalJobs); got != want {
			t.Fatalf("%s has %d jobs, want %d", s.Name(), got, want)
		}
	}
}

func expectError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v, want one with %q", err, text)
	}
}

func expectCode(t testing.TB, err error, code job.Code) {
	t.Helper()
	if !job.Is(err, code) {
		t.Fatalf("got the error %v, want one with code %d", err, code)
	}
}

// keepCreating makes jobs through the site until stop is called, which says how many.
func (s *site) keepCreating() (stop func() int) {
	var made int
	var stopped atomic.Bool
	var writer sync.WaitGroup
	ctx, node := deadline(s.t), s.Node
	writer.Go(func() {
		for ; !stopped.Load() || made == 0; made++ {
			if _, err := node.Propose(ctx, putJob("busy")); err != nil {
				s.t.Errorf("creating a job: %v", err)
				return
			}
		}
	})
	return func() int {
		stopped.Store(true)
		writer.Wait()
		return made
	}
}

// passTime waits until the node has been awake for d.
func (s *site) passTime(d time.Duration) {
	began := s.detector.now()
	eventually(s.t, "time has passed", func() bool { return s.detector.since(began) >= d })
}

// The tests mostly wait, so more of them can run at once than there are cores.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	m.Run()
}
