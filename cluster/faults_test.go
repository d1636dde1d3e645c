package cluster

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"testing"
	"time"

	"carillon/cluster/peer"
	"carillon/fsm"
	"carillon/job"
)

func TestKilledNodesLoseTheirShardsAndComeBack(t *testing.T) {
	t.Parallel()
	sites := startCluster(t, 3)
	jobs := 0
	for _, killLeader := range []bool{false, true, true} {
		victim, rest := roles(t, sites...)
		if !killLeader {
			victim, rest[0] = rest[0], victim
		}
		before, stop, killed := rest[1].roster().owners, rest[1].keepCreating(), time.Now()
		victim.kill()
		sharing(t, rest...)
		t.Logf("leader=%v: the shards had moved after %v", killLeader, time.Since(killed))
		for shard, owner := range rest[1].roster().owners {
			if before[shard] != victim.id && before[shard] != owner {
				t.Fatalf("shard %d moved between survivors", shard)
			}
		}
		jobs += stop()
		victim.start()
		settled(t, sites...)
		expectJobs(t, jobs, sites...)
	}
}

func TestWithoutAMajority(t *testing.T) {
	t.Parallel()
	sites := startCluster(t, 3)
	left, others := roles(t, sites...)
	for _, s := range others {
		s.kill()
	}
	eventually(t, "the leader steps down", func() bool { return !left.Ready() && !left.Stats().Leader })
	ctx, cancel := context.WithTimeout(deadline(t), 3*tick)
	defer cancel()
	_, err := left.Propose(ctx, putJob("never"))
	expectCode(t, err, job.CodeUnavailable)
	expectCode(t, left.Barrier(ctx), job.CodeUnavailable)

	status := left.Status(deadline(t))
	if status.Majority || status.Leader != "" || len(status.Members) != 3 || left.member(others[0].id).State != StateDown {
		t.Fatalf("the status is %+v", status)
	}
	expectCode(t, left.Leave(deadline(t)), job.CodeUnavailable)
	others[0].start()
	expectJobs(t, 0, left, others[0])
}

func TestCandidateThatLostCampaignsAgain(t *testing.T) {
	t.Parallel()
	sites := startCluster(t, 3)
	ahead, others := roles(t, sites...)
	others[0].kill()
	ahead.create("only two have it")
	others[1].kill()
	eventually(t, "the leader steps down", func() bool { return !ahead.Stats().Leader })
	check(t, ahead.consensus.replica().shim.startElection())
	expectJobs(t, 1, others[0].start(), ahead)
}

func TestPartitions(t *testing.T) {
	t.Parallel()
	// Each cut returns the node that can no longer claim.
	for name, cut := range map[string]func(leader, a, b *site) *site{
		"a follower cannot reach the leader": func(leader, a, _ *site) *site { a.block(leader); return a },
		"the leader cannot reach a follower": func(leader, a, _ *site) *site { leader.block(a); return a },
		"nobody can reach the leader":        func(leader, a, b *site) *site { a.block(leader); b.block(leader); return leader },
		"the leader can reach nobody":        func(leader, a, b *site) *site { leader.block(a); leader.block(b); return leader },
		"the leader is cut off": func(leader, a, b *site) *site {
			for _, s := range []*site{a, b} {
				s.block(leader)
				leader.block(s)
			}
			return leader
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sites := startCluster(t, 3)
			leader, followers := roles(t, sites...)
			began := time.Now()
			lost := cut(leader, followers[0], followers[1])
			rest := slices.DeleteFunc(slices.Clone(sites), func(s *site) bool { return s == lost })
			sharing(t, rest...)
			t.Logf("the shards had moved after %v", time.Since(began))
			for _, s := range rest {
				s.create("during")
			}
			for _, s := range sites {
				s.blocked.Clear()
			}
			settled(t, sites...)
			expectJobs(t, 2, sites...)
		})
	}
}

func TestSilentLeaderIsReplaced(t *testing.T) {
	t.Parallel()
	sites := startCluster(t, 3)
	leader, followers := roles(t, sites...)
	leader.kill()
	// Like a frozen process's, this port completes handshakes and says nothing.
	frozen, err := net.Listen("tcp", peer.LinkAddr(netip.MustParseAddrPort(leader.Addr())))
	check(t, err)
	defer frozen.Close()
	began := time.Now()
	sharing(t, followers...)
	t.Logf("the shards had moved after %v", time.Since(began))
}

func TestStalledObserverBlamesNobody(t *testing.T) {
	n := newSite(t, "frozen").open() // It does not run, so its awake clock stands still.
	heard := moment{real: time.Now().Add(-time.Hour)}
	if n.detector.gone("peer", heard) {
		t.Fatal("an hour's freeze counted as the peer's silence")
	}
	n.detector.awake.Add(int64(maxSilence + tick))
	if !n.detector.gone("peer", heard) {
		t.Fatal("silence in waking time did not count")
	}
}

func TestWrongClocks(t *testing.T) {
	t.Parallel()
	sites := startCluster(t, 3)
	leader, followers := roles(t, sites...)
	followers[0].skew.Store(int64(-2 * time.Second))
	sharing(t, leader, followers[1])
	if m := leader.member(followers[0].id); m.State != StateWrongClock || m.ClockOffset > -maxClockOffset {
		t.Fatalf("its status is %+v", m)
	}
	followers[0].skew.Store(0)
	settled(t, sites...)

	leader.skew.Store(int64(time.Hour))
	sharing(t, followers...)
	if leader.Stats().Leader {
		t.Fatal("the node with the wrong clock still leads")
	}
	leader.skew.Store(0)
	settled(t, sites...)
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	for _, onLeader := range []bool{false, true} {
		sites := startCluster(t, 3)
		sick, rest := roles(t, sites...)
		if !onLeader {
			sick, rest[0] = rest[0], sick
		}
		sick.full.Store(true)
		rest[1].create("while full")
		sharing(t, rest...)
		if m := rest[1].member(sick.id); m.State != StateDiskError {
			t.Fatalf("its status is %+v", m)
		}
		sick.kill()
		sick.start()
		sick.full.Store(false)
		settled(t, sites...)
		expectJobs(t, 1, sites...)
	}
}

func TestLeaderSweepsOverdueRuns(t *testing.T) {
	t.Parallel()
	s := startCluster(t, 1)[0]
	id := s.create("never claimed")
	check(t, s.proposer.proposeAndWait(deadline(t), fsm.RunNow{User: 1, Job: id}))
	waiting := func() int32 {
		return fsm.Get(s.machine, func(s *fsm.State) fsm.Activity { return s.Activity(id) }).Waiting
	}
	if waiting() != 1 {
		t.Fatal("no run is waiting")
	}
	s.skew.Store(int64(time.Hour))
	eventually(t, "the run is closed", func() bool { return waiting() == 0 })
}

func TestStrayBytesCostOneConnection(t *testing.T) {
	t.Parallel()
	first := startCluster(t, 1)[0]
	for _, addr := range []string{first.Addr(), peer.LinkAddr(first.net.Addr())} {
		for _, text := range []string{"", "GET / HTTP/1.0\r\n\r\n", "\xff\xff\xff\xff\xff\xff"} {
			conn, err := net.Dial("tcp", addr)
			check(t, err)
			defer conn.Close()
			_, err = conn.Write([]byte(text))
			check(t, err)
		}
	}
	settled(t, first, newSite(t, "second", first).start())
}

func TestLoneNodeOutlastsAFullDisk(t *testing.T) {
	t.Parallel()
	s := startCluster(t, 1)[0]
	s.full.Store(true)
	stop := s.keepCreating()
	eventually(t, "it stops being ready", func() bool { return !s.Ready() })
	s.passTime(2 * electionGrace) // By now Raft has tried to save a new term.
	s.full.Store(false)
	expectJobs(t, stop(), s)
}

func TestRunOutlivesItsLeaderButNotItsProcess(t *testing.T) {
	t.Parallel()
	sites := startCluster(t, 3)
	leader, followers := roles(t, sites...)
	put := putJob("no overlap")
	put.Puts[0].Job.SkipOverlap = true
	var id job.ID
	for id == 0 || leader.roster().owners[fsm.ShardOf(id)] != leader.id {
		reply, err := leader.Propose(deadline(t), put)
		check(t, err)
		id = job.ID(reply.IDs[0])
	}
	starts := func(candidates ...*site) bool {
		owner := candidates[0].roster().owners[fsm.ShardOf(id)]
		s := candidates[slices.IndexFunc(candidates, func(s *site) bool { return s.id == owner })]
		run, err := s.Propose(deadline(t), fsm.RunNow{User: 1, Job: id})
		check(t, err)
		grant, err := s.Propose(deadline(t), fsm.Claim{
			Node: s.id, Made: time.Now().UnixMilli(), Resume: []fsm.Resume{{Run: job.RunID(run.IDs[0])}},
		})
		check(t, err)
		return grant.IDs[0] != 0
	}
	if !starts(leader) {
		t.Fatal("the first run was refused")
	}
	leader.kill()
	sharing(t, followers...)
	if starts(followers...) {
		t.Fatal("a second run started beside the first")
	}
	leader.start()
	settled(t, sites...)
	if !starts(sites...) {
		t.Fatal("the lost run still blocks its job")
	}
}
