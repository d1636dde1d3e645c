package scheduler

import (
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"carillon/fsm"
	"carillon/job"
	"carillon/job/agenda"
)

const (
	// maxSleep bounds how long a jump of the wall clock goes unseen.
	maxSleep = time.Second
	// burstPoll is how often the core looks up while a burst is leaving.
	burstPoll = 10 * time.Millisecond
	// coolOff is the pause before a refused firing is planned again.
	coolOff = 100 * time.Millisecond
	// After maxRefusals claims in a row were refused whole, the pause is maxSleep.
	maxRefusals = 10
	// doubtFor is how long nothing is claimed after this node's clock has jumped ahead. That lets the
	// cluster compare clocks before firings are spent on one that is wrong, even if it is the leader's.
	doubtFor = 3 * time.Second
	// loadPerTick keeps the loading of a large catalog, or of many timers, from holding up what is due.
	loadPerTick = 8192
	// readStep is how many items are looked at before commands get their turn.
	readStep = 512
)

// Config is what a Scheduler works with.
type Config struct {
	Node    job.NodeID
	Process fsm.ProcessID
	Machine *fsm.Machine
	// Prepare announces tasks to whatever runs them.
	Prepare func([]job.Task) []job.Call
	// Save keeps a response on this node, without blocking, and returns its key.
	Save func(user job.UserID, planned int64, r *job.Response) int64
	// Burst is told that many firings are leaving until the given time, so that other work can wait.
	Burst func(until time.Time)
	Now   func() time.Time
	Log   *slog.Logger
}

// core makes the decisions. Only inbox and unstarted are touched from other goroutines.
type core struct {
	Config
	inbox inbox

	active  bool // This process may claim.
	owned   [fsm.Shards]bool
	loading *loading // Nil once the jobs of all those shards are in the calendar.
	nodes   int      // How many share the shards.
	scripts map[job.ID]*job.Job
	stop    stopStage
	last    time.Time
	doubted time.Time // Until when the clock is in doubt.

	jobs    *agenda.Agenda[job.ID]
	flights *agenda.Agenda[job.RunID]
	timers  timers
	waves   []*wave
	shares  shares
	queues  queues
	// These hold what has left the calendars, until its claim is settled.
	stagedJobs    map[job.ID]*ticket
	stagedFlights map[job.RunID]*ticket
	cooling       []*ticket
	coolUntil     time.Time

	claims   int           // Sent and not yet answered.
	latency  time.Duration // Of recent claims.
	refusals int           // Claims in a row that were refused whole.

	granted   map[job.RunID]*ticket
	unstarted atomic.Int64
	recheck   []*ticket // Just granted.
	checked   time.Time // When grants were last checked for age.
	switches  int       // How often jobs were heard to have been switched off.
	reports   reports
}

func newCore(config Config) *core {
	c := &core{
		Config: config, jobs: agenda.New[job.ID](), flights: agenda.New[job.RunID](), shares: newShares(), timers: newTimers(),
		stagedJobs: map[job.ID]*ticket{}, stagedFlights: map[job.RunID]*ticket{}, granted: map[job.RunID]*ticket{},
	}
	c.reports.ended = map[job.ID]job.RunID{}
	c.inbox.wake = make(chan struct{}, 1)
	c.inbox.news.cluster = true
	config.Machine.Observe(c.inbox.observe)
	return c
}

// orders is what a tick wants done.
type orders struct {
	claims []*claim
	report *fsm.Report
	sleep  time.Duration
}

// tick takes in the news and does what is due.
func (c *core) tick(now time.Time) orders {
	n := c.inbox.take()
	for _, answered := range n.answered {
		c.start(answered, now)
	}
	c.absorb(&n, now)
	c.stage(now)
	c.collect(&n, now)
	out := orders{claims: c.claimDue(now)}
	c.police(&n, now)
	out.report = c.reports.next(c.Node, now, c.unstarted.Load())
	out.sleep = c.sleep(now)
	return out
}

// absorb brings the calendars up to date.
func (c *core) absorb(n *news, now time.Time) {
	c.stop = max(c.stop, n.stop)
	if n.scripts != nil {
		n.jobs = slices.AppendSeq(n.jobs, maps.Keys(c.scripts))
		c.scripts, n.cluster = n.scripts, true
	}
	wentBack := now.UnixMilli() < c.last.UnixMilli()-time.Second.Milliseconds()
	if wall, monotonic := now.Round(0).Sub(c.last.Round(0)), now.Sub(c.last); wall-monotonic > time.Second {
		c.doubted = now.Add(doubtFor)
	}
	c.last = now
	if n.restored || wentBack {
		c.forget()
	}
	if n.cluster || n.restored || wentBack || n.stop != 0 {
		c.reconcile(n)
	}
	for _, settled := range n.settled {
		c.release(settled, n, now)
	}
	if len(c.cooling) > 0 && !now.Before(c.coolUntil) {
		for _, t := range c.cooling {
			c.unstage(t, n)
		}
		c.cooling = nil
	}
	if !c.active {
		return
	}
	inSteps(c.Machine, n.jobs, func(st *fsm.State, id job.ID) { c.planJob(st, id, st.JobOrTimer(id), now) })
	inSteps(c.Machine, n.flights, c.planFlight)
	c.loadJobs(now)
	c.feedTimers(n.timers, now)
}

// inSteps calls f for each item with the state, and lets commands in between.
func inSteps[T any](m *fsm.Machine, items []T, f func(*fsm.State, T)) {
	for step := range slices.Chunk(items, readStep) {
		m.Read(func(st *fsm.State) {
			for _, item := range step {
				f(st, item)
			}
		})
	}
}

// forget empties the calendars and drops all that is staged but not yet claimed.
func (c *core) forget() {
	c.jobs, c.flights = agenda.New[job.ID](), agenda.New[job.RunID]()
	c.owned, c.loading, c.coolUntil = [fsm.Shards]bool{}, nil, time.Time{}
	c.timers.forget()
	for _, w := range c.waves {
		for _, t := range w.tickets {
			c.discard(t)
		}
	}
	c.waves = nil
	c.dropBacklogs()
}

// reconcile follows a change to the cluster. What belongs to a lost shard is dropped when it comes up.
func (c *core) reconcile(n *news) {
	c.Machine.Read(func(st *fsm.State) {
		m, _ := st.Member(c.Node)
		active := m.Process == c.Process && !st.Paused() && !st.Detached() && c.stop == 0
		if c.active && !active {
			c.forget()
		}
		c.active, c.nodes = active, countOwners(st)
		if !active {
			return
		}
		for shard, owner := range st.Owners() {
			if owner == c.Node && !c.owned[shard] {
				c.gain(shard)
			}
			c.owned[shard] = owner == c.Node
		}
		n.jobs = slices.AppendSeq(n.jobs, slices.Values(slices.Sorted(maps.Keys(c.scripts))))
		for f := range st.Flights() {
			if f.Waiting() {
				n.flights = append(n.flights, f.ID)
			}
		}
		slices.Sort(n.flights)
	})
}

// jobToFire is what this node would run for the entry, or nil if it is not this node's to fire. Of a
// script it is the node's own file, whatever the others hold.
func (c *core) jobToFire(st *fsm.State, e *fsm.Entry) *job.Job {
	if !e.Exists() || e.Job.Kind() == job.CheckIn {
		return nil
	}
	switch mine := st.MayClaim(c.Node, e.Job); {
	case e.Job.Kind() == job.Script:
		if mine {
			return c.scripts[e.Job.ID]
		}
	case mine:
		return e.Job
	default:
		// The job now leaves the calendar, so its shard must be loaded again even if it is back
		// before reconcile has seen it go.
		c.owned[fsm.ShardOfJob(e.Job)] = false
	}
	return nil
}

func (c *core) timetable(st *fsm.State, j *job.Job) (job.Timetable, bool) {
	if j == nil || !j.Enabled {
		return job.Timetable{}, false
	}
	timetable, err := j.Timetable()
	if err != nil {
		c.Log.Error("this node cannot read a job's schedule, so the job does not fire", "job", j.ID, "error", err)
	}
	return timetable.Except(st.CalendarsFor(j)), err == nil
}

func (c *core) planJob(st *fsm.State, id job.ID, e fsm.Entry, now time.Time) {
	j := c.jobToFire(st, &e)
	if t := c.stagedJobs[id]; t != nil {
		if t.claim != nil || t.isFor(&e, j) {
			return // It is planned again when its claim is settled.
		}
		c.discard(t)
	}
	if timetable, ok := c.timetable(st, j); ok {
		if planned, ok := nextFiring(timetable, ledgerFor(&e, j), e.Ledger.Cursor(now.Unix())); ok {
			c.jobs.Put(id, planned)
			return
		}
	}
	c.jobs.Remove(id)
}

func (c *core) planFlight(st *fsm.State, id job.RunID) {
	if c.stagedFlights[id] != nil {
		return
	}
	switch f := st.Flight(id); {
	case !st.MayResume(c.Node, f):
		c.flights.Remove(id)
	case f.Queued():
		c.flights.Remove(id)
		c.queues.serve(f.Queue())
	default:
		c.flights.Put(id, f.Due/1000)
	}
}

// discard drops a staged ticket that no claim holds.
func (c *core) discard(t *ticket) {
	if !t.dropped {
		t.drop()
		c.unstage(t, &news{})
	}
}

// unstage notes that the ticket's job or flight is to be planned again.
func (c *core) unstage(t *ticket, n *news) {
	if t.flight != nil {
		delete(c.stagedFlights, t.flight.ID)
		n.flights = append(n.flights, t.flight.ID)
	} else {
		delete(c.stagedJobs, t.ref.ID)
		c.timers.count(t, -1)
		n.jobs = append(n.jobs, t.ref.ID)
	}
}

// release lets the jobs of a claim be planned again, now that this node's state shows its effect.
func (c *core) release(settled *claim, n *news, now time.Time) {
	for _, q := range settled.queues {
		q.settled(now)
	}
	for _, t := range settled.staged {
		if t.run != fsm.NotGranted || t.queue != nil {
			c.unstage(t, n)
			continue
		}
		if len(c.cooling) == 0 {
			if c.coolUntil = now.Add(coolOff); c.refusals >= maxRefusals {
				c.coolUntil = now.Add(maxSleep)
			}
		}
		c.cooling = append(c.cooling, t)
	}
	settled.staged = nil // Or one slow run would keep all the others' tickets and jobs in memory.
}
