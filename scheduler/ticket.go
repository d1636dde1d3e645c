package scheduler

import (
	"sync/atomic"
	"time"

	"carillon/fsm"
	"carillon/job"
)

// ticket follows one attempt from staging to its result. Once granted it is the call's Watcher, and
// from then on only begun and interrupted change.
type ticket struct {
	core   *core
	wave   *wave
	job    *job.Job
	ref    job.Ref
	lookup fsm.Lookup // Of its job.
	// revision is that of the job in the catalog when the ticket was made.
	revision uint64
	// planned is in Unix seconds. flight is set if the attempt already waits in the state.
	planned int64
	flight  *fsm.Flight
	call    job.Call     // Nil until the runner has been told.
	access  job.Revision // That of the secrets and the destination that the runner was given.
	lane    *fsm.QueueID // Set if it counts among the timers in hand.
	queue   *queue       // Set if the attempt is taken from a destination's queue.

	run   job.RunID
	claim *claim
	share *share
	begun atomic.Bool
	// interrupted is set before a shutdown cancels the call.
	interrupted atomic.Bool

	dropped  bool
	closing  bool // It is claimed from a queue only to be taken out of it.
	priority int8
	rank     int32 // Among its user's tickets in the wave.
}

// isFor reports whether the ticket was made for j, which is what this node would now run for e.
func (t *ticket) isFor(e *fsm.Entry, j *job.Job) bool {
	switch {
	case j == nil || e.Ref != t.ref:
		return false
	case j.Kind() == job.Script: // It is this node's own file, which the catalog's revision says nothing about.
		return j == t.job
	}
	return e.Revision == t.revision
}

// canStart reports whether a claim could start the ticket's flight.
func (t *ticket) canStart(st *fsm.State, now time.Time) bool {
	return st.CanStart(t.flight.ID, now.UnixMilli(), &t.lookup)
}

// due is the attempt's earliest start.
func (t *ticket) due() time.Time {
	if t.flight != nil {
		return time.UnixMilli(t.flight.Due)
	}
	return time.Unix(t.planned, 0)
}

func (t *ticket) trigger() job.Trigger {
	if t.flight != nil {
		return t.flight.Trigger
	}
	return job.Scheduled
}

func (t *ticket) task(st *fsm.State, at time.Time) job.Task {
	task := job.Task{Job: t.job, Limits: st.Limits(t.job.Group), Planned: t.planned, At: at, Access: st.AccessOf(t.job)}
	task.Callback = job.Callback{Job: t.ref, Planned: t.planned}
	if f := t.flight; f != nil {
		task.Attempt, task.Manual, task.Trigger = f.Attempt, f.Manual, f.Trigger
		task.Callback.Manual, task.Callback.Try = f.Manual, f.Try()
	}
	return task
}

// drop gives up a ticket that has no grant.
func (t *ticket) drop() {
	t.dropped = true
	if t.call != nil {
		t.call.Withdraw()
		t.call = nil
	}
}

// expired reports whether the grant is too old to use. The wall clock counts too, since the monotonic
// one stands still while a machine is suspended.
func (t *ticket) expired(now time.Time) bool {
	made, life := t.claim.made, fsm.GrantLife
	if t.queue != nil {
		life = fsm.QueuedGrantLife
	}
	return max(now.Sub(made), now.Round(0).Sub(made.Round(0))) >= life
}

// discharge undoes [shares.charge].
func (t *ticket) discharge() {
	t.wave.unstarted.Add(-1)
	t.share.unstarted.Add(-1)
}

func (t *ticket) begin() {
	if !t.begun.Swap(true) {
		t.discharge()
		t.core.unstarted.Add(-1)
	}
}

// Permit is the last check before the first byte.
func (t *ticket) Permit() bool {
	now := t.core.Now()
	if t.expired(now) {
		t.handBack()
		return false
	}
	if t.queue != nil {
		t.queue.lastStart.Store(&now)
	}
	t.begin()
	return true
}

// handBack reports that the attempt was never started.
func (t *ticket) handBack() {
	t.Done(job.Result{Started: t.planned * 1000, URL: job.RedactURL(t.job.URL), Outcome: job.Missed}, nil)
}

// Done passes the result to the core.
func (t *ticket) Done(result job.Result, response *job.Response) {
	t.begin()
	if result.Outcome == job.Cancelled && t.interrupted.Load() {
		result.Interrupted, result.Text = true, "stopped by shutdown"
	}
	run := job.Run{ID: t.run, Job: t.ref, User: t.job.User, Planned: t.planned, Result: result, Timer: t.job.TimerName()}
	if t.flight != nil {
		run.Attempt, run.Trigger, run.Asked = t.flight.Attempt, t.flight.Trigger, t.flight.Asked
	}
	t.core.finish(run, response, t.job.SkipOverlap)
}

// withdraw hands the attempt back unless it has begun, and reports whether it did.
func (t *ticket) withdraw() bool {
	taken := !t.begun.Load() && t.call.Withdraw()
	if taken {
		t.handBack()
	}
	return taken
}
