package integration

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"syscall"
	"time"

	"carillon/fsm"
)

// fault is something that is done to a site and then undone.
type fault struct {
	kind   string
	strike func(*site) harm
	// In a long run a fault comes this many times in each round. With 0 it is too slow for a short run,
	// and comes once in every fifth round.
	weight int
}

// outage outlasts the time in which a firing may still start, and the life of a grant.
const outage = 36 * time.Second

const rollingRestart = "rolling restart"

var faults = []fault{
	{"kill -9 of the leader", func(s *site) harm { return s.kill(s.leader()) }, 3},
	{"kill -9 of a follower", func(s *site) harm { return s.kill(s.follower()) }, 3},
	{"kill -9 between claim and send", (*site).killHolding, 1},
	{rollingRestart, (*site).rollingRestart, 1},
	{"SIGTERM", (*site).terminate, 1},
	{"drain", (*site).drain, 1},
	{"join and remove", (*site).replace, 1},
	{"freeze", func(s *site) harm { return s.freeze(time.Second, 7*time.Second) }, 1},
	{"partition", func(s *site) harm { return s.isolate(2*time.Second, 5*time.Second) }, 1},
	{"partition, one-way", (*site).cutOneWay, 1},
	{"partition of one link", (*site).cutLink, 1},
	{"loss of majority", func(s *site) harm { return s.loseMajority(time.Second, 3*time.Second) }, 1},
	{"wrong clock on one node", func(s *site) harm { return s.setClocks(s.victim()) }, 1},
	{"all clocks jump", func(s *site) harm { return s.setClocks(s.members...) }, 1},
	{"full disk", (*site).fullDisk, 1},
	{"kill -9 of the agent", (*site).killAgent, 1},
	{"freeze of the agent", func(s *site) harm { return s.freezeHost(s.agent, time.Second, 4*time.Second) }, 1},
	{"agent cut off", func(s *site) harm { return s.cutAgentOff(time.Second, 4*time.Second) }, 1},
	{"wrong clock on the agent", (*site).setAgentsClock, 1},
	{"long freeze of the agent", func(s *site) harm { return s.freezeHost(s.agent, outage, outage+time.Second) }, 0},
	{"agent cut off for long", func(s *site) harm { return s.cutAgentOff(outage, outage+time.Second) }, 0},
	{"long freeze", func(s *site) harm { return s.freeze(outage, outage+time.Second) }, 0},
	{"long partition", func(s *site) harm { return s.isolate(outage, outage+time.Second) }, 0},
	{"long loss of majority", func(s *site) harm { return s.loseMajority(outage, outage+time.Second) }, 0},
}

// deal shuffles rounds of faults until it has count of them. With a count of 0 it has each short kind once.
func deal(random *rand.Rand, count int, only *regexp.Regexp) (dealt []fault) {
	kinds := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return !only.MatchString(f.kind) })
	for round := 0; round == 0 || len(kinds) > 0 && len(dealt) < count; round++ {
		var deck []fault
		for _, f := range kinds {
			times := f.weight
			if count == 0 {
				times = min(times, 1)
			} else if times == 0 && round%5 == 1 {
				times = 1
			}
			deck = append(deck, slices.Repeat([]fault{f}, times)...)
		}
		random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		dealt = append(dealt, deck...)
	}
	if count > 0 {
		dealt = dealt[:min(count, len(dealt))]
	}
	return dealt
}

// kill keeps the node down until the others have taken over.
func (s *site) kill(m *host) harm {
	m.kill()
	s.work.awaitFiring()
	m.start()
	return harm{killed: []string{m.name}}
}

// awaitClaims returns when the coming second's firings are likely to be claimed and not yet sent, which
// is when a fault does the most harm.
func (s *site) awaitClaims() {
	<-time.After(time.Until(time.Now().Truncate(time.Second).Add(time.Second - 20*time.Millisecond)))
}

func (s *site) killHolding() harm {
	m := s.victim()
	s.awaitClaims()
	return s.kill(m)
}

func (s *site) terminate() harm {
	m := s.victim()
	s.awaitClaims()
	m.stop()
	s.work.awaitFiring()
	m.start()
	return harm{stopped: namesOf(m)}
}

func (s *site) rollingRestart() harm {
	for _, m := range s.members {
		m.stop()
		m.start()
	}
	return harm{stopped: namesOf(s.members...)}
}

func (s *site) drain() harm {
	m := s.anyone()
	s.anyone().cli("cluster", "drain", m.name)
	s.work.awaitFiring()
	s.anyone().cli("cluster", "resume", m.name)
	return harm{}
}

func (s *site) replace() harm {
	old := s.victim()
	s.add(old.smallDisk)
	awaitSettled(s.t, s.nodes()...)
	old.stop()
	s.members = s.others(old)
	s.anyone().cli("cluster", "remove", old.name)
	s.agent.stop()
	s.agent.reportTo(s.scripts, s.nodes()...)
	s.agent.launch()
	return harm{stopped: namesOf(old)}
}

func (s *site) freeze(least, most time.Duration) harm { return s.freezeHost(s.victim(), least, most) }

func (s *site) freezeHost(m *host, least, most time.Duration) harm {
	s.awaitClaims()
	check(s.t, m.process.Signal(syscall.SIGSTOP))
	h := stallOf(m, most)
	s.hold(least, most)
	check(s.t, m.process.Signal(syscall.SIGCONT))
	return h
}

// stallOf is the harm of holding a node up, from now on, for that long.
func stallOf(m *host, length time.Duration) harm {
	h := harm{hindered: namesOf(m)}
	if length >= fsm.GrantLife {
		h.stalledAt = time.Now().Unix()
	}
	return h
}

func namesOf(machines ...*host) (names []string) {
	for _, m := range machines {
		names = append(names, m.name)
	}
	return names
}

func (s *site) cutOff(m *host) {
	m.drop(allPackets, s.others(m)...)
	for _, other := range s.others(m) {
		other.drop(allPackets, m)
	}
}

func (s *site) mendAfter(least, most time.Duration) {
	s.hold(least, most)
	for _, m := range s.members {
		m.mend()
	}
}

// isolate shows that the cut is real: the node must lose its leader, while the others go on.
func (s *site) isolate(least, most time.Duration) harm {
	m := s.victim()
	s.cutOff(m)
	began, h := time.Now(), stallOf(m, most)
	eventually(s.t, m.name+" to notice the cut", func() bool { return !m.ready() })
	s.work.awaitFiring()
	s.mendAfter(least-time.Since(began), most-time.Since(began))
	return h
}

// cutOneWay makes a node deaf, or lets connections be made in one direction only.
func (s *site) cutOneWay() harm {
	m := s.victim()
	m.drop([]string{allPackets, callsToIt, answersToIt}[s.random.IntN(3)], s.others(m)...)
	s.mendAfter(2*time.Second, 6*time.Second)
	return harm{hindered: namesOf(m)}
}

// cutLink parts the leader from one follower. The third node reaches both.
func (s *site) cutLink() harm {
	a, b := s.leader(), s.follower()
	a.drop(allPackets, b)
	b.drop(allPackets, a)
	s.mendAfter(2*time.Second, 6*time.Second)
	return harm{hindered: namesOf(a, b)}
}

// loseMajority kills two nodes or all three, or parts each from both others.
func (s *site) loseMajority(least, most time.Duration) harm {
	victims, h := s.members, harm{hindered: namesOf(s.members...)}
	switch s.random.IntN(3) {
	case 0:
		for _, m := range s.members {
			m.drop(allPackets, s.others(m)...)
		}
		s.mendAfter(least, most)
		h.outageUntil = time.Now().Unix()
		return h
	case 1:
		victims = s.others(s.anyone())
	}
	for _, m := range victims {
		m.kill()
		h.killed = append(h.killed, m.name)
	}
	s.hold(least, most)
	for _, m := range victims {
		m.launch()
	}
	h.outageUntil = time.Now().Unix()
	for _, m := range victims {
		m.awaitReady()
	}
	return h
}

// setClocks sets clocks a little or far, ahead or back, and then right again.
func (s *site) setClocks(machines ...*host) harm {
	ahead := []time.Duration{2 * time.Hour, -2 * time.Hour, 1500 * time.Millisecond, -1500 * time.Millisecond}[s.random.IntN(4)]
	for _, m := range machines {
		s.t.Logf("the clock of %s is off by %v", m.name, ahead)
		m.clock.set(ahead)
	}
	s.hold(2*time.Second, 4*time.Second)
	for _, m := range machines {
		m.clock.set(0)
	}
	return harm{forgetful: true}
}

func (s *site) fullDisk() harm {
	m := s.members[slices.IndexFunc(s.members, func(m *host) bool { return m.smallDisk })]
	free := m.fillDisk()
	s.hold(3*time.Second, 6*time.Second)
	s.t.Logf("%s has a full disk: %q", m.name, must(m.api().Cluster(s.t.Context()))(s.t).Warnings)
	free()
	return harm{hindered: namesOf(m)}
}
