package integration

import (
	"time"

	"carillon/fsm"
	"carillon/job"
	"carillon/web/api"
)

// evidence is what a run leaves. Every second from first to last was planned for each job but the one-offs.
type evidence struct {
	first, last int64
	// version is the cluster's format when the run began. Version 1 keeps fewer rules.
	version  int
	episodes []episode
	records  []record
	// alerted holds the runs that raised a `missed` alert.
	alerted map[job.RunID]bool
	// standstill holds the seconds in which the test's own process did not run, so neither did the machine.
	standstill map[int64]bool
}

// settings is what a job asks of the cluster.
type settings struct {
	atLeastOnce, skipOverlap bool
	queued                   bool // It names the destination, which has a concurrency.
	retries                  int
	// windows is the time in which its calendar has spans, if it names one.
	windows job.Window
	// oneOff is the job's only planned time, or 0 if it fires every second.
	oneOff int64
}

// record is all that is known of one job.
type record struct {
	// id is 0 for a one-off that the cluster does not have.
	id int64
	settings
	// acknowledged is when a one-off's save was, if ever.
	acknowledged time.Time
	sent         []sending
	history      []api.HistoryItem
	// waiting is the attempts that had not had their turn when the run ended.
	waiting []api.Attempt
}

// sending is a request that reached the target.
type sending struct {
	planned int64
	// ended is just before the target answered, or just after it saw the sender hang up.
	at, ended time.Time
	ending    ending
	// senderTime is the latest that the sender's clock can have shown.
	senderTime time.Time
	ip         string
	node       string // Empty if the target cannot tell.
	key        string // Its Idempotency-Key.
}

// ending is what became of a request at the target.
type ending int

const (
	served    ending = iota
	rejected         // With status 500.
	brokenOff        // With status 200 and half a body.
	abandoned        // The sender hung up first.
)

// harm is what a fault excuses, by the table of costs in docs/guarantees.md.
type harm struct {
	// killed nodes lose what they had claimed, stopped ones cancel their long runs, and those that are
	// hindered cannot report results.
	killed, stopped, hindered []string
	// removed nodes were taken out of the cluster while they ran. They are among the killed, but may still report.
	removed []string
	// stalledAt is the second in which a node was held up for longer than its grants live, or 0.
	stalledAt int64
	// outageUntil is the second in which a lost majority was given back, or 0.
	outageUntil int64
	// forgetful is set if the cluster may give up firings or lose track of them: a clock jumped, or the
	// state came from a backup. They must still be on record, and never be sent twice.
	forgetful bool
}

// episode is one fault. It spans the planned seconds from just before it until all jobs fire again.
type episode struct {
	kind     string
	from, to int64
	// undone is the second in which the fault itself ended.
	undone int64
	harm
}

const (
	// straggle is how many seconds before an episode a firing may be planned, and still be under way in it.
	straggle = 3
	// grace is rule 4's 30 s, for which a firing may still start. It is also the longest that a fault
	// excuses anything once it is undone, however long the cluster takes to fire again.
	grace = int64(fsm.Grace / time.Second)
)

// meets reports whether the episode has a part in the given seconds.
func (e *episode) meets(from, to int64) bool {
	return e.from-straggle <= to && from <= min(e.to, e.undone+grace)
}

func (e *episode) touches(planned int64) bool { return e.meets(planned, planned) }

func (ev *evidence) find(match func(*episode) bool) *episode {
	for i := range ev.episodes {
		if match(&ev.episodes[i]) {
			return &ev.episodes[i]
		}
	}
	return nil
}

// owed lists the planned times of the job that must be on record.
func (ev *evidence) owed(r *record) (first, last int64) {
	if r.oneOff == 0 {
		return ev.first, ev.last
	}
	acknowledged := !r.acknowledged.IsZero()
	// Version 1 keeps only rule 1's promise, for firings that are planned 1 s or more after their save.
	if ev.version < 2 && acknowledged && r.acknowledged.Before(time.Unix(r.oneOff-1, 0)) ||
		ev.version >= 2 && (acknowledged || r.id != 0) {
		return r.oneOff, r.oneOff
	}
	return 1, 0
}

// stoodStill reports whether the machine took most of a firing's grace away.
func (ev *evidence) stoodStill(planned int64) bool {
	var lost int64
	for second := planned; second < planned+grace; second++ {
		if ev.standstill[second] {
			lost++
		}
	}
	return lost > grace/2
}

// lateness is, for each planned second, how late the last of the plain jobs' first requests came.
func (ev *evidence) lateness() map[int64]time.Duration {
	worst := map[int64]time.Duration{}
	for _, r := range ev.records {
		if r.settings != (settings{}) {
			continue
		}
		for _, s := range r.sent {
			worst[s.planned] = max(worst[s.planned], s.at.Sub(time.Unix(s.planned, 0)))
		}
	}
	return worst
}

func countOf[T any](list []T, match func(T) bool) (n int) {
	for _, item := range list {
		if match(item) {
			n++
		}
	}
	return n
}
