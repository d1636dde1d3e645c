package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"carillon/filejobs"
	"carillon/fsm"
	"carillon/job"
)

// AgentState is how an agent stands, in a word.
type AgentState string

// The states of an agent.
const (
	AgentUp      AgentState = "up"
	AgentSilent  AgentState = "silent"  // It is down, or cut off.
	AgentStopped AgentState = "stopped" // It was shut down.
)

// Agent is an agent as an administrator sees it.
type Agent struct {
	ID          job.NodeID
	Name, Build string
	State       AgentState
	Key         job.KeyID
	KeyTitle    string
	KeyRevoked  bool
	Scripts     int
	SilentSince int64 // Unix seconds, as is LastHeard.
	// The rest is from its last sign of life, and is zero if the present leader has had none.
	LastHeard   int64
	Addr        string
	Waiting     int
	ClockOffset time.Duration
}

// ClockWrong reports whether the agent's clock is so far off that its ordinary scripts run at the wrong times.
func (a Agent) ClockWrong() bool { return a.ClockOffset.Abs() > agentClockSlack }

func agentOf(st *fsm.State, stored *fsm.Agent) Agent {
	m := stored.Host
	a := Agent{ID: m.ID, Name: m.Name, Build: m.Build, State: AgentUp, Key: stored.Key, Scripts: len(stored.Files), SilentSince: m.DownSince / 1000}
	if key := st.AgentKey(stored.Key); key != nil {
		a.KeyTitle = key.Title
	} else {
		a.KeyRevoked = true
	}
	if m.Leaving {
		a.State = AgentStopped
	} else if m.DownSince != 0 {
		a.State = AgentSilent
	}
	return a
}

func agentsOf(st *fsm.State) (agents []Agent, _ error) {
	for _, stored := range st.Agents() {
		agents = append(agents, agentOf(st, stored))
	}
	slices.SortFunc(agents, func(a, b Agent) int { return cmp.Compare(a.Name, b.Name) })
	return agents, nil
}

// Agents lists the agents by name, for an administrator.
func (s *Service) Agents(ctx context.Context, c Caller) ([]Agent, error) {
	agents, err := read(ctx, s, &c, fsm.Oversee, agentsOf)
	if len(agents) > 0 {
		heard := s.heardOf(ctx, heardQuery{})
		for i := range agents {
			agents[i].add(heard[agents[i].ID])
		}
	}
	return agents, err
}

func (a *Agent) add(h heard) {
	a.LastHeard, a.Addr, a.Waiting, a.ClockOffset = h.At, h.Addr, h.Waiting, h.ClockOffset
}

// RemoveAgent forgets an agent that is gone, given by its name or id.
func (s *Service) RemoveAgent(ctx context.Context, c Caller, agent string) error {
	id, err := read(ctx, s, &c, fsm.Administer, func(st *fsm.State) (job.NodeID, error) {
		if st.Agent(job.NodeID(agent)) != nil {
			return job.NodeID(agent), nil
		}
		for _, a := range st.Agents() {
			if a.Host.Name == agent {
				return a.Host.ID, nil
			}
		}
		return "", job.Errorf(job.CodeNotFound, "there is no agent %q (see `carillon agent list`)", agent)
	})
	if err != nil {
		return err
	}
	return done(s.commit(ctx, c, fsm.RemoveAgent{Agent: id}))
}

// agentFiles gives each agent's files as the leader last heard of them. The caller completes them.
func (s *Service) agentFiles(ctx context.Context) (all []NodeFiles) {
	var agents []Agent
	s.parts.Machine.Read(func(st *fsm.State) { agents, _ = agentsOf(st) })
	if len(agents) == 0 {
		return nil
	}
	told, now := s.heardOf(ctx, heardQuery{Reports: true}), time.Now()
	for _, a := range agents {
		h := told[a.ID]
		a.add(h)
		files := NodeFiles{Node: a.ID, Name: a.Name}
		switch {
		case a.State == AgentStopped:
			files.Problem = "the agent was shut down"
		case a.KeyRevoked:
			files.Problem = "the agent's key was revoked"
		case a.State == AgentSilent:
			files.Problem = "the agent has fallen silent"
		case h.Report == nil:
			files.Problem = "the agent has yet to call since the last change of leader"
		default:
			files.Report, files.Running = h.Report.At(now), map[job.ID]int{}
			files.Report.Scanned = h.Scanned
			for f := range files.Report.Files() {
				files.Running[f.ID] = h.Running[f.ID]
			}
			warnOfClock(&files.Report, a)
		}
		all = append(all, files)
	}
	return all
}

func warnOfClock(r *filejobs.Report, a Agent) {
	if !a.ClockWrong() {
		return
	}
	way := "ahead"
	if a.ClockOffset < 0 {
		way = "behind"
	}
	r.Errors = append(slices.Clip(r.Errors), fmt.Sprintf(
		"The agent's clock is %v %s, so its ordinary scripts run at the wrong times", a.ClockOffset.Abs().Round(time.Second), way))
}

// ordinaryOnAgent finds the agent that has the given script, if it is an ordinary script of an agent's.
func ordinaryOnAgent(st *fsm.State, id job.ID) *fsm.Agent {
	if e := st.Job(id); !e.Exists() || !e.Job.Local {
		return nil
	}
	return st.Agent(st.Copies(id)[0].Node)
}

// cancelOnAgent is Cancel for an ordinary script of an agent's. The state knows only of its manual runs, so the
// count rests on the agent's last sign of life.
func (s *Service) cancelOnAgent(ctx context.Context, c Caller, agent *fsm.Agent, id job.ID) (int, error) {
	running := s.heardOf(ctx, heardQuery{Only: agent.Host.ID})[agent.Host.ID].Running[id]
	reply, err := s.commit(ctx, c, fsm.Cancel{User: c.User, Job: id})
	if err == nil && agent.Host.DownSince != 0 && !agent.Host.Leaving {
		err = job.Errorf(job.CodeUncertain, "agent %s has fallen silent, so what it is running may go on", agent.Host.Name)
	}
	return max(running, len(reply.IDs)), err
}
