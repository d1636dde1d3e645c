package service

import (
	"testing"
	"time"

	"carillon/agent/wire"
	"carillon/codec"
	"carillon/filejobs"
	"carillon/fsm"
	"carillon/job"
)

func TestALeaderGivesAgentsTimeToCall(t *testing.T) {
	up := &fsm.Agent{Host: fsm.Member{ID: "agent-up", Process: 1}}
	down := &fsm.Agent{Host: fsm.Member{ID: "agent-down", Process: 1, DownSince: 1}}
	var w agentWatch
	looks := func(n int) (signs []fsm.AgentSign) {
		for range n {
			signs = append(signs, w.look([]*fsm.Agent{up, down})...)
		}
		return signs
	}
	hear := func(a *fsm.Agent) {
		if _, err := w.hear(heard{From: fsm.FromAgent{Agent: a.Host.ID, Process: a.Host.Process}, At: 1}); err != nil {
			t.Fatal(err)
		}
	}
	const patience = int(wire.Silence / watchAgentsEvery)
	for range 2 { // Each leader begins the wait again, and takes no agent for up that it has not heard.
		if w.reset(map[job.NodeID]*watchedAgent{}); looks(patience) != nil {
			t.Fatal("it judged an agent that had had no time to call")
		}
	}
	if hear(up); looks(patience) != nil {
		t.Fatal("a sign of life did not count")
	}
	if up.Host.Process++; looks(patience) != nil {
		t.Fatal("a new process was blamed for the silence of the last")
	}
	hear(down)
	if signs := looks(1); len(signs) != 2 || !signs[0].Down || signs[0].Process != 2 || signs[1].Down {
		t.Errorf("the signs are %+v", signs)
	}
}

// Whatever an agent sends, what reaches the state is small, and is about the agent's own scripts.
func FuzzWhatAnAgentSends(f *testing.F) {
	file := filejobs.File{Name: "a", Path: "a.godoit", Spec: "@daily", Zone: "UTC", Enabled: true}
	f.Add(codec.Encode(filejobs.Report{Directories: []filejobs.Directory{{Jobs: []filejobs.File{file, {Path: "b.godoit"}}}}}))
	f.Add(codec.Encode(wire.Result{File: "/a", Run: job.Run{Job: job.Ref{ID: 5}, User: 7, Planned: 1 << 60, Count: 1 << 60, Saved: 3}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		var report filejobs.Report
		if codec.Decode(data, &report) == nil && report.Adopt("agent-1", "/") == nil {
			for file := range report.At(time.Now()).Files() {
				if script, _ := file.Script(); script.Job.ID >= 0 || script.Job.User != job.System || len(codec.Encode(script.Job)) > 16<<10 {
					t.Errorf("the script is %+v", script.Job)
				}
			}
		}
		var result wire.Result
		if now := time.Now(); codec.Decode(data, &result) == nil {
			run := agentRun("agent-1", result, 0, now)
			if run.User != job.System || run.Saved != 0 || run.Job.ID > 0 || len(codec.Encode(run)) > 4<<10 || run.ID == 0 && run.Planned > now.Unix()+60 {
				t.Errorf("the run is %+v", run)
			}
		}
	})
}
