package scheduler

import (
	"slices"
	"testing"
	"time"

	"carillon/fsm"
	"carillon/job"
)

// windowOf is given in seconds since the world began.
func windowOf(from, to int64) job.Window {
	return job.Window{From: epoch.Unix() + from, To: epoch.Unix() + to}
}

func (w *world) putCalendar(name string, days []job.Day, spans ...job.Window) {
	if fsm.Get(w.leader, (*fsm.State).Version) < 2 {
		w.commit(fsm.Upgrade{To: 2})
	}
	c := job.Calendar{User: 1, Name: name, Days: days, Spans: spans}
	if old := fsm.Get(w.leader, func(st *fsm.State) *job.Calendar { return st.Calendar(1, name) }); old != nil {
		c.Revision = old.Revision
	}
	if err := c.Settle(); err != nil {
		w.t.Fatal(err)
	}
	if reply := w.commit(fsm.PutCalendar{Calendar: c}); reply.Err != nil {
		w.t.Fatal(reply.Err)
	}
}

func except(name string) func(*job.Job) {
	return func(j *job.Job) { j.Except, j.Notify.OnMissed, j.Notify.OnFailure = []string{name}, true, true }
}

// The Azores' clocks jump from midnight to one o'clock a minute after the world begins.
func inTheAzores(j *job.Job) { j.Schedule.Zone = "Atlantic/Azores" }

func (w *world) countAlerts() *int {
	n := new(int)
	w.leader.Observe(func(e *fsm.Effects) { *n += len(e.Record.Alerts) })
	return n
}

func TestAWindowIsOneEntryWithNoConnectionAndNoAlert(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.putCalendar("c", nil, windowOf(10, 30))
	w.put(1, "@every 5s", except("c"))
	alerts, n := w.countAlerts(), w.nodes[0]
	var prepared []int64
	n.core.Prepare = func(tasks []job.Task) []job.Call {
		for _, task := range tasks {
			prepared = append(prepared, task.Planned-epoch.Unix())
		}
		return n.prepare(tasks)
	}
	w.until(16)
	w.want(1, "ran@5 skipped@15x2")
	w.commit(fsm.RunNow{User: 1, Job: 1})
	w.until(31)
	w.want(1, "ran@5 skipped@15x2 ran@16 skipped@25x2 ran@30")
	if *alerts != 0 || !slices.Equal(prepared, []int64{5, 16, 30}) {
		t.Errorf("there were %d alerts, and connections for %v", *alerts, prepared)
	}
}

func TestAnOutageIsSplitIntoSkippedAndMissed(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.putCalendar("c", nil, windowOf(120, 240), windowOf(420, 500))
	w.put(1, "@every 60s", except("c"))
	w.commit(fsm.Pause{On: true})
	w.until(530)
	w.commit(fsm.Pause{})
	w.until(535)
	w.want(1, "missed@60 skipped@180x2 missed@300x2 ran@360 skipped@480x2")
}

func TestAnOutageOverManyWindowsIsAllOnRecord(t *testing.T) {
	w := newWorld(t, 1, 3)
	var spans []job.Window
	for from := int64(10); from < 1000; from += 10 {
		spans = append(spans, windowOf(from, from+5))
	}
	w.putCalendar("c", nil, spans...)
	w.put(1, "@every 1s", except("c"))
	w.commit(fsm.Pause{On: true})
	w.until(1100)
	w.commit(fsm.Pause{})
	w.until(1105)
	w.checkExclusions(1, epoch.Unix()+1100, within(spans))
}

func TestAnEditPutsUnclaimedFiringsOnRecordAsWhatTheyWere(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.putCalendar("c", nil, windowOf(20, 100))
	w.put(1, "@every 10s", except("c"))
	w.commit(fsm.Pause{On: true})
	w.until(45)
	w.put(1, "@every 10s")
	w.commit(fsm.Pause{})
	w.until(51)
	w.want(1, "missed@10 skipped@40x3 ran@50")
}

func TestNothingStartsWithinASpan(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.putCalendar("c", nil, windowOf(65, 100), windowOf(125, 170))
	w.put(1, "@every 60s", except("c"), func(j *job.Job) { j.Retry = job.Retry{Count: 3, Backoff: 10} })
	w.failing = true
	alerts := w.countAlerts()
	w.until(110)
	w.commit(fsm.Pause{On: true})
	w.until(130)
	w.commit(fsm.Pause{})
	w.until(175)
	// The failure counts though its retry was skipped, and the firing that came too late for its window is missed.
	if w.want(1, "ran@60 skipped@60#1 missed@120"); len(w.sent) != 1 || *alerts != 2 {
		t.Errorf("%d requests were sent, with %d alerts", len(w.sent), *alerts)
	}
}

func TestADayJudgesOnlyThePlannedTime(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.putCalendar("today", []job.Day{job.DayOf(epoch)})
	w.putCalendar("yesterday", []job.Day{job.DayOf(epoch) - 1})
	w.put(1, "55 * * * * *", except("today"), inTheAzores, func(j *job.Job) { j.Retry = job.Retry{Count: 1, Backoff: 10} })
	w.put(2, "55 * * * * *", func(j *job.Job) { j.Name = "first" })
	w.put(3, "", except("yesterday"), inTheAzores, func(j *job.Job) { j.After, j.AfterWhen = []string{"first"}, job.AfterAlways })
	w.failing = true
	w.until(118)
	w.want(1, "ran@55 ran@55#1 skipped@115")
	w.want(3, "skipped@55 ran@115")
}

func TestATimedPauseEndsByItselfOrByAResume(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.commit(fsm.Upgrade{To: 2})
	w.put(1, "@every 10s")
	w.until(11)
	w.commit(fsm.PauseJobs{User: 1, IDs: []job.ID{1}, Until: epoch.Unix() + 40})
	w.until(45)
	w.commit(fsm.PauseJobs{User: 1, IDs: []job.ID{1}, Until: epoch.Unix() + 400})
	w.until(55)
	w.commit(fsm.SwitchJobs{User: 1, IDs: []job.ID{1}, On: true})
	w.until(61)
	w.want(1, "ran@10 skipped@30x2 ran@40 skipped@50 ran@60")
}

func TestAClaimFromAnOlderCalendarIsNotGranted(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.putCalendar("c", nil)
	w.put(1, "@every 10s", except("c"))
	w.rewrite = func(op fsm.Claim) fsm.Claim { // The change overtakes the claim.
		w.rewrite = nil
		w.putCalendar("c", []job.Day{job.DayOf(epoch)})
		return op
	}
	w.until(12)
	w.want(1, "skipped@10")
}

func within(spans []job.Window) func(int64) bool {
	return func(planned int64) bool {
		return slices.ContainsFunc(spans, func(w job.Window) bool { return w.Holds(planned) })
	}
}

// checkExclusions wants each firing of the job on record, and skipped and unsent if, and only if, it is excluded.
func (w *world) checkExclusions(id job.ID, end int64, excluded func(planned int64) bool) {
	sends := w.sends()
	for _, f := range w.planned(id, epoch.Unix(), end) {
		outcomes := w.outcomes(f)
		waits := slices.ContainsFunc(w.flights(true), func(waiting *fsm.Flight) bool { return f == firing{waiting.Job.ID, waiting.Planned} })
		switch {
		case len(outcomes) == 0 && !waits:
			w.t.Errorf("%+v is not in history", f)
		case excluded(f.planned) && (sends[f] > 0 || !slices.Contains(outcomes, job.Skipped)):
			w.t.Errorf("%+v is excluded, but was sent %d times, and history says %v", f, sends[f], outcomes)
		case !excluded(f.planned) && w.entry(id).Job.Pause.To == 0 && slices.Contains(outcomes, job.Skipped):
			w.t.Errorf("%+v is not excluded, but history says %v", f, outcomes)
		}
	}
}

func TestSimulatedFaultsSendNothingThatIsExcluded(t *testing.T) {
	simulateEach(t, *schedules/8, (*world).simulateExclusions)
}

// simulateExclusions adds windows and timed pauses between the faults. Half of its worlds have wrong clocks instead.
func (w *world) simulateExclusions() {
	const windowed, onHoliday, paused job.ID = 1, 2, 3
	spans, pauses := []job.Window{windowOf(4, 9), windowOf(20, 33), windowOf(50, 70)}, []job.Window{}
	w.putCalendar("windows", nil, spans...)
	w.putCalendar("holiday", []job.Day{job.DayOf(epoch) - 1})
	w.put(windowed, "*/2 * * * * *", except("windows"))
	w.put(onHoliday, "*/3 * * * * *", except("holiday"), inTheAzores)
	w.put(paused, "*/3 * * * * *")
	kinds := []int{faultsOfNodes, anyFault}[w.rand.IntN(2)]
	for range 6 {
		w.run(w.upTo(8 * time.Second))
		if now := w.now.Unix(); kinds == faultsOfNodes && !w.outage {
			spans = append(spans, job.Window{From: now + 2, To: now + 3 + w.rand.Int64N(6)})
			w.putCalendar("windows", nil, spans...)
			until := max(now+2+w.rand.Int64N(6), w.entry(paused).Job.Pause.To)
			pauses = append(pauses, job.Window{From: now + 2, To: until})
			w.commit(fsm.PauseJobs{User: 1, IDs: []job.ID{paused}, Until: until})
		}
		w.fault(kinds)
	}
	w.heal()
	w.run(45 * time.Second)
	end := w.now.Unix() - 1
	w.commit(fsm.Pause{On: true})
	for w.run(time.Second); len(w.flights(false)) > 0 && w.now.Unix() < end+120; {
		w.run(time.Second)
	}
	w.checkNeverTwiceNorEarly()
	w.checkExclusions(windowed, end, within(spans))
	w.checkExclusions(onHoliday, end, func(planned int64) bool { return planned < epoch.Unix()+60 })
	w.checkExclusions(paused, end, within(pauses))
}
