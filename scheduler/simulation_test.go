package scheduler

import (
	"bytes"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"carillon/fsm"
	"carillon/job"
	"carillon/job/schedule"
)

var schedules = flag.Int("schedules", 2000, "how many fault schedules the simulation runs")

// The simulation's jobs. The last is edited, paused and made anew at random.
const (
	plainJob job.ID = iota + 1
	rareJob
	leastOnceJob
	skipJob
	editedJob
	scriptJob job.ID = -1
)

var steady = map[job.ID]string{
	plainJob: "*/3 * * * * *", rareJob: "10 * * * * *", leastOnceJob: "@every 7s", skipJob: "@every 11s", scriptJob: "@every 13s",
}

func TestSimulatedFaultsKeepThePromise(t *testing.T) { simulateEach(t, *schedules, (*world).simulate) }

func simulateEach(t *testing.T, seeds int, simulate func(*world)) {
	const workers = 4
	for worker := range workers {
		t.Run(fmt.Sprint(worker), func(t *testing.T) {
			t.Parallel()
			for seed := worker; seed < seeds && !t.Failed(); seed += workers {
				if simulate(newWorld(t, uint64(seed), 3)); t.Failed() {
					t.Logf("seed %d", seed)
				}
			}
		})
	}
}

// simulate puts the world through some faults and then a calm time, and checks the promise.
func (w *world) simulate() {
	w.put(plainJob, steady[plainJob])
	w.put(rareJob, steady[rareJob])
	w.put(leastOnceJob, steady[leastOnceJob], func(j *job.Job) { j.AtLeastOnce = true })
	w.put(skipJob, steady[skipJob], func(j *job.Job) { j.SkipOverlap = true })
	w.holdScript(scriptJob, steady[scriptJob], w.nodes[:2]...)
	for range 6 {
		w.run(w.upTo(8 * time.Second))
		w.fault(anyFault)
	}
	w.run(w.upTo(10 * time.Second))
	w.heal()
	w.run(15 * time.Second)
	calm, usedUp := w.now.Unix(), w.usedUpAhead()
	w.run(7 * time.Second)
	end := w.now.Unix() - 1

	// Claims that a frozen or killed node took with it are closed at their deadlines.
	w.commit(fsm.Pause{On: true})
	w.run(time.Second)
	for len(w.flights(false)) > 0 && w.now.Unix() < end+120 {
		w.run(time.Second)
	}
	w.checkNeverTwiceNorEarly()
	w.checkNeverSilent(end)
	w.checkFiringResumed(calm, end, usedUp)
	n := w.nodes[w.rand.IntN(len(w.nodes))]
	if n.follow(); !bytes.Equal(w.snapshot(n.machine), w.snapshot(w.leader)) {
		w.t.Errorf("the state of node %s differs from the leader's", n.id)
	}
}

func (w *world) holdScript(id job.ID, cron string, holders ...*simNode) {
	script := &job.Job{ID: id, Enabled: true, CatchUp: job.DefaultCatchUp, Timeout: 5, Schedule: schedule.Spec{Cron: cron, Zone: "UTC"}}
	for _, n := range holders {
		w.commit(fsm.HoldScripts{Node: n.id, Hold: []*job.Job{script}})
		n.scripts = map[job.ID]*job.Job{id: script}
		n.core.inbox.post(func(news *news) { news.scripts = n.scripts })
	}
}

// The first so many kinds of fault.
const (
	faultsOfNodes = 6 // Those that leave clocks and jobs alone.
	anyFault      = 9
)

// fault does one thing to the cluster. Shards move whether or not a node is really gone, since
// failure detection must never matter to safety.
func (w *world) fault(kinds int) {
	n := w.nodes[w.rand.IntN(len(w.nodes))]
	lasting := w.upTo([]time.Duration{time.Second, 10 * time.Second, time.Minute}[w.rand.IntN(3)])
	jump := w.upTo([]time.Duration{2 * time.Second, time.Minute, 400 * 24 * time.Hour}[w.rand.IntN(3)])
	if w.rand.IntN(3) == 0 {
		jump = -jump
	}
	toggle := func(flag *bool) {
		*flag = true
		w.after(lasting, func() { *flag = false })
	}
	// Firings are on whole seconds, so that is where a fault does the most harm.
	if w.rand.IntN(2) == 0 {
		w.run(w.now.Truncate(time.Second).Add(time.Second - 70*time.Millisecond + w.upTo(110*time.Millisecond)).Sub(w.now))
	}
	switch w.rand.IntN(kinds) {
	case 0, 1:
		n.kill()
		w.after(lasting, n.revive)
	case 2:
		toggle(&n.frozen)
	case 3:
		toggle(&n.cut)
	case 4:
		toggle(&w.outage)
	case 5:
		n.core.inbox.post(func(news *news) { news.stop = stopStage(1 + w.rand.IntN(3)) })
		w.after(lasting, func() {
			if !w.healed {
				n.boot()
			}
		})
	case 6:
		n.offset += jump
	case 7:
		w.setClocks(w.skew + jump)
	case 8:
		w.edit()
	}
	if !w.outage && w.rand.IntN(3) > 0 {
		w.assign(slices.DeleteFunc(slices.Clone(w.nodes), func(other *simNode) bool { return other == n })...)
	}
}

func (n *simNode) revive() {
	if n.process == 0 {
		n.boot()
	}
}

func (w *world) setClocks(skew time.Duration) {
	w.skew = skew
	for _, n := range w.nodes {
		n.offset = skew
	}
}

func (w *world) edit() {
	if w.entry(editedJob) != nil && w.rand.IntN(3) == 0 {
		w.commit(fsm.DeleteJobs{User: 1, IDs: []job.ID{editedJob}})
	}
	w.put(editedJob, fmt.Sprintf("*/%d * * * * *", 1+w.rand.IntN(3)), func(j *job.Job) { j.Enabled = w.rand.IntN(4) > 0 })
}

func (w *world) heal() {
	w.outage, w.healed = false, true
	w.setClocks(0)
	for _, n := range w.nodes {
		if n.frozen, n.cut = false, false; n.process == 0 || n.core.stop != 0 || n.core.inbox.news.stop != 0 {
			n.boot()
		}
	}
	w.assign(w.nodes...)
}

func (w *world) flights(waiting bool) (found []*fsm.Flight) {
	w.leader.Read(func(st *fsm.State) {
		for f := range st.Flights() {
			if f.Waiting() == waiting {
				found = append(found, f)
			}
		}
	})
	return found
}

func (w *world) sends() map[firing]int {
	sends := map[firing]int{}
	for _, s := range w.sent {
		sends[s.firing]++
	}
	return sends
}

func (w *world) checkNeverTwiceNorEarly() {
	for f, n := range w.sends() {
		// A job that is deleted and made again under a clock that went back is a new job.
		if most := map[job.ID]int{leastOnceJob: 4, editedJob: 1 << 10}[f.job]; n > max(most, 1) {
			w.t.Errorf("%+v was sent %d times", f, n)
		}
	}
	type lifeFiring struct {
		job     job.Ref
		planned int64
	}
	ran := map[lifeFiring]bool{}
	for _, run := range w.history {
		if key := (lifeFiring{run.Job, run.Planned}); run.Outcome == job.Ran && run.Job.ID != leastOnceJob {
			if ran[key] {
				w.t.Errorf("%+v ran twice", key)
			}
			ran[key] = true
		}
	}
	for _, s := range w.sent {
		if s.at.Before(time.Unix(s.planned, 0)) {
			w.t.Errorf("%+v was sent early", s)
		}
	}
}

// outcomes lists what history says of one firing.
func (w *world) outcomes(f firing) (outcomes []job.Outcome) {
	for _, run := range w.history {
		if run.Job.ID == f.job && (run.Planned == f.planned || run.Count > 0 && run.First <= f.planned && f.planned <= run.Planned) {
			outcomes = append(outcomes, run.Outcome)
		}
	}
	return outcomes
}

func (w *world) planned(id job.ID, after, through int64) (firings []firing) {
	timetable, err := w.entry(id).Job.Timetable()
	if err != nil {
		w.t.Fatal(err)
	}
	for planned, ok := timetable.Next(after); ok && planned <= through; planned, ok = timetable.Next(planned) {
		firings = append(firings, firing{id, planned})
	}
	return firings
}

func (w *world) checkNeverSilent(end int64) {
	sends := w.sends()
	waiting := map[firing]bool{} // The final pause keeps these from their end.
	for _, f := range w.flights(true) {
		waiting[firing{f.Job.ID, f.Planned}] = true
	}
	for id := range steady {
		for _, f := range w.planned(id, epoch.Unix(), end) {
			outcomes := w.outcomes(f)
			mayHaveRun := slices.ContainsFunc(outcomes, func(o job.Outcome) bool {
				return o == job.Ran || o == job.Unknown || o == job.Cancelled
			})
			switch {
			case len(outcomes) == 0 && !waiting[f]:
				w.t.Errorf("%+v is not in history", f)
			case sends[f] > 0 && !mayHaveRun:
				w.t.Errorf("%+v was sent, but history says %v", f, outcomes)
			case sends[f] == 0 && slices.Contains(outcomes, job.Ran):
				w.t.Errorf("%+v was never sent, but history says that it ran", f)
			}
		}
	}
}
