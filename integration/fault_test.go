package integration

import (
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"
)

var (
	faultSeed   = flag.Uint64("seed", 1, "picks TestFaults' faults, their victims and their lengths")
	faultCount  = flag.Int("faults", 0, "how many faults TestFaults makes; 0 is each short kind once")
	faultFilter = flag.String("only", "", "a regular expression for the kinds of fault that TestFaults makes")
)

func TestFaults(t *testing.T) {
	t.Parallel()
	if !sandboxed(t, skewedBinary) {
		return
	}
	s := newSite(t, 100)
	late := startLateResults(s)
	chained := startChains(s)
	pings := startCheckIns(s)
	timers := startTimers(s)
	changes := startCRUD(t, *faultSeed, s.nodes())
	for i, f := range deal(s.random, *faultCount, regexp.MustCompile(*faultFilter)) {
		s.hold(0, time.Second) // So that faults strike at any point of the second.
		t.Logf("%s fault %d: %s", time.Now().Format("15:04:05.000"), i+1, f.kind)
		s.work.during(f.kind, func() harm {
			defer func() { awaitSettled(t, s.nodes()...) }()
			return f.strike(s)
		})
		changes.use(s.nodes())
		late.use(s.nodes())
		pings.use(s.nodes())
		timers.use(s.nodes())
		s.work.oneOffs.use(s.nodes())
	}
	changes.verify(t)
	chained.verify(s.nodes())
	late.verify(s.nodes())
	pings.verify(s.nodes())
	timers.verify(s.nodes())
	v := s.work.conclude(s.nodes()...)
	s.work.report(v)
	s.verifyScript()
	wanted := []sight{failedRuns, retriedRuns, skippedRuns, oneOffs, queuedRuns, excludedFirings}
	if v.rows[rollingRestart] != nil {
		wanted = append(wanted, cancelledRuns)
	}
	for _, what := range wanted {
		if v.seen[what] == 0 {
			t.Errorf("there were no %s to judge", what)
		}
	}
}

func TestTheCheckerCatchesABrokenClaimRule(t *testing.T) {
	t.Parallel()
	// The ledger no longer refuses a time that is spent, and ownership no longer matters.
	broken := newOverlay(t).
		replace("../fsm/ledger.go", "return !spent && ", "return true || !spent && ").
		replace("../fsm/claim.go", " && s.OwnerOf(j) == node", "").build()
	var nodes []*node
	for _, name := range []string{"a", "b", "c"} {
		n := newNode(t, name)
		if n.binary = broken; len(nodes) > 0 {
			n.joining(nodes[0])
		}
		nodes = append(nodes, n.start())
	}
	awaitSettled(t, nodes...)
	w := startWorkload(nodes[0], 20)
	for range 3 {
		w.awaitFiring()
	}
	v := w.conclude(nodes...)
	if t.Log(v.table()); len(v.broken[neverTwice]) == 0 {
		t.Error("the checker saw no firing start twice")
	}
}

// site is three machines under load, in a sandbox.
type site struct {
	t      *testing.T
	random *rand.Rand
	work   *workload
	// members are the cluster's now, and all are those that ever were.
	members, all []*host
	scripts      string
	// agent holds the script beside the members.
	agent *host
}

// The script notes on which machine it ran, and for which planned time.
const siteScript = "#!/bin/sh\n#:godoit cronspec * * * * * *\n#:godoit scope cluster\necho $MACHINE/$CARILLON_PLANNED/$(date +%s%N) >> \"${0%/*}/runs\"\n"

func newSite(t *testing.T, jobs int) *site {
	s := &site{t: t, random: rand.New(rand.NewPCG(*faultSeed, 0)), scripts: t.TempDir()}
	t.Log("seed", *faultSeed)
	check(t, os.WriteFile(filepath.Join(s.scripts, "tick.godoit"), []byte(siteScript), 0o700))
	// Two machines have real disks, so every commit waits for a real sync.
	for _, smallDisk := range []bool{true, false, false} {
		s.add(smallDisk)
	}
	awaitSettled(t, s.nodes()...)
	s.addAgent()
	s.work = startWorkloadAt(s.members[0].node, jobs, bridgeIP)
	s.work.sender = func(ip string) (string, *clock) {
		m := s.all[slices.IndexFunc(s.all, func(m *host) bool { return m.ip == ip })]
		return m.name, m.clock
	}
	s.work.addLongRuns(s.members[0].node)
	s.work.addQueued(s.nodes()[0])
	s.work.addWindowed(s.nodes()[0])
	s.work.mix(s.nodes()...)
	return s
}

func (s *site) add(smallDisk bool) {
	m := newHost(s.t, len(s.all)+1, smallDisk, "--include", s.scripts, "--disk-reserve", "16MB", "--shutdown-wait", shortShutdown.String())
	if m.env = append(m.env, "MACHINE="+m.name); len(s.members) > 0 {
		m.joining(s.members[0].node)
	}
	m.start()
	s.members, s.all = append(s.members, m), append(s.all, m)
}

func (s *site) nodes() (nodes []*node) {
	for _, m := range s.members {
		nodes = append(nodes, m.node)
	}
	return nodes
}

// hold lets a fault last for a random time.
func (s *site) hold(least, most time.Duration) {
	<-time.After(least + time.Duration(s.random.Int64N(int64(most-least))))
}

func (s *site) anyone() *host { return s.members[s.random.IntN(len(s.members))] }

func (s *site) others(m *host) []*host {
	return slices.DeleteFunc(slices.Clone(s.members), func(other *host) bool { return other == m })
}

func (s *site) leader() *host {
	return s.members[slices.Index(s.nodes(), leaderOf(s.nodes()...))]
}

func (s *site) follower() *host { return s.others(s.leader())[s.random.IntN(len(s.members)-1)] }

// victim is the leader half of the time.
func (s *site) victim() *host {
	if s.random.IntN(2) == 0 {
		return s.leader()
	}
	return s.follower()
}

// leaderOf waits until one of the nodes leads.
func leaderOf(nodes ...*node) (leader *node) {
	nodes[0].t.Helper()
	eventually(nodes[0].t, "a leader", func() bool {
		return slices.ContainsFunc(nodes, func(n *node) bool { leader = n; return n.metrics()["carillon_raft_leader"] == 1 })
	})
	return leader
}
