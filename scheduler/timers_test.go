package scheduler

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"carillon/fsm"
	"carillon/job"
)

// ownAll gives every shard to one of the nodes, as the ids of timers fall into any.
func (w *world) ownAll(up ...*simNode) {
	op, turn := fsm.Assign{Moves: map[job.NodeID][]int{}}, w.rand.IntN(len(up))
	for shard := range fsm.Shards {
		owner := up[(shard+turn)%len(up)].id
		op.Moves[owner] = append(op.Moves[owner], shard)
	}
	w.commit(op)
}

func timerFor(name string, at int64) job.Job {
	j := job.NewTimer()
	j.Name, j.Schedule.At, j.Timeout = name, at, 5
	return j
}

func (w *world) setTimers(user job.UserID, timers ...job.Job) fsm.Reply {
	return w.commit(fsm.SetTimers{User: user, Timers: timers, Room: 1 << 40})
}

func (w *world) timerCounts() fsm.TimerCounts { return fsm.Get(w.leader, (*fsm.State).TotalTimers) }

// setting is a timer's name and the time that it was set for.
type setting struct {
	name string
	at   int64
}

func TestSimulatedFaultsKeepThePromiseOfTimers(t *testing.T) {
	simulateEach(t, *schedules/10, (*world).simulateTimers)
}

// simulateTimers sets, repeats, moves and cancels a few timers, close to their times and through faults.
func (w *world) simulateTimers() {
	w.commit(fsm.Upgrade{To: fsm.Version})
	w.ownAll(w.nodes...)
	sent, standing := map[setting][]job.Task{}, map[string]int64{}
	barred, atMostOnce := map[setting]bool{}, func(name string) bool { return name < "3" }
	w.received = func(task job.Task) {
		s := setting{task.Job.Name, task.Job.SetFor()}
		sent[s] = append(sent[s], task)
	}
	// What is taken back a second before its time must not fire, unless it is set for that time again.
	takeBack := func(name string) {
		if at, set := standing[name]; set && at > w.now.Unix()+1 {
			barred[setting{name, at}] = true
		}
		delete(standing, name)
	}
	var act func()
	act = func() {
		if w.healed {
			return
		}
		w.after(w.upTo(400*time.Millisecond), act)
		name, at := fmt.Sprint(w.rand.IntN(8)), w.now.Unix()+w.rand.Int64N(7)-2
		if before, set := standing[name]; set && w.rand.IntN(3) == 0 {
			at = before
		}
		j := timerFor(name, at)
		j.AtLeastOnce = !atMostOnce(name)
		if w.rand.IntN(5) == 0 {
			w.commit(fsm.CancelTimer{User: 1, Name: name})
			takeBack(name)
		} else if reply := w.setTimers(1, j); reply.Err == nil && reply.Timers[0] != job.TimerFired {
			takeBack(name)
			standing[name] = at
			delete(barred, setting{name, at})
		} else if reply.Err == nil && len(sent[setting{name, at}]) == 0 && !w.lostSome(name) {
			w.t.Errorf("timer %s is said to have fired for %d, and has not", name, at)
		}
	}
	act()
	for range 5 {
		w.run(w.upTo(6 * time.Second))
		w.fault(faultsOfNodes)
		w.ownAll(w.nodes[w.rand.IntN(3):]...)
	}
	w.heal()
	w.ownAll(w.nodes...)
	w.run(2 * time.Minute)

	for s, tasks := range sent {
		first := tasks[0]
		another := slices.ContainsFunc(tasks, func(t job.Task) bool { return t.Job.ID != first.Job.ID || t.Planned != first.Planned })
		if another || len(tasks) > 1 && atMostOnce(s.name) || barred[s] || first.Planned < s.at {
			w.t.Errorf("%+v was sent %d times, first for %d; taken back in time: %v", s, len(tasks), first.Planned, barred[s])
		}
	}
	for name, at := range standing {
		e := fsm.Get(w.leader, func(st *fsm.State) fsm.Entry { return st.Timer(1, name) })
		if e.Exists() && (e.Failure == nil || !w.lostSome(name)) || !e.Exists() && len(sent[setting{name, at}]) == 0 {
			w.t.Errorf("timer %s for %d was sent %d times, and is %+v", name, at, len(sent[setting{name, at}]), e)
		}
	}
}

// lostSome reports whether history has a run of the timer that a fault has left without a result.
func (w *world) lostSome(name string) bool {
	for _, run := range w.history {
		if run.Timer == name && !run.Succeeded() && (run.Outcome != job.Cancelled || run.Interrupted) {
			return true
		}
	}
	return false
}

func TestABacklogOfTimersStaysInTheStateAndHoldsUpNobodyElse(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.commit(fsm.Upgrade{To: fsm.Version})
	w.ownAll(w.nodes...)
	w.starved = 1
	at := w.now.Unix() + 5
	backlog := make([]job.Job, laneRoom+3000)
	for i := range backlog {
		backlog[i] = timerFor(fmt.Sprint(i), at)
	}
	w.setTimers(1, backlog...)
	w.setTimers(2, timerFor("other", at+1))
	w.run(7 * time.Second)
	c := w.nodes[0].core
	if len(w.sent) != 1 || w.sent[0].at.Sub(time.Unix(at+1, 0)) > 100*time.Millisecond {
		t.Errorf("another user's timer was sent as %+v", w.sent)
	}
	if len(c.stagedJobs) > laneRoom || len(c.stagedJobs) == 0 {
		t.Errorf("%d timers are staged", len(c.stagedJobs))
	}
	w.starved = -1
	w.run(20 * time.Second)
	if len(w.sent) != len(backlog)+1 || w.timerCounts() != (fsm.TimerCounts{}) || len(c.timers.near)+len(c.timers.staged) > 0 {
		t.Errorf("%d were sent, and %+v are left", len(w.sent), w.timerCounts())
	}
}

func TestATimerThatWasSetByAClockFarAheadFiresAtItsTime(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.commit(fsm.Upgrade{To: fsm.Version})
	w.ownAll(w.nodes...)
	at := w.now.Unix() + 10
	w.skew = 400 * 24 * time.Hour
	w.setTimers(1, timerFor("soon", at), timerFor("past", at-100))
	w.skew = 0
	w.run(15 * time.Second)
	if len(w.sent) != 2 || w.sent[0].planned >= at-5 || w.sent[1].planned != at {
		t.Errorf("they were sent as %+v, want one at once and one for %d", w.sent, at)
	}
}
