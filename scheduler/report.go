package scheduler

import (
	"slices"
	"time"

	"carillon/fsm"
	"carillon/job"
)

const (
	// linger lets the results of one second's firings share a report. While a burst is leaving,
	// they wait up to burstLinger, to leave it the processor.
	linger      = 10 * time.Millisecond
	burstLinger = 400 * time.Millisecond
	// reportBytes keeps a report well below the size of a Raft entry. runBytes is a run without its text.
	reportBytes = 384 << 10
	runBytes    = 128
	// maxUnreported bounds the results of ordinary scripts that pile up without a majority.
	maxUnreported = 200_000
)

// reports is the results that the log has yet to take. One report is on its way at a time, so that a
// job's results arrive in order.
type reports struct {
	queue  []job.Run
	since  time.Time // When the first of the queue came.
	urgent bool
	sent   []job.Run
}

// finish takes a result, from any goroutine.
func (c *core) finish(run job.Run, response *job.Response, urgent bool) {
	run.URL = job.ShortURL(run.URL)
	if response != nil {
		run.Saved = c.Save(run.User, run.Planned, response)
	}
	c.inbox.finish(run, urgent)
}

// collect queues the results that have come.
func (c *core) collect(n *news, now time.Time) {
	r := &c.reports
	if n.reported {
		r.sent = nil
	}
	if len(r.queue) == 0 {
		r.since, r.urgent = now, false
	}
	r.urgent = r.urgent || n.urgent || c.stop != 0
	for _, run := range n.runs {
		delete(c.granted, run.ID)
		if run.ID == 0 && len(r.queue) >= maxUnreported {
			c.Log.Error("too many results wait for a majority; this one is left out of history", "script", run.URL)
			continue
		}
		r.queue = append(r.queue, run)
	}
}

// due is when the next report should leave, if there is one and its way is free.
func (r *reports) due(unstarted int64) (time.Time, bool) {
	wait := linger
	if r.urgent {
		wait = 0
	} else if unstarted >= burstSize {
		wait = burstLinger
	}
	return r.since.Add(wait), len(r.queue) > 0 && r.sent == nil
}

func (r *reports) next(node job.NodeID, now time.Time, unstarted int64) *fsm.Report {
	if at, ok := r.due(unstarted); !ok || now.Before(at) && !now.Before(r.since) {
		return nil
	}
	n := 0
	for size := 0; n < len(r.queue) && size < reportBytes; n++ {
		size += runBytes + len(r.queue[n].URL) + len(r.queue[n].Text)
	}
	if r.sent, r.queue = r.queue[:n:n], r.queue[n:]; len(r.queue) == 0 {
		r.queue = nil
	}
	return &fsm.Report{Node: node, Runs: r.sent}
}

// unreported lists the results that may not have reached the log, and that are safe to report again.
func (r *reports) unreported() []job.Run {
	unsafe := func(run job.Run) bool { return run.Outcome == job.Missed }
	return append(slices.DeleteFunc(slices.Clone(r.sent), unsafe), r.queue...)
}
