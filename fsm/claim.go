package fsm

import (
	"time"

	"carillon/job"
)

// claimLife is how far a claim's own time may lie from its stamp. What a node judged to be in time
// may not be so any more when a claim was held up, so the node has to judge again.
const claimLife = 5 * time.Second

// Reasons that stand in history.
const (
	tooLate      = "no node could start it in time"
	crowdedOut   = "this user had more firings due than a node can start"
	stillRunning = "the job's last run was still going"
	byUser       = "a user cancelled it before it began"
	switchedOff  = "the job was switched off before it began"
)

func reason(outcome job.Outcome, why string) string { return outcome.String() + ": " + why }

// Firing moves one job's ledger on: past some missed firings, or by one to start, or both.
type Firing struct {
	Job job.ID
	// Revision and After are the job's revision and its ledger's Through, as the node saw them.
	Revision uint64
	After    int64
	Missed   job.Stretch
	Planned  int64 // 0 if there is none to start.
	Wall     int64 `since:"2"` // That of Planned, for Ledger.Wall.
	// Crowded says that Missed is down to the load of the job's own user.
	Crowded bool `since:"2"`
}

// Claim asks for the right to start firings and waiting flights.
//
// The reply has an id for each of Firings and then each of Resume: the run's, or 0 if it must not
// start. It also has the jobs that have changed since the node read them, which it must use instead.
type Claim struct {
	Node    job.NodeID `cbor:"1,keyasint,omitzero"`
	Made    int64      `cbor:"2,keyasint,omitzero"` // By the node's clock, in Unix milliseconds.
	Firings []Firing   `cbor:"3,keyasint,omitzero"`
	Resume  []Resume   `cbor:"4,keyasint,omitzero"`
}

// Resume names a waiting flight, and the revision of its job that the node saw.
type Resume struct {
	Run      job.RunID
	Revision uint64
}

func (Claim) kind() Kind { return kindClaim }

func (op Claim) apply(st *step) Reply {
	switch m, _ := st.Member(op.Node); {
	case m.Process != st.process:
		return refuse(job.CodeForbidden, "this process is not a member")
	case st.Paused() || st.Detached():
		return refuse(job.CodeConflict, "the cluster is paused")
	case max(st.stamp-op.Made, op.Made-st.stamp) > claimLife.Milliseconds():
		return refuse(job.CodeConflict, "the claim was held up, or this node's clock is wrong")
	}
	reply := Reply{IDs: make([]int64, 0, len(op.Firings)+len(op.Resume))}
	answer := func(granted *Flight, revision uint64) {
		if granted == nil {
			reply.IDs = append(reply.IDs, 0)
			return
		}
		reply.IDs = append(reply.IDs, int64(granted.ID))
		if e := st.entry(granted.Job.ID); e.Revision != revision {
			reply.Jobs = append(reply.Jobs, e.Job)
		}
	}
	for i := range op.Firings {
		answer(st.claimFiring(op.Node, &op.Firings[i]), op.Firings[i].Revision)
	}
	for _, r := range op.Resume {
		answer(st.claimFlight(op.Node, st.Flight(r.Run)), r.Revision)
	}
	return reply
}

// MayClaim reports whether the job is the node's to fire: it owns the shard, or holds the script.
func (s *State) MayClaim(node job.NodeID, id job.ID, kind job.Kind) bool {
	if kind == job.Script {
		m, _ := s.Member(node)
		return s.Holds(node, id) && !m.Drained && !m.Leaving
	}
	return s.t.Cluster.Owners[ShardOf(id)] == node
}

func (st *step) claimFiring(node job.NodeID, f *Firing) *Flight {
	old := st.entry(f.Job)
	if old == nil || !old.Job.Enabled || f.Revision < old.Retimed || !st.MayClaim(node, f.Job, old.Job.Kind()) ||
		!st.inReach(max(f.Planned, f.Missed.Last)*1000) || !old.Ledger.admits(f, st.second()) {
		return nil
	}
	e := *old
	if f.Missed.Count > 0 {
		why := tooLate
		if f.Crowded {
			why = crowdedOut
		}
		missed := st.newRun(&e, job.Missed, why)
		missed.Cover(f.Missed)
		st.record(&e, missed)
		e.Ledger.Through, e.Ledger.Wall = f.Missed.Last, 0
	}
	if f.Planned == 0 {
		st.store(&e)
		return nil
	}
	e.Ledger = e.Ledger.grant(f.Planned)
	e.Ledger.Wall = f.Wall
	st.store(&e)
	if claimed := &st.t.Counters.Claimed; f.Planned > *claimed || !st.inReach(*claimed*1000) {
		*claimed = f.Planned
	}
	return st.hold(node, &e, st.newFlight(&e, job.Scheduled, f.Planned))
}

func (st *step) inReach(millis int64) bool { return millis <= st.stamp+ClaimReach.Milliseconds() }

func (st *step) claimFlight(node job.NodeID, f *Flight) *Flight {
	if f == nil || !f.Waiting() || !st.MayClaim(node, f.Job.ID, f.Kind()) || !st.inReach(f.Due) {
		return nil
	}
	e := st.entryOf(f.Job)
	switch {
	case !f.wantedBy(e):
		st.closeFlight(f, job.Cancelled, switchedOff)
	case f.tooLate(e, st.stamp):
		st.closeFlight(f, job.Missed, tooLate)
	default:
		return st.hold(node, e, *f)
	}
	return nil
}

// CanStart reports whether the flight waits, and a claim at the given Unix millisecond would do more than close it.
func (s *State) CanStart(id job.RunID, now int64) bool {
	f := s.Flight(id)
	if f == nil || !f.Waiting() {
		return false
	}
	e := s.entryOf(f.Job)
	return f.wantedBy(e) && !f.tooLate(e, now)
}

func (f *Flight) wantedBy(e *entry) bool {
	return e != nil && (e.Job.Enabled || f.Trigger == job.Manual)
}

// tooLate reports whether f is past its deadline, or is a firing that was handed back and is now both late
// and not the latest.
func (f *Flight) tooLate(e *entry, now int64) bool {
	handedBack := f.Attempt == 0 && f.Trigger == job.Scheduled
	return now > f.Deadline || handedBack && now > f.Due+Grace.Milliseconds() && e.Ledger.Through > f.Planned
}

// hold gives f to the claiming process, unless the job's overlap rule forbids it.
func (st *step) hold(node job.NodeID, e *entry, f Flight) *Flight {
	if e.Job.SkipOverlap && st.busy[e.Job.ID].Running > 0 {
		st.closeFlight(&f, job.Skipped, stillRunning)
		return nil
	}
	f.Node, f.Process, f.Claimed, f.Deadline = node, st.process, st.stamp, st.deadlineFor(e.Job)
	st.putFlight(&f)
	return &f
}

// deadlineFor is when a run of j that is claimed now counts as lost, or 0 if it has no timeout.
func (st *step) deadlineFor(j *job.Job) int64 {
	timeout := j.Timeout.Duration()
	if j.Kind() == job.HTTP {
		timeout = st.Limits(j.Group).TimeoutOf(j)
	}
	if timeout <= 0 {
		return 0
	}
	return st.stamp + (GrantLife + timeout + reportSlack).Milliseconds()
}
