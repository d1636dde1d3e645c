package fsm

import (
	"testing"

	"carillon/job"
)

const sharedScript, ownScript, membersScript job.ID = -1, -2, -3

func scriptJob(id job.ID, title string, local bool) *job.Job {
	j := &job.Job{ID: id, StoredKind: job.Script, Title: title, URL: "/" + title, Local: local, CatchUp: job.DefaultCatchUp}
	j.SwitchOn()
	j.Schedule.Cron, j.Notify.FailureCount = "* * * * * *", 1
	return j
}

// agentRig has a member and an agent that share one script, and that each have an ordinary one.
type agentRig struct {
	*rig
	from     FromAgent
	results  uint64
	recorded []job.Run
}

func newAgentRig(t *testing.T) *agentRig {
	r := &agentRig{rig: newestRig(t)}
	r.Observe(func(e *Effects) { r.recorded = append(r.recorded, e.Record.Runs...) })
	r.must(HoldScripts{Node: testNode, Hold: []*job.Job{scriptJob(sharedScript, "backup", false), scriptJob(membersScript, "tick", true)}})
	r.from = r.admit("agent-1", "backup")
	r.must(holding(r.from, scriptJob(sharedScript, "backup", false), scriptJob(ownScript, "tick", true)))
	return r
}

func (r *agentRig) admit(id job.NodeID, scripts ...string) FromAgent {
	key := r.must(PutAgentKey{Key: job.AgentKey{Hash: [32]byte{byte(r.seq)}, Scripts: scripts}})
	from := FromAgent{Key: job.KeyID(key.IDs[0]), Agent: id, Process: 77}
	r.must(AgentHello{From: from, Name: "web"})
	return from
}

func holding(from FromAgent, scripts ...*job.Job) AgentScripts {
	return AgentScripts{From: from, Scripts: HoldScripts{Hold: scripts}}
}

// claimAs claims the job's next firing, and returns its flight, or nil.
func (r *agentRig) claimAs(from FromAgent, id job.ID) *Flight {
	r.now++
	r.must(AgentClaim{From: from, Claim: r.claimOp(id, r.now), Ticket: uint64(r.now)})
	for _, f := range r.state.HeldBy(from.Agent) {
		if f.Ticket == uint64(r.now) {
			return f
		}
	}
	return nil
}

// tell reports a success, and returns how many entries that made.
func (r *agentRig) tell(from FromAgent, run job.Run) int {
	r.results++
	run.Status, r.recorded = job.OK, nil
	r.must(AgentReport{From: from, Results: []AgentResult{{Seq: r.results, Run: run}}})
	return len(r.recorded)
}

func TestAnAgentAndAMemberNeverGetTheSameFiring(t *testing.T) {
	r := newAgentRig(t)
	late := r.claimOp(sharedScript, r.now+1)
	if r.claimAs(r.from, sharedScript) == nil {
		t.Fatal("the agent was not granted the firing")
	}
	if late.Made = r.now * 1000; r.must(late).IDs[0] != int64(NotGranted) {
		t.Error("the member was granted it too")
	}
}

func TestAnAgentReachesNothingButItsOwn(t *testing.T) {
	r := newAgentRig(t)
	r.put(chronosJob(1))
	other := r.admit("agent-2")
	owned, renamed := scriptJob(-9, "new", true), scriptJob(sharedScript, "backup", true)
	owned.OwnerName = "payments"
	for _, j := range []*job.Job{scriptJob(sharedScript, "backup", false), scriptJob(ownScript, "tick", true), scriptJob(membersScript, "tick", true), renamed, owned, chronosJob(1)} {
		r.refused(holding(other, j), job.CodeForbidden)
	}
	r.refused(AgentHello{From: FromAgent{Key: other.Key, Agent: testNode, Process: 1}}, job.CodeInvalid)
	r.must(AgentScripts{From: other, Scripts: HoldScripts{Node: testNode, Drop: []job.ID{sharedScript, ownScript, membersScript}}})
	if len(r.state.Copies(sharedScript)) != 2 || r.claimAs(other, sharedScript) != nil || r.claimAs(other, 1) != nil {
		t.Error("it has dropped or claimed what is not its own")
	}

	members, agents, finished := r.claim(sharedScript), r.claimAs(r.from, sharedScript), r.claim(1)
	r.report(finished, job.Result{Status: job.FailedHTTP})
	for _, run := range []job.Run{
		members, finished, {ID: agents.ID, Planned: agents.Planned},
		{Job: job.Ref{ID: 1}}, {Job: job.Ref{ID: sharedScript}}, {Job: job.Ref{ID: ownScript}}, {Job: job.Ref{ID: membersScript}},
	} {
		if r.tell(other, run) != 0 {
			t.Errorf("it could report %+v", run)
		}
	}
	if len(r.state.FlightsOf(sharedScript)) != 2 {
		t.Error("it has ended another's run")
	}
	if r.tell(r.from, job.Run{ID: agents.ID, Planned: agents.Planned, Job: finished.Job, User: 7}); r.recorded[0].Job.ID != sharedScript || r.recorded[0].User != job.System {
		t.Errorf("the holder could make its result %+v", r.recorded[0])
	}
}

func TestAnAgentsResultIsRecordedOnceAlsoAfterARestart(t *testing.T) {
	r := newAgentRig(t)
	f, first, second := r.claimAs(r.from, sharedScript), r.from, r.from
	report := AgentReport{From: first, Results: []AgentResult{{Seq: 1, Run: job.Run{Job: job.Ref{ID: ownScript}, Planned: r.now}}}}
	r.must(report)
	second.Process++
	r.must(AgentHello{From: second, Name: "web"})
	if again := r.must(report); len(again.IDs) != 1 || len(r.recorded) != 2 || r.recorded[1].Outcome != job.Unknown {
		t.Fatalf("it answered %v, and has recorded %+v", again.IDs, r.recorded)
	}
	r.results = 1
	for _, want := range []int{1, 0} { // The late result replaces the unknown entry, and nothing replaces that.
		if got := r.tell(first, job.Run{ID: f.ID, Planned: f.Planned}); got != want {
			t.Errorf("a late result made %d entries, want %d", got, want)
		}
	}
	r.refused(AgentHello{From: first}, job.CodeConflict)
	r.refused(AgentClaim{From: first}, job.CodeConflict)
}

func TestAGapEndsWhenTheAgentStartedAndNotWhenItCouldSaySo(t *testing.T) {
	r := newAgentRig(t)
	stopped := r.now
	r.now, r.from.Process = r.now+3600, 78
	r.must(AgentHello{From: r.from, Name: "web", Uptime: 3000})
	r.tell(r.from, job.Run{Job: job.Ref{ID: ownScript}, Planned: stopped + 601})
	if gap := r.state.t.Scripts[ownScript].Gap; gap.After != stopped || gap.Through != stopped+600 {
		t.Errorf("the gap is %+v, from %d", gap, stopped)
	}
}

func TestOnlyAnAgentThatIsGoneCanBeRemovedAndItMayComeBack(t *testing.T) {
	r := newAgentRig(t)
	r.must(HoldScripts{Node: testNode, Drop: []job.ID{sharedScript}})
	r.claimAs(r.from, sharedScript)
	r.refused(RemoveAgent{Agent: r.from.Agent}, job.CodeConflict)
	r.must(MarkAgents{Signs: []AgentSign{{Agent: r.from.Agent, Process: r.from.Process, Down: true}}})
	if o := r.state.Obstacle(ownScript); o.Outcome != job.Unknown || r.state.Obstacle(sharedScript).Outcome != job.Missed {
		t.Errorf("the obstacle is %+v", o)
	}
	r.must(RemoveAgent{Agent: r.from.Agent})
	if r.state.entry(ownScript) != nil || r.state.Obstacle(sharedScript).None() || len(r.state.t.Flights) != 0 || r.state.NodeName(r.from.Agent) != "web" {
		t.Errorf("what is left is %+v", r.state.t.Scripts)
	}
	r.must(AgentHello{From: r.from, Name: "web"})
	if r.state.entry(sharedScript) != nil {
		t.Error("a script that it has not announced again passes for one that runs")
	}
}

func TestARevokedKeyEndsAllThatItsAgentsDo(t *testing.T) {
	r := newAgentRig(t)
	r.must(DeleteAgentKey{Key: r.from.Key})
	for _, op := range []Op{AgentHello{From: r.from}, holding(r.from), AgentClaim{From: r.from}, AgentReport{From: r.from}, AgentLeave{From: r.from}} {
		r.refused(op, job.CodeUnauthenticated)
	}
	narrower := r.admit(r.from.Agent)
	if r.claimAs(narrower, sharedScript) != nil {
		t.Error("it claims under a key that does not list the script")
	}
}
