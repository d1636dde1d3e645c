package integration

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"carillon/web/api"
)

// agentNumber is beyond those of the members, however many come and go.
const agentNumber = 999

func (s *site) addAgent() {
	t := s.t
	shell(t, plugIn(agentNumber))
	key := must(s.members[0].api().CreateAgentKey(t.Context(), api.AgentKey{Scripts: []string{"tick"}}))(t)
	a := &host{node: newAgent(t, "m999", s.scripts, key.Secret, s.nodes()...), ip: machineIP(agentNumber)}
	a.prefix, a.clock = []string{"ip", "netns", "exec", a.name}, newClock(a.node)
	a.env = append(a.env, "MACHINE="+a.name)
	a.launch()
	eventually(t, "the agent to win a firing", func() bool {
		notes, _ := os.ReadFile(filepath.Join(s.scripts, "runs")) // There is none before the first.
		return strings.Contains(string(notes), a.name)
	})
	s.agent = a
}

func (s *site) killAgent() harm {
	s.awaitClaims()
	s.agent.kill()
	s.work.awaitFiring()
	s.agent.launch()
	return harm{killed: namesOf(s.agent)}
}

// cutAgentOff loses only the answers, so that claims and reports take effect without the agent knowing.
func (s *site) cutAgentOff(least, most time.Duration) harm {
	s.awaitClaims()
	s.agent.drop(allPackets, s.members...)
	h := stallOf(s.agent, most)
	s.hold(least, most)
	s.agent.mend()
	return h
}

// setAgentsClock may cost nothing, since the cluster's clock says what is due.
func (s *site) setAgentsClock() harm {
	ahead := []time.Duration{2 * time.Hour, -2 * time.Hour, 1500 * time.Millisecond, -1500 * time.Millisecond}[s.random.IntN(4)]
	s.t.Logf("the agent's clock is off by %v", ahead)
	s.agent.clock.set(ahead)
	s.hold(2*time.Second, 4*time.Second)
	s.agent.clock.set(0)
	return harm{}
}

// agentStart describes a start on the agent, which must not be early by the clock of whichever member led.
func (s *site) agentStart(planned int64, began time.Time) sending {
	allowed := began
	for _, m := range s.all {
		if shown := m.clock.latest(began); shown.After(allowed) {
			allowed = shown
		}
	}
	return sending{planned: planned, at: began, ended: began, senderTime: allowed, node: s.agent.name}
}
