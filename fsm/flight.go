package fsm

import (
	"iter"
	"maps"
	"slices"
	"time"

	"carillon/job"
)

// The times that the guarantees rest on.
const (
	// ClaimReach is how far past its stamp a claim may go.
	ClaimReach = 500 * time.Millisecond
	// Grace is how late any firing may still start.
	Grace = 30 * time.Second
	// GrantLife is how long after asking for a claim a node may still start the firing.
	GrantLife = 30 * time.Second
)

const (
	// reportSlack is the time that a result gets to reach the log, before its run counts as lost.
	reportSlack = 15 * time.Second
	// sweepSlack is how long past its deadline a flight can get while a leader with a steady clock watches it.
	sweepSlack = 5 * time.Second
	// abandonAfter ends a run with no timeout, once its node has been down for that long.
	abandonAfter = 10 * time.Minute
	maxRestarts  = 3
)

// Flight is an attempt that is not yet in history: either a process holds it, or it waits for a
// claim. It is replaced, never changed in place.
type Flight struct {
	ID      job.RunID  `cbor:"1,keyasint,omitzero"`
	Job     job.Ref    `cbor:"2,keyasint,omitzero"`
	User    job.UserID `cbor:"3,keyasint,omitzero"`
	Planned int64      `cbor:"4,keyasint,omitzero"`
	// Node and Process hold it. Both are zero while it waits.
	Node    job.NodeID `cbor:"5,keyasint,omitzero"`
	Process ProcessID  `cbor:"6,keyasint,omitzero"`
	// Due is when it may start, Claimed when it was granted, and Deadline when it counts as lost
	// or missed (0 for never). All are Unix milliseconds.
	Due      int64 `cbor:"7,keyasint,omitzero"`
	Claimed  int64 `cbor:"8,keyasint,omitzero"`
	Deadline int64 `cbor:"9,keyasint,omitzero"`
	// Attempt counts the earlier attempts at the firing, and Restarts those of them that were lost.
	Attempt   int32       `cbor:"10,keyasint,omitzero"`
	Restarts  int32       `cbor:"11,keyasint,omitzero"`
	Trigger   job.Trigger `cbor:"12,keyasint,omitzero"`
	Cancelled bool        `cbor:"13,keyasint,omitzero"`
	// Failure is the attempt that this one retries. It counts if this one ends with no result of its own.
	Failure *job.Run `cbor:"14,keyasint,omitzero"`
	// StoredKind is zero for a flight from format version 1: read it through Kind.
	StoredKind job.Kind `cbor:"15,keyasint,omitzero" since:"2"`
	// Destination is set while it waits in that destination's queue, and then while it takes up a place there.
	Destination string `cbor:"16,keyasint,omitzero" since:"2"`
	// Manual is the id of a manual run's first attempt, which tells it from a firing in the same second.
	Manual job.RunID `cbor:"17,keyasint,omitzero" since:"2"`
	// Ticket names the claim by which an agent holds it.
	Ticket uint64 `cbor:"30,keyasint,omitzero" since:"2"`
}

// Kind is that of the flight's job, which may be gone by now.
func (f *Flight) Kind() job.Kind { return f.StoredKind.Of(f.Job.ID) }

// newFlight starts the first attempt at a firing of e.
func (st *step) newFlight(e *entry, trigger job.Trigger, planned int64) Flight {
	return Flight{
		ID: next(&st.t.Counters.Run), Job: e.ref(), StoredKind: e.Job.StoredKind, User: e.Job.User,
		Trigger: trigger, Planned: planned, Due: planned * 1000,
	}
}

// Waiting reports whether no process holds the flight.
func (f *Flight) Waiting() bool { return f.Node == "" }

// Activity counts one job's flights. Queued is how many of the waiting ones are in a destination's queue.
type Activity struct{ Running, Waiting, Queued int32 }

// Activity counts the job's flights.
func (s *State) Activity(id job.ID) Activity { return s.busy[id] }

// Flight finds one flight, or nil.
func (s *State) Flight(id job.RunID) *Flight { return s.t.Flights[id] }

// Flights walks all flights, in no order.
func (s *State) Flights() iter.Seq[*Flight] { return maps.Values(s.t.Flights) }

// FlightsOf lists one job's flights, oldest first.
func (s *State) FlightsOf(id job.ID) []*Flight {
	if s.busy[id] == (Activity{}) {
		return nil
	}
	return s.flightsWhere(func(f *Flight) bool { return f.Job.ID == id })
}

func (s *State) flightsWhere(match func(*Flight) bool) []*Flight {
	var found []*Flight
	for _, f := range s.t.Flights {
		if match(f) {
			found = append(found, f)
		}
	}
	slices.SortFunc(found, func(a, b *Flight) int { return int(a.ID - b.ID) })
	return found
}

func (s *State) countFlight(f *Flight, n int32) {
	a := s.busy[f.Job.ID]
	if f.Waiting() {
		a.Waiting += n
		s.waiting.add(f.User, int(n))
	} else {
		a.Running += n
	}
	if f.Queued() {
		a.Queued += n
	}
	if f.Destination != "" {
		s.countInQueue(f, int(n))
	}
	s.agentIndex.countFlight(f, n)
	if a == (Activity{}) {
		delete(s.busy, f.Job.ID)
	} else {
		s.busy[f.Job.ID] = a
	}
}

func (s *State) putFlight(f *Flight) {
	s.dropFlight(f.ID)
	s.t.Flights[f.ID] = f
	s.countFlight(f, 1)
}

func (s *State) dropFlight(id job.RunID) {
	if f, ok := s.t.Flights[id]; ok {
		delete(s.t.Flights, id)
		s.countFlight(f, -1)
	}
}

// lastStart is how late an attempt that is due at the given time may start.
func lastStart(j *job.Job, due int64) int64 {
	return due + max(Grace, j.CatchUp.Duration()).Milliseconds()
}

// wait makes f wait for a claim between the given times.
func (st *step) wait(f Flight, due, deadline int64) {
	f.Node, f.Process, f.Claimed = "", 0, 0
	f.Due, f.Deadline = due, deadline
	st.putFlight(&f)
	st.effects.Flights = append(st.effects.Flights, f.ID)
}

// again makes a further attempt at f's firing wait for a claim.
func (st *step) again(f Flight, due, deadline int64) {
	f.ID = next(&st.t.Counters.Run)
	f.Attempt++
	f.Destination = ""
	st.wait(f, due, deadline)
}

// closeFlight ends a flight that has no result, with an entry that says why.
func (st *step) closeFlight(f *Flight, outcome job.Outcome, why string) {
	st.dropFlight(f.ID)
	run := job.Run{
		ID: f.ID, Job: f.Job, User: f.User, Planned: f.Planned, Node: f.Node, Attempt: f.Attempt,
		Trigger: f.Trigger, StoredKind: f.StoredKind,
		Result: job.Result{Started: f.Due, Outcome: outcome, Text: reason(outcome, why)},
	}
	e := st.entryOf(f.Job)
	if e != nil {
		run.URL = st.urlOf(e.Job)
	}
	st.record(e, run)
	if outcome == job.Skipped || outcome == job.Missed {
		st.countRetried(f)
	}
}

// loseFlights closes the matching held flights as unknown, and starts again those that ask for it.
func (st *step) loseFlights(why string, match func(*Flight) bool) {
	for _, f := range st.flightsWhere(func(f *Flight) bool { return !f.Waiting() && match(f) }) {
		st.keepPlace(f, f.latestEnd())
		st.awaitLateResult(f)
		st.closeFlight(f, job.Unknown, why+" before reporting a result")
		if !st.restart(f, st.entryOf(f.Job)) {
			st.presumeFailure(f)
		}
	}
}

// restart makes a further attempt at a firing that was lost or broken off, if its job asks for that.
func (st *step) restart(f *Flight, e *entry) bool {
	if e == nil || !e.Job.AtLeastOnce || f.Cancelled || f.Restarts >= maxRestarts {
		return false
	}
	until := (f.Planned + int64(e.Job.CatchUp)) * 1000
	if st.Version() >= 2 {
		// A long run is not late for having run. Its catch-up time counts from when it can last have been going.
		ended := st.stamp
		if timeout := st.timeoutOf(e.Job); timeout > 0 {
			ended = min(ended, f.Claimed+timeout.Milliseconds())
		}
		until = lastStart(e.Job, ended)
	}
	if st.stamp > until {
		return false
	}
	further := *f
	further.Restarts++
	st.again(further, max(st.stamp, f.Due), until)
	return true
}

// Sweep closes the flights whose time is up. The leader sends it when NeedsSweep says so.
type Sweep struct {
	// Jumped is how many milliseconds the leader's clock has just jumped ahead. No run has aged by that.
	Jumped int64 `cbor:"1,keyasint,omitzero" since:"2"`
}

func (Sweep) kind() Kind { return kindSweep }

func (op Sweep) apply(st *step) Reply {
	// Half the jump parts the claims from before it from those after, however long this command took.
	for _, f := range st.flightsWhere(func(f *Flight) bool { return op.Jumped > 0 && !f.Waiting() && f.Claimed < st.stamp-op.Jumped/2 }) {
		st.putFlight(f.shifted(op.Jumped))
	}
	for _, f := range st.flightsWhere(func(f *Flight) bool { return f.fromTheFuture(st.stamp) }) {
		st.putFlight(f.shifted(st.stamp - f.Claimed))
	}
	for _, f := range st.flightsWhere(st.ageInDoubt) {
		renewed := *f
		renewed.Deadline = st.deadlineFor(st.entryOf(f.Job).Job)
		st.putFlight(&renewed)
	}
	overdue := func(f *Flight) bool { return st.overdue(f, st.stamp) }
	st.loseFlights("its node fell silent", overdue)
	for _, f := range st.flightsWhere(overdue) {
		st.closeFlight(f, job.Missed, tooLate)
	}
	return Reply{}
}

// ageInDoubt reports whether f must not be overlapped, and may only seem overdue. A deadline that passed
// unwatched may be the work of an earlier leader whose clock was behind, which no later leader can measure.
func (st *step) ageInDoubt(f *Flight) bool {
	if st.Version() < 2 || f.Waiting() || f.Deadline == 0 || st.stamp <= f.Deadline+sweepSlack.Milliseconds() {
		return false
	}
	e := st.entryOf(f.Job)
	return e != nil && e.Job.SkipOverlap && st.downSince(f.Node) == 0
}

// shifted is a held flight by a clock that has been set so many milliseconds on.
func (f *Flight) shifted(by int64) *Flight {
	moved := *f
	moved.Claimed += by
	if f.Deadline != 0 {
		moved.Deadline += by
	}
	return &moved
}

// NeedsSweep reports whether a Sweep at the given time, in Unix milliseconds, would change anything.
func (s *State) NeedsSweep(now int64) bool {
	for _, f := range s.t.Flights {
		if s.overdue(f, now) || f.fromTheFuture(now) {
			return true
		}
	}
	return false
}

func (s *State) overdue(f *Flight, now int64) bool {
	down := s.downSince(f.Node)
	switch {
	case f.Waiting() && f.Due > now+(f.longestWait()+Grace).Milliseconds():
		return true // No wait is that long: it was set by a clock that has since come back.
	case f.Deadline == 0:
		return down != 0 && now > down+abandonAfter.Milliseconds()
	case down != 0 && now > f.Deadline-(GrantLife+reportSlack).Milliseconds():
		// The job's timeout is over and its node is down. Only overlap must allow for a late start.
		if e := s.entryOf(f.Job); e == nil || !e.Job.SkipOverlap {
			return true
		}
	}
	return now > f.Deadline
}

// longestWait is the most that can have lain between the making of a waiting flight and its time.
func (f *Flight) longestWait() time.Duration {
	if f.Failure == nil {
		return job.MaxBackoff.Duration()
	}
	return max(job.MaxBackoff, f.Failure.RetryAfter).Duration()
}

// fromTheFuture reports whether the clock went back since the claim, which would put off its deadline.
func (f *Flight) fromTheFuture(now int64) bool { return f.Claimed > now+Grace.Milliseconds() }

// RunNow adds a run of one of a user's jobs, enabled or not. The reply has the run's id.
type RunNow struct {
	User job.UserID `cbor:"1,keyasint,omitzero"`
	Job  job.ID     `cbor:"2,keyasint,omitzero"`
}

func (RunNow) kind() Kind { return kindRunNow }

func (op RunNow) apply(st *step) Reply {
	e := st.entry(op.Job)
	switch {
	case e == nil || e.Job.User != op.User:
		return Reply{Err: job.NoJob(op.Job)}
	case st.Paused():
		return refuse(job.CodeConflict, "the cluster is paused; `carillon cluster resume` lets jobs run again")
	}
	if err := st.admitWaiting(e.Job); err != nil {
		return Reply{Err: err}
	}
	manual := st.newFlight(e, job.Manual, st.second())
	if st.Version() >= 2 {
		manual.Manual = manual.ID
	}
	st.wait(manual, st.stamp, lastStart(e.Job, st.stamp))
	return made(manual.ID)
}

// Cancel ends one flight of a user's job, or with no Run all of them. The reply has their ids.
type Cancel struct {
	User job.UserID `cbor:"1,keyasint,omitzero"`
	Job  job.ID     `cbor:"2,keyasint,omitzero"`
	Run  job.RunID  `cbor:"3,keyasint,omitzero"`
}

func (Cancel) kind() Kind { return kindCancel }

func (op Cancel) apply(st *step) (reply Reply) {
	e := st.entry(op.Job)
	if e == nil || e.Job.User != op.User {
		return Reply{Err: job.NoJob(op.Job)}
	}
	if op.Run == 0 {
		st.stopOrdinary(e.Job)
	}
	for _, f := range st.FlightsOf(op.Job) {
		if f.Job != e.ref() || op.Run != 0 && f.ID != op.Run {
			continue
		}
		if f.Waiting() {
			st.closeFlight(f, job.Cancelled, byUser)
		} else {
			marked := *f
			marked.Cancelled = true
			st.putFlight(&marked)
		}
		st.effects.Flights = append(st.effects.Flights, f.ID)
		reply.IDs = append(reply.IDs, int64(f.ID))
	}
	return reply
}
