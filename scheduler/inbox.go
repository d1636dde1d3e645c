package scheduler

import (
	"sync"

	"carillon/fsm"
	"carillon/job"
)

// news is what has happened since the core last looked.
type news struct {
	jobs        []job.ID
	timers      []fsm.DueTimer
	flights     []job.RunID
	cluster     bool
	switchedOff bool
	restored    bool
	scripts     map[job.ID]*job.Job // Nil if they are as before.
	answered    []*claim
	settled     []*claim
	runs        []*job.Run
	urgent      bool // One of the runs holds up its job's next attempt.
	reported    bool
	stop        stopStage
}

// inbox takes news from any goroutine, and never makes it wait for the core.
type inbox struct {
	mu      sync.Mutex
	news    news
	polling bool
	wake    chan struct{}
}

func (in *inbox) post(add func(*news)) {
	in.mu.Lock()
	add(&in.news)
	in.mu.Unlock()
	in.ring()
}

func (in *inbox) ring() {
	select {
	case in.wake <- struct{}{}:
	default:
	}
}

func (in *inbox) take() news {
	in.mu.Lock()
	defer in.mu.Unlock()
	taken := in.news
	in.news = news{}
	return taken
}

func (in *inbox) observe(e *fsm.Effects) {
	if len(e.Jobs)+len(e.Timers)+len(e.Flights) == 0 && !e.Cluster && !e.SwitchedOff {
		return
	}
	in.post(func(n *news) {
		n.jobs = append(n.jobs, e.Jobs...)
		n.timers = append(n.timers, e.Timers...)
		n.flights = append(n.flights, e.Flights...)
		n.cluster = n.cluster || e.Cluster
		n.switchedOff = n.switchedOff || e.SwitchedOff
		n.restored = n.restored || e.Restored
	})
}

// finish adds a run to report. Only the first since the core last looked wakes it, and not even that
// while it is polling.
func (in *inbox) finish(run *job.Run, urgent bool) {
	in.mu.Lock()
	wake := len(in.news.runs) == 0 && !in.polling
	in.news.runs = append(in.news.runs, run)
	in.news.urgent = in.news.urgent || urgent
	in.mu.Unlock()
	if wake {
		in.ring()
	}
}

// setPolling says whether the core will look again soon without being woken.
func (in *inbox) setPolling(on bool) {
	in.mu.Lock()
	in.polling = on
	missed := !on && len(in.news.runs) > 0
	in.mu.Unlock()
	if missed {
		in.ring()
	}
}
