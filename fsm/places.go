package fsm

import (
	"math"
	"slices"
	"time"

	"carillon/job"
)

// A destination's limits hold for the whole cluster because at any time one of two things is true. Either
// one process holds all the runs that have left the queue, and keeps to the limits by itself: it may then
// claim ahead, so that no place stands empty for the length of a commit. Or the runs that all processes
// hold, with those that were lost and may still be open, are no more than the concurrency.
//
// A rate cannot be shared in that way. A process may start only once the one before it no longer can.

// Unbounded is what Places answers to a process that is trusted to keep to the limits by itself.
const Unbounded = math.MaxInt

const (
	// longestLife is how long the duration of a slow run is remembered.
	longestLife = time.Hour
	// stoppedSlack is added to the time that a server gets to finish what a dead process had sent it.
	stoppedSlack = time.Second
)

// traffic is what must be remembered of a destination's runs beyond their flights. Times are Unix milliseconds.
type traffic struct {
	// Starter is the process that was last granted a run. It may start one during Starting.
	Starter  ProcessID `cbor:"1,keyasint,omitzero" since:"2"`
	Starting period    `cbor:"2,keyasint,omitzero" since:"2"`
	// Longest is the duration of the slowest recent run, which ended at LongestAt.
	Longest   int64 `cbor:"3,keyasint,omitzero" since:"2"`
	LongestAt int64 `cbor:"4,keyasint,omitzero" since:"2"`
	// Lost has the runs that no process accounts for any more, but that the server may still be working on.
	Lost []lostRun `cbor:"5,keyasint,omitzero" since:"2"`
}

type lostRun struct {
	Run  job.RunID `cbor:"1,keyasint,omitzero" since:"2"`
	Open period    `cbor:"2,keyasint,omitzero" since:"2"`
}

// period is a stretch of Unix milliseconds.
type period struct {
	From  int64 `cbor:"1,keyasint,omitzero" since:"2"`
	Until int64 `cbor:"2,keyasint,omitzero" since:"2"`
}

// over also holds of a period that lies far ahead, since it was set by a clock that has come back.
func (p period) over(now int64) bool { return now >= p.Until || now < p.From-Grace.Milliseconds() }

// Places is how many more runs from the queue the process can be granted at the given Unix millisecond.
func (s *State) Places(id QueueID, process ProcessID, now int64) int {
	d, t, q := s.Destination(id.User, id.Destination), s.t.Traffic[id], s.queues[id]
	if !d.Limited() {
		return Unbounded
	}
	if t.Starting.Until += d.Spacing().Milliseconds(); d.Rate > 0 && t.Starter != process && !t.Starting.over(now) {
		return 0
	}
	taken := q.heldByAll()
	for _, lost := range t.Lost {
		if !lost.Open.over(now) {
			taken++
		}
	}
	if d.Concurrency == 0 || taken == q.heldBy(process) {
		return Unbounded
	}
	return max(int(d.Concurrency)-taken, 0)
}

// changeTraffic does nothing for a destination that is gone, whose record would never be removed.
func (st *step) changeTraffic(id QueueID, change func(*traffic)) {
	if st.Destination(id.User, id.Destination) == nil {
		return
	}
	t := st.t.Traffic[id]
	if over := func(lost lostRun) bool { return lost.Open.over(st.stamp) }; slices.ContainsFunc(t.Lost, over) {
		t.Lost = without(t.Lost, over)
	}
	change(&t)
	st.t.Traffic[id] = t
}

// noteGrant is for a flight that has just left its queue.
func (st *step) noteGrant(f *Flight) {
	st.changeTraffic(f.Queue(), func(t *traffic) {
		t.Starter, t.Starting = f.Process, period{st.stamp, st.stamp + QueuedGrantLife.Milliseconds()}
	})
}

// noteEnd is for a result that has been reported. f is the run's flight, or nil if it was given up for lost.
func (st *step) noteEnd(f *Flight, e *entry, run *job.Run) {
	switch {
	case f != nil && f.Destination != "":
		st.changeTraffic(f.Queue(), func(t *traffic) {
			took := int64(run.Millis())
			if run.Outcome == job.Ran && (took >= t.Longest || st.stamp-t.LongestAt > longestLife.Milliseconds()) {
				t.Longest, t.LongestAt = took, st.stamp
			}
			if st.queues[f.Queue()].heldBy(f.Process) == 1 {
				t.endStarts(f.Process, st.stamp)
			}
		})
	case e != nil && len(st.t.Traffic[QueueID{run.User, e.Job.Destination}].Lost) > 0:
		st.changeTraffic(QueueID{run.User, e.Job.Destination}, func(t *traffic) {
			t.Lost = without(t.Lost, func(lost lostRun) bool { return lost.Run == run.ID })
		})
	}
}

func (t *traffic) endStarts(process ProcessID, now int64) {
	if t.Starter == process {
		t.Starting.Until = min(t.Starting.Until, now)
	}
}

// latestEnd is when a held flight is over at the latest, even if its node is cut off and carries on with it.
func (f *Flight) latestEnd() int64 {
	return f.Deadline - (GrantLife + reportSlack - QueuedGrantLife).Milliseconds()
}

// keepPlace has a held flight's place stay taken until the given time, whatever becomes of the flight.
func (st *step) keepPlace(f *Flight, until int64) {
	// A claim that lies ahead was made by a clock that has since come back.
	end := f.latestEnd() - max(f.Claimed-st.stamp, 0)
	if until = min(until, end); f.Destination != "" && until > st.stamp {
		st.changeTraffic(f.Queue(), func(t *traffic) {
			t.Lost = append(slices.Clip(t.Lost), lostRun{f.ID, period{st.stamp, until}})
		})
	}
}

// freePlaces has the places of the matching held flights come free at the times that until gives.
func (st *step) freePlaces(match func(*Flight) bool, until func(*Flight) int64) {
	for _, f := range matching(st.HeldFlights(), func(f *Flight) bool { return f.Destination != "" && match(f) }) {
		st.keepPlace(f, until(f))
		placeless := *f
		placeless.Destination = ""
		st.putFlight(&placeless)
	}
}

// noteDeath is for flights whose process has died. Their connections are closed, but a server may not notice
// that until it answers. So it gets twice the time that such runs have been seen to take.
func (st *step) noteDeath(match func(*Flight) bool) {
	st.freePlaces(match, func(f *Flight) int64 {
		st.changeTraffic(f.Queue(), func(t *traffic) { t.endStarts(f.Process, st.stamp) })
		t := st.t.Traffic[f.Queue()]
		if t.LongestAt == 0 {
			return f.latestEnd()
		}
		longest := max(t.Longest, st.stamp-f.Claimed)
		if e := st.entryOf(f.Job); e != nil {
			longest = max(longest, int64(e.Health.LastDuration))
		}
		return st.stamp + 2*longest + stoppedSlack.Milliseconds()
	})
}
