package cluster

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"carillon/cluster/clustertest"
	"carillon/cluster/peer"
	"carillon/fsm"
)

func keyFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "key")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestOneNodeRestartsElsewhereAndGrows(t *testing.T) {
	t.Parallel()
	first := startCluster(t, 1)[0]
	first.create("kept")
	id := first.ID()
	for _, name := range []string{"cluster.key", "keyring.json", "storage.key", "node.json"} {
		info, err := os.Stat(filepath.Join(first.config.DataDir, name))
		check(t, err)
		if info.Mode().Perm() != 0o600 {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}
	check(t, first.Leave(deadline(t)))
	first.kill()
	first.config.ClusterAddr, first.config.Name = clustertest.FreeAddr(t), ""
	first.start().ready()
	if m := first.member(id); m.Name != "n0" || m.Addr != first.config.ClusterAddr || m.State != StateReady {
		t.Fatalf("after the restart it is %+v", m)
	}
	second := newSite(t, "second", first).start().ready()
	settled(t, first, second)
	third := newSite(t, "third", second).start()
	settled(t, first, second, third)
	expectJobs(t, 1, first, second, third)
}

func TestFolderAndPortsInUse(t *testing.T) {
	t.Parallel()
	s := startCluster(t, 1)[0]
	lock, err := Lock(s.config.DataDir)
	check(t, err)
	_, err = Lock(s.config.DataDir)
	expectError(t, err, "in use by another carillon process")
	check(t, lock.Close())

	_, err = Open(Config{DataDir: s.config.DataDir, ClusterAddr: clustertest.FreeAddr(t)}, fsm.New())
	expectError(t, err, "in use by another carillon process")
	_, err = Open(Config{DataDir: t.TempDir(), ClusterAddr: s.Addr()}, fsm.New())
	expectError(t, err, "already in use")

	addr := clustertest.FreeAddr(t)
	taken, err := net.ListenPacket("udp", addr)
	check(t, err)
	defer taken.Close()
	_, err = Open(Config{DataDir: t.TempDir(), ClusterAddr: addr}, fsm.New())
	expectError(t, err, "already in use")
}

func TestBadConfiguration(t *testing.T) {
	for want, c := range map[string]Config{
		"--cluster-addr":        {ClusterAddr: "127.0.0.1:65535"},
		"--advertise":           {Advertise: "127.0.0.1"},
		"--join: ":              {Join: []string{"127.0.0.1:x"}},
		"needs the cluster key": {Join: []string{"127.0.0.1:1"}},
		"needs --join":          {BootstrapExpect: 3},
		"--name":                {Name: "a\x1b[2J"},
		"at least 16":           {KeyFile: keyFile(t, "short")},
	} {
		c.DataDir = t.TempDir()
		if c.ClusterAddr == "" {
			c.ClusterAddr = clustertest.FreeAddr(t)
		}
		_, err := Open(c, fsm.New())
		expectError(t, err, want)
	}
}

func TestBindsOnlyWhereTold(t *testing.T) {
	t.Parallel()
	addr := netip.MustParseAddrPort(startCluster(t, 1)[0].Addr())
	beside := netip.AddrPortFrom(addr.Addr().Prev(), addr.Port())
	for _, addr := range []string{beside.String(), peer.LinkAddr(beside)} {
		l, err := net.Listen("tcp", addr)
		check(t, err)
		l.Close()
	}
}

func TestRefusedJoins(t *testing.T) {
	t.Parallel()
	first := startCluster(t, 1)[0]
	wrong := newSite(t, "wrong", first)
	wrong.config.KeyFile = keyFile(t, string(peer.NewKey()))
	expectError(t, wrong.start().failure(), "the cluster key is wrong")
	expectError(t, newSite(t, "n0", first).start().failure(), `already named "n0"`)

	// The refused folder keeps nothing of the wrong key.
	wrong.kill()
	wrong.config.KeyFile = first.KeyPath()
	settled(t, first, wrong.start())
}

func TestDefaultNamesDiffer(t *testing.T) {
	t.Parallel()
	first := newSite(t, "").start().ready()
	second := newSite(t, "", first)
	addr := netip.MustParseAddrPort(first.Addr())
	second.config.ClusterAddr = netip.AddrPortFrom(addr.Addr().Prev(), addr.Port()).String()
	settled(t, first, second.start())
	name := second.Name()
	second.kill()
	second.start().ready()
	if name == first.Name() || second.Name() != name {
		t.Fatalf("the names are %q and %q, then %q", first.Name(), name, second.Name())
	}
}

func TestJoinWaitsForItsSeed(t *testing.T) {
	t.Parallel()
	first := newSite(t, "first")
	first.config.KeyFile = keyFile(t, "a key that the operator chose")
	second := newSite(t, "second")
	second.config.Join = []string{clustertest.FreeAddr(t), " " + first.config.ClusterAddr}
	second.config.KeyFile = keyFile(t, "\ufeffa key that the operator chose \r\n")
	second.start()
	eventually(t, "it has tried both addresses and begun again", func() bool { return second.dials.Load() > 2 })
	settled(t, first.start(), second)
}

func TestBootstrapFoundsOneCluster(t *testing.T) {
	t.Parallel()
	for _, size := range []int{3, 5} {
		var sites []*site
		var addrs []string
		for i := range size {
			sites = append(sites, newSite(t, fmt.Sprint("n", i)))
			addrs = append(addrs, sites[i].config.ClusterAddr)
		}
		key := keyFile(t, string(peer.NewKey()))
		for _, s := range sites {
			s.config.Join, s.config.KeyFile, s.config.BootstrapExpect = addrs, key, 3
			s.start()
		}
		settled(t, sites...)
		sites[0].create("kept")

		emptied, _ := roles(t, sites...)
		old := emptied.ID()
		emptied.kill()
		emptied.config.DataDir = t.TempDir()
		emptied.start()
		settled(t, sites...)
		expectJobs(t, 1, sites...)
		if !emptied.wasRemoved(old) {
			t.Fatal("the replaced member was not retired")
		}
		for _, s := range sites {
			s.kill()
		}
	}
}

func TestVoteGoesToOneFounder(t *testing.T) {
	var vote founderVote
	for i, step := range []struct {
		meetRequest
		granted bool
	}{
		{meetRequest{"b", true}, true}, {meetRequest{"a", true}, false}, {meetRequest{"a", false}, false},
		{meetRequest{"b", true}, true}, {meetRequest{"b", false}, false}, {meetRequest{"a", true}, true},
	} {
		if got := vote.request(step.meetRequest); got != step.granted {
			t.Fatalf("step %d: granted is %v", i, got)
		}
	}
}

func TestReplacementByNameRetiresTheOldMember(t *testing.T) {
	t.Parallel()
	sites := startCluster(t, 3)
	sites[2].kill()
	sites[2] = newSite(t, "n2", sites[1]).start()
	settled(t, sites...)
}

func TestEveryAddressChanges(t *testing.T) {
	t.Parallel()
	sites := startCluster(t, 3)
	sites[1].create("kept")
	for _, s := range sites {
		s.kill()
	}
	// Two swap their addresses, and the founder, which is told of nobody, gets a new one.
	sites[0].config.ClusterAddr = clustertest.FreeAddr(t)
	sites[1].config.ClusterAddr, sites[2].config.ClusterAddr = sites[2].config.ClusterAddr, sites[1].config.ClusterAddr
	sites[1].config.Join, sites[2].config.Join = []string{sites[0].config.ClusterAddr}, []string{sites[0].config.ClusterAddr}
	for _, s := range sites {
		s.start()
	}
	settled(t, sites...)
	expectJobs(t, 1, sites...)

	for _, s := range sites {
		s.kill()
		s.config.ClusterAddr = clustertest.FreeAddr(t)
	}
	for _, s := range sites[1:] {
		s.config.Join = []string{sites[0].config.ClusterAddr}
		s.start()
	}
	sites[0].start()
	settled(t, sites...)
	sites[0].kill() // The other two were never told of each other.
	sharing(t, sites[1:]...)
	expectJobs(t, 1, sites[1:]...)
}

func TestGossipHealsAfterItForgot(t *testing.T) {
	t.Parallel()
	sites := startCluster(t, 2)
	gossiping := func(size int) func() bool {
		return func() bool {
			return !slices.ContainsFunc(sites, func(s *site) bool { return s.net.GossipSize() != size })
		}
	}
	eventually(t, "gossip is whole", gossiping(2))
	// A new memberlist has forgotten everyone, and the founder has no join list.
	for _, s := range sites {
		s.kill()
		s.config.Join = nil
		s.blocked.Store(sites[0].Addr(), true)
		s.blocked.Store(sites[1].Addr(), true)
	}
	sites[0].start().ready()
	sites[1].start().ready()
	if !gossiping(1)() {
		t.Fatal("gossip got through the cut")
	}
	sites[0].blocked.Clear()
	eventually(t, "gossip is whole again", gossiping(2))
}

func TestJoinListResolvesNames(t *testing.T) {
	t.Parallel()
	s := newSite(t, "unstarted")
	s.config.Join, s.config.KeyFile = []string{"localhost", "localhost:7946", "127.0.0.9:1"}, keyFile(t, string(peer.NewKey()))
	n := s.open()
	// A name counts once, however often it is listed and whether or not it has an IPv6 address too.
	if addrs, size := n.joiner.seeds(deadline(t)); size != 2 || !slices.Contains(addrs, "127.0.0.1:7946") {
		t.Fatalf("it names %d nodes, at %v", size, addrs)
	}
}

// startUnadmitted returns a cluster's only member, and a would-be founder that it keeps waiting.
func startUnadmitted(t *testing.T) (member, waiting *site) {
	var asked atomic.Bool
	member = startCluster(t, 1, func(s *site) {
		s.prepare = func(n *Node) {
			admitMethod.HandleOpen(n.net, func(context.Context, applicant) (welcome, error) {
				asked.Store(true)
				return welcome{}, errNotLeader
			})
		}
	})[0]
	waiting = newSite(t, "waiting", member)
	waiting.config.BootstrapExpect = 2
	waiting.start()
	eventually(t, "it has asked to be admitted", asked.Load)
	return member, waiting
}

func TestNodeThatSawAClusterVotesForNoFounder(t *testing.T) {
	t.Parallel()
	member, waiting := startUnadmitted(t)
	member.kill()
	if a, err := waiting.joiner.meet(deadline(t), meetRequest{From: "rival", Candidate: true}); err != nil || a.VoteGranted {
		t.Fatalf("it answered %+v, %v", a, err)
	}
}

func TestJoiningNodeIsNotTakenForGone(t *testing.T) {
	t.Parallel()
	member, waiting := startUnadmitted(t)
	member.net.Directory.Confirm(waiting.id, waiting.Addr())
	_, err := member.net.DialRaft(waiting.id)
	expectError(t, err, "has not finished joining")
	if member.detector.gone(waiting.id, moment{awake: member.detector.now().awake}) {
		t.Fatal("it counts as gone")
	}
}

func TestNodeThatRaftDroppedBeforeItsHelloJoinsAgain(t *testing.T) {
	t.Parallel()
	first := startCluster(t, 1)[0]
	late := newSite(t, "late", first)
	n := late.open()
	n.net.Serve()
	check(t, n.joiner.join(deadline(t), first.Addr()))
	check(t, n.Close())
	check(t, first.consensus.replica().removeServer(n.id)) // As the leader does after helloTimeout.
	first.passTime(10 * tick)                              // Raft makes a last try to reach it.
	settled(t, first, late.start())
}
