package fsm

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"carillon/job"
)

// tangle keeps rewiring a few jobs and scripts while passes go through them. It has far more of that than the
// histories of TestEveryCommandKeepsTheRules.
type tangle struct {
	*chainRig
	dice  *dice
	fired map[passOf]bool
}

type passOf struct {
	job  job.ID
	pass Pass
}

// The first letter of a name says whether it is a job's or a script's.
var tangled = []string{"j0", "j1", "j2", "j3", "s4", "s5", "s6"}

func TestAnyChainFiresEachStepOnceAndComesToRest(t *testing.T) {
	for seed := range uint64(200) {
		g := tangle{newChainRig(t), &dice{Rand: rand.New(rand.NewPCG(seed, 0))}, map[passOf]bool{}}
		for i := range tangled {
			g.rewire(i)
		}
		for range 300 {
			g.act()
		}
		for range 100 {
			for _, f := range sorted(g.state.t.Flights) {
				g.moveOn(g.state.Flight(f.ID))
			}
			g.sweepAfter(20)
		}
		g.wantIdle()
		for id, r := range g.state.t.Ranges {
			if !r.Over() {
				t.Errorf("of the range of job %d, %s", id, r.Summary())
			}
		}
		if t.Failed() {
			t.Fatalf("seed %d", seed)
		}
	}
}

// try sends a command that may well be refused.
func (g tangle) try(op Op) { g.send(g.command(op)) }

func (g tangle) rewire(i int) {
	text := tangled[i]
	if !g.dice.oneIn(3) {
		after := slices.Compact([]string{pick(g.dice, tangled...), pick(g.dice, tangled...)})
		text += pick(g.dice, " success ", " failure ", " always ", " always ") + strings.Join(after, " ")
	}
	if text[0] == 's' {
		g.holdScript(-job.ID(i), text)
		return
	}
	j := g.job(text)
	j.User, j.Enabled, j.SkipOverlap, j.Retry.Count = job.FirstAdmin, !g.dice.oneIn(8), g.dice.oneIn(5), g.dice.Int32N(2)
	g.try(PutJobs{Puts: []Put{{Job: j, Over: g.state.Job(j.ID).Revision}}})
}

func (g tangle) act() {
	now, i := g.now, g.dice.IntN(len(tangled))
	e := g.state.entry(g.ids[tangled[i]])
	switch action := g.dice.IntN(20); {
	case action == 0 || e == nil:
		g.rewire(i)
	case action == 1:
		g.try(RunNow{User: e.Job.User, Job: e.Job.ID})
	case action == 2:
		g.try(Replay{User: e.Job.User, Job: e.Job.ID, Parallel: 1, Times: []ReplayTime{{Planned: now - 1}, {Planned: now}}})
	case action == 3:
		g.try(Cancel{User: e.Job.User, Job: e.Job.ID})
	case action == 4:
		g.sweepAfter(pick[int64](g.dice, 0, 1, 1, 1, 100))
	case action < 9 && !e.Job.IsStep():
		g.try(g.claimOp(e.Job.ID, now))
	default:
		g.moveOn(pick(g.dice, sorted(g.state.t.Flights)...))
	}
}

// moveOn starts a flight that waits, or ends one that runs.
func (g tangle) moveOn(f *Flight) {
	switch {
	case f == nil:
	case f.Held():
		run := job.Run{ID: f.ID, Job: f.Job, User: f.User, Planned: f.Planned, Attempt: f.Attempt, Trigger: f.Trigger, Asked: f.Asked}
		g.report(run, job.Result{Status: pick(g.dice, job.OK, job.OK, job.FailedTimeout)})
		if key := (passOf{f.Job.ID, f.Pass()}); f.Attempt == 0 {
			if g.fired[key] {
				g.t.Errorf("%+v has fired twice", key)
			}
			g.fired[key] = true
		}
	default:
		g.must(Claim{Node: testNode, Made: g.now * 1000, Resume: []Resume{{Run: f.ID}}})
	}
}
