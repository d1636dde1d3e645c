package fsm

import (
	"cmp"
	"fmt"
	"slices"

	"carillon/job"
)

// fromAgent is mostly an agent as the state knows it.
func (d *dice) fromAgent() FromAgent {
	from := FromAgent{
		Key: cmp.Or(pick(d, d.AgentKeys()...), &job.AgentKey{}).ID, Agent: pick[job.NodeID](d, "agent-1", "agent-1", "agent-2"),
		Process: ProcessID(1 + d.now/60_000%20),
	}
	if a := d.Agent(from.Agent); a != nil && d.AgentKey(a.Key) != nil && !d.oneIn(6) {
		from.Key, from.Process = a.Key, a.Host.Process
	}
	return from
}

func (d *dice) agentKey() Op {
	return PutAgentKey{Key: job.AgentKey{
		Hash: [32]byte{3, byte(d.t.Counters.Key)}, Scripts: pick(d, nil, []string{"*"}, []string{"*"}), Owners: pick(d, nil, nil, []string{d.name()}),
	}}
}

func (d *dice) markAgents() Op {
	from := d.fromAgent()
	return MarkAgents{Signs: []AgentSign{{Agent: from.Agent, Process: from.Process, Down: d.oneIn(2)}}}
}

func (d *dice) removeAgent() Op {
	for _, a := range d.Agents() {
		if a.Host.DownSince != 0 {
			return RemoveAgent{Agent: a.Host.ID}
		}
	}
	return RemoveAgent{Agent: d.fromAgent().Agent}
}

func (d *dice) agentHello() Op {
	return AgentHello{From: d.fromAgent(), Name: d.name(), Uptime: pick[job.Seconds](d, 0, 0, 600)}
}

// agentScripts offers the scripts that members have, and two more.
func (d *dice) agentScripts() Op {
	id := pick(d, d.script(), -4, -5)
	j := d.settings(job.Job{ID: id, StoredKind: job.Script, Local: id == -4 || id != -5 && d.oneIn(3)})
	j.Title = fmt.Sprint("script", id)
	hold := HoldScripts{
		Hold: []*job.Job{j}, Drop: pick(d, nil, nil, []job.ID{d.script()}, []job.ID{-4}),
		Copies: map[job.ID]Copy{id: {Digest: d.Uint64N(2), Fault: pick(d, "", "", "", "broken")}},
	}
	return AgentScripts{From: d.fromAgent(), Scripts: hold}
}

func (d *dice) agentClaim() Op {
	op := AgentClaim{From: d.fromAgent(), Claim: d.claim().(Claim), Ticket: d.Uint64()}
	for _, id := range d.ScriptsOf(op.From.Agent) {
		e := d.Job(id)
		op.Claim.Firings = append(op.Claim.Firings, Firing{Job: id, Revision: e.Revision, After: e.Ledger.Through, Planned: d.now / 1000})
	}
	return op
}

// agentReport brings results for the agent's own flights, for those that it has lost, and for anybody's.
func (d *dice) agentReport() Op {
	op := AgentReport{From: d.fromAgent()}
	a := cmp.Or(d.Agent(op.From.Agent), &Agent{})
	for i := range uint64(2) {
		run := d.report().(Report).Runs[0]
		if f := pick(d, slices.Concat(d.HeldBy(op.From.Agent), a.Lost)...); f != nil && !d.oneIn(4) {
			run.ID, run.Planned = f.ID, f.Planned
		} else if run.ID == 0 {
			run.Job.ID = pick(d, run.Job.ID, -4)
		}
		op.Results = append(op.Results, AgentResult{Seq: a.life(op.From.Process).Taken + i + d.Uint64N(2), Run: run})
	}
	return op
}

// checkAgents says what is wrong with the agents in a state.
func checkAgents(s *State) error {
	for _, a := range s.Agents() {
		var copies []job.ID
		for id, script := range s.Scripts() {
			if c, has := script.copyOn(a.Host.ID); has && c.Orphaned == 0 {
				copies = append(copies, id)
			}
		}
		if slices.Sort(copies); !slices.Equal(copies, s.ScriptsOf(a.Host.ID)) {
			return fmt.Errorf("%s has copies of %v, but lists %v", a.Host.ID, copies, s.ScriptsOf(a.Host.ID))
		}
	}
	for f := range s.Flights() {
		if a := s.Agent(f.Node); f.Node.OfAgent() && (a == nil || a.Host.Process != f.Process || f.Kind() != job.Script) {
			return fmt.Errorf("%+v holds %+v", a, f)
		}
	}
	return nil
}
