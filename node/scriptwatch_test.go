package node

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"carillon/fsm"
	"carillon/job"
	"carillon/job/schedule"
)

const (
	theScript job.ID = -1
	// watchStart is ten minutes before a full hour.
	watchStart int64 = 1_800_000_000 - 600
)

// watchRig is a cluster's state with the members a and b, and its leader's watch, under a clock that the test moves.
type watchRig struct {
	*fsm.Machine
	t      *testing.T
	watch  scriptWatch
	now    int64
	seq    uint64
	runs   []job.Run
	alerts []job.Alert
}

func newWatchRig(t *testing.T) *watchRig {
	r := &watchRig{Machine: fsm.New(), t: t, now: watchStart}
	r.watch.machine = r.Machine
	r.Observe(func(e *fsm.Effects) {
		for _, lapse := range e.Record.Lapses {
			if run, some := lapse.Resolve(); some {
				r.runs = append(r.runs, run)
			}
		}
		r.runs, r.alerts = append(r.runs, e.Record.Runs...), append(r.alerts, e.Record.Alerts...)
	})
	r.do(fsm.Upgrade{To: fsm.Version})
	r.hello("a", "a", 1)
	r.hello("b", "b", 1)
	return r
}

func (r *watchRig) do(op fsm.Op) {
	r.t.Helper()
	r.seq++
	c := fsm.NewCommand(op)
	c.Process, c.Seq, c.Floor, c.Stamp = 1, r.seq, r.seq, r.now*1000
	reply, err := r.Apply(r.seq, &c)
	if err != nil || reply.Err != nil {
		r.t.Fatalf("%T: %v, %v", op, err, reply.Err)
	}
}

func (r *watchRig) hello(id job.NodeID, name string, process fsm.ProcessID) {
	r.do(fsm.Hello{Member: fsm.Member{ID: id, Name: name, Process: process, Version: fsm.Version}})
}

func (r *watchRig) down(nodes ...job.NodeID) { r.do(fsm.Assign{Down: nodes}) }

func testScript(cron string, local bool) *job.Job {
	j := job.Job{
		ID: theScript, StoredKind: job.Script, URL: "/jobs/a.godoit", Local: local, CatchUp: job.DefaultCatchUp,
		Schedule: schedule.Spec{Cron: cron, Zone: "UTC"}, Notify: job.Notify{FailureCount: 1},
	}
	j.SwitchOn()
	return &j
}

func (r *watchRig) hold(node job.NodeID, j *job.Job, c fsm.Copy) {
	r.do(fsm.HoldScripts{Node: node, Hold: []*job.Job{j}, Copies: map[job.ID]fsm.Copy{j.ID: c}})
}

func (r *watchRig) pass(d time.Duration) {
	for end := r.now + int64(d.Seconds()); r.now < end; {
		r.now++
		if notes := r.watch.look(time.Unix(r.now, 0)); len(notes) > 0 {
			r.do(fsm.NoteScripts{Notes: notes})
		}
	}
}

// succeed reports a run on node a.
func (r *watchRig) succeed(planned int64) {
	run := job.Run{Job: job.Ref{ID: theScript}, Planned: planned, Result: job.Result{Status: job.OK, Started: planned * 1000}}
	r.do(fsm.Report{Node: "a", Runs: []job.Run{run}})
}

func (r *watchRig) listed() bool {
	return fsm.Get(r.Machine, func(st *fsm.State) bool { return st.Job(theScript).Job != nil })
}

func (r *watchRig) wantAlerts(want ...job.Event) {
	r.t.Helper()
	if !slices.EqualFunc(r.alerts, want, func(a job.Alert, event job.Event) bool { return a.Event == event }) {
		r.t.Fatalf("the alerts are %+v, want %v", r.alerts, want)
	}
}

func (r *watchRig) wantText(text string) {
	r.t.Helper()
	if got := r.alerts[0].Run.Text; !strings.Contains(got, text) {
		r.t.Errorf("the alert says %q, want %q", got, text)
	}
}

// wantEachSecond wants history to hold each second from the start through the given one, once.
func (r *watchRig) wantEachSecond(through int64) {
	r.t.Helper()
	var got, want []int64
	for _, run := range r.runs {
		for planned := run.Planned - max(run.Count, 1) + 1; planned <= run.Planned; planned++ {
			got = append(got, planned)
		}
	}
	for planned := watchStart + 1; planned <= through; planned++ {
		want = append(want, planned)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		r.t.Errorf("history covers %d firings, want %d: %+v", len(got), len(want), r.runs)
	}
}

func TestAScriptThatNoNodeRunsGoesOnRecordInStretchesAndAlertsOnce(t *testing.T) {
	dead := func(r *watchRig) { r.down("a") }
	shutDown := func(r *watchRig) { r.do(fsm.Leave{Node: "a"}); r.down("a") }
	replaced := func(r *watchRig) { r.down("a"); r.hello("a2", "a", 1); r.do(fsm.Remove{Node: "a"}) }
	broken := func(r *watchRig) { r.hold("a", testScript("", false), fsm.Copy{Fault: "Missing cronspec"}) }
	for _, c := range []struct {
		local bool
		stop  func(*watchRig)
		text  string
	}{
		{true, dead, "unknown: node a is down, or cut off"},
		{false, dead, "missed: node a is down"},
		{true, shutDown, "missed: node a was shut down"},
		{false, func(r *watchRig) { r.do(fsm.Drain{Node: "a", On: true}) }, "missed: node a is drained"},
		{true, replaced, "missed: node a was replaced"},
		{false, replaced, "missed: node a was replaced"},
		{false, func(r *watchRig) { r.do(fsm.Remove{Node: "a"}) }, "missed: node a was removed"},
		{true, broken, "missed: the file on node a has an error: Missing cronspec"},
	} {
		t.Run(fmt.Sprint(c.text, c.local), func(t *testing.T) {
			r := newWatchRig(t)
			r.hold("a", testScript("* * * * * *", c.local), fsm.Copy{})
			c.stop(r)
			r.pass(10 * time.Minute)
			r.wantAlerts(job.EventMissed)
			r.wantText(c.text)
			last := r.runs[len(r.runs)-1].Planned
			r.wantEachSecond(last)
			if len(r.runs) > 5 || last < r.now-300 || !r.listed() {
				t.Errorf("%d entries reach to %d s ago; listed: %v", len(r.runs), r.now-last, r.listed())
			}
		})
	}
}

func TestWhatAnOperatorWishesOrSoonEndsRaisesNothing(t *testing.T) {
	for name, act := range map[string]func(*watchRig, *job.Job){
		"a deleted file": func(r *watchRig, _ *job.Job) { r.do(fsm.HoldScripts{Node: "a", Drop: []job.ID{theScript}}) },
		"a removed node": func(r *watchRig, _ *job.Job) { r.do(fsm.Remove{Node: "a"}) },
		"a drained node": func(r *watchRig, _ *job.Job) { r.do(fsm.Drain{Node: "a", On: true}) },
		"a restart": func(r *watchRig, _ *job.Job) {
			r.down("a")
			r.pass(50 * time.Second)
			r.hello("a", "a", 2)
		},
		"a deploy": func(r *watchRig, j *job.Job) {
			r.hold("a", j, fsm.Copy{Fault: "File is not executable"})
			r.pass(10 * time.Second)
			r.hold("a", j, fsm.Copy{})
		},
		"a new node with the same file": func(r *watchRig, j *job.Job) {
			r.hello("a2", "a", 1)
			r.do(fsm.Remove{Node: "a"})
			same := *j
			same.ID--
			r.hold("a2", &same, fsm.Copy{})
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, j := newWatchRig(t), testScript("* * * * * *", true)
			r.hold("a", j, fsm.Copy{})
			act(r, j)
			r.pass(5 * time.Minute)
			r.wantAlerts()
		})
	}
}

func TestAnOrdinaryScriptComesBackWithEachFiringOnRecordOnce(t *testing.T) {
	for name, outage := range map[string]func(*watchRig, *job.Job){
		"a dead host":  func(r *watchRig, _ *job.Job) { r.down("a"); r.pass(200 * time.Second); r.hello("a", "a", 2) },
		"a frozen one": func(r *watchRig, _ *job.Job) { r.down("a"); r.pass(200 * time.Second); r.down() },
		"a bad edit": func(r *watchRig, j *job.Job) {
			r.hold("a", j, fsm.Copy{Fault: "Missing cronspec"})
			r.pass(200 * time.Second)
			r.hold("a", j, fsm.Copy{})
		},
		"no leader to see it, and results from both sides of the gap": func(r *watchRig, _ *job.Job) {
			r.now += 200
			r.hello("a", "a", 2)
			r.succeed(watchStart + 1)
			r.succeed(r.now)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, j := newWatchRig(t), testScript("* * * * * *", true)
			r.hold("a", j, fsm.Copy{})
			outage(r, j)
			for range 10 {
				r.pass(time.Second)
				r.succeed(r.now)
			}
			r.wantAlerts(job.EventMissed, job.EventRecovery)
			r.wantEachSecond(r.now)
		})
	}
}

func TestAnAgentCannotEndALostNodesAlertByTakingItsName(t *testing.T) {
	r, j := newWatchRig(t), testScript("* * * * * *", true)
	r.hold("b", j, fsm.Copy{})
	r.Detach("a")
	r.do(fsm.Refound{})
	r.do(fsm.PutAgentKey{})
	from, same := fsm.FromAgent{Key: fsm.Get(r.Machine, (*fsm.State).AgentKeys)[0].ID, Agent: "agent-1", Process: 7}, *j
	same.ID--
	r.do(fsm.AgentHello{From: from, Name: "b"})
	r.do(fsm.AgentScripts{From: from, Scripts: fsm.HoldScripts{Hold: []*job.Job{&same}}})
	r.pass(5 * time.Minute)
	r.wantAlerts(job.EventMissed)
}

func TestARunFromBeforeABadEditIsNoRecovery(t *testing.T) {
	r, j := newWatchRig(t), testScript("@daily", true)
	r.hold("a", j, fsm.Copy{})
	r.hold("a", j, fsm.Copy{Fault: "Missing cronspec"})
	r.pass(time.Minute)
	r.succeed(watchStart)
	r.wantAlerts(job.EventMissed)
}

func TestAFileThatWasNeverSoundAlertsWithoutASchedule(t *testing.T) {
	r := newWatchRig(t)
	r.hold("a", testScript("", true), fsm.Copy{Fault: "Missing cronspec"})
	r.pass(2 * time.Hour)
	r.wantAlerts(job.EventMissed)
	r.wantText("refused: the file on node a has an error: Missing cronspec")
	if len(r.runs) != 1 {
		t.Errorf("history is %+v", r.runs)
	}
}

func TestAFileThatIsMendedIntoAnotherIDRecovers(t *testing.T) {
	r, misspelt := newWatchRig(t), testScript("@daily", true)
	misspelt.ID--
	r.hold("a", misspelt, fsm.Copy{Fault: "Unknown parameter 'scpoe'"})
	r.pass(time.Minute)
	r.do(fsm.HoldScripts{Node: "a", Hold: []*job.Job{testScript("@daily", false)}, Drop: []job.ID{misspelt.ID}})
	r.succeed(r.now)
	r.wantAlerts(job.EventMissed, job.EventRecovery)
}

func TestTheSameFileOnAReplacementIsTheRecovery(t *testing.T) {
	r, old := newWatchRig(t), testScript("* * * * * *", true)
	old.ID--
	r.hold("b", old, fsm.Copy{})
	r.hello("b2", "b", 1)
	r.do(fsm.Remove{Node: "b"})
	r.pass(2 * time.Minute)
	r.hold("b2", testScript("* * * * * *", true), fsm.Copy{})
	r.pass(time.Second)
	r.succeed(r.now)
	r.wantAlerts(job.EventMissed, job.EventRecovery)
}

func TestAFiringThatCanStillBeCaughtUpIsLeftAlone(t *testing.T) {
	r := newWatchRig(t)
	r.hold("a", testScript("@hourly", false), fsm.Copy{})
	r.down("a")
	r.pass(20 * time.Minute)
	r.wantAlerts()
	r.pass(time.Second)
	r.wantAlerts(job.EventMissed)
}

func TestAClusterScriptWithOneGoodHostIsNotStopped(t *testing.T) {
	r, j := newWatchRig(t), testScript("* * * * * *", false)
	r.hold("a", j, fsm.Copy{Digest: 1})
	r.hold("b", j, fsm.Copy{Digest: 2})
	r.down("a")
	r.pass(time.Hour)
	r.wantAlerts()
}

func TestAScriptThatAFormerMemberLeftIsForgottenInTheEnd(t *testing.T) {
	r := newWatchRig(t)
	r.hold("a", testScript("@daily", false), fsm.Copy{})
	r.do(fsm.Remove{Node: "a"})
	r.now += int64(orphanLife.Seconds())
	if r.pass(time.Second); r.listed() {
		t.Error("it is still listed")
	}
}

func TestFilesThatStayDifferentAlertOnceForEachTime(t *testing.T) {
	r, j := newWatchRig(t), testScript("@daily", false)
	r.hold("a", j, fsm.Copy{Digest: 1})
	r.hold("b", j, fsm.Copy{Digest: 2})
	r.pass(deployTime - time.Second)
	r.wantAlerts()
	r.pass(time.Hour)
	r.wantAlerts(job.EventFilesDiffer)
	r.wantText("one version on a; one version on b")
	r.hold("b", j, fsm.Copy{Digest: 1})
	r.pass(time.Hour)
	r.hold("b", j, fsm.Copy{Fault: "Missing cronspec"})
	r.pass(time.Hour)
	r.wantAlerts(job.EventFilesDiffer, job.EventFilesDiffer)
}
