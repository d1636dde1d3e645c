package scheduler

import (
	"context"
	"maps"
	"sync"
	"time"

	"carillon/fsm"
	"carillon/job"
)

// Log is the replicated log, as the scheduler needs it.
type Log interface {
	// Propose sends the command until it is answered or ctx ends.
	Propose(context.Context, fsm.Op) (fsm.Reply, error)
	WaitApplied(ctx context.Context, index uint64) error
}

// Scheduler runs the core against a real clock and log.
type Scheduler struct {
	core *core
	log  Log

	mu     sync.Mutex
	load   Load
	ticked chan struct{} // Closed and replaced after each tick.
}

// Load is what a scheduler has in hand.
type Load struct {
	Claims     int // On their way.
	Granted    int // Attempts that have no result yet.
	Unstarted  int // Those of them that have not begun.
	Unreported int
	Due        int // About how many are to start in the next seconds, claimed or not.
	stop       stopStage
}

// New makes a scheduler, which starts nothing before Run.
func New(config Config, log Log) *Scheduler {
	return &Scheduler{core: newCore(config), log: log, ticked: make(chan struct{})}
}

// Run fires jobs until ctx ends. It returns the results that the log may not have taken, for the
// next process to report.
func (s *Scheduler) Run(ctx context.Context) (unreported []job.Run) {
	c := s.core
	var sending sync.WaitGroup
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil {
		out := c.tick(c.Now())
		for _, cl := range out.claims {
			sending.Go(func() { s.claim(ctx, cl) })
		}
		if out.report != nil {
			sending.Go(func() { s.report(ctx, *out.report) })
		}
		s.publish()
		timer.Reset(out.sleep - c.Now().Sub(c.last))
		select {
		case <-c.inbox.wake:
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	sending.Wait()
	last := c.inbox.take()
	c.collect(&last, c.Now())
	return c.reports.unreported()
}

func (s *Scheduler) claim(ctx context.Context, cl *claim) {
	var reply fsm.Reply
	if cl.size() > 0 {
		var err error
		if reply, err = s.log.Propose(ctx, cl.op); err != nil && ctx.Err() == nil {
			s.core.Log.Debug("a claim was refused, and will be made again", "error", err)
		}
	}
	cl.reply = reply
	s.core.inbox.post(func(n *news) { n.answered = append(n.answered, cl) })
	if s.log.WaitApplied(ctx, reply.Index) == nil {
		s.core.inbox.post(func(n *news) { n.settled = append(n.settled, cl) })
	}
}

func (s *Scheduler) report(ctx context.Context, report fsm.Report) {
	if _, err := s.log.Propose(ctx, report); err != nil {
		if ctx.Err() != nil || job.Is(err, job.CodeUnavailable) || job.Is(err, job.CodeUncertain) {
			return // The node is stopping. The results stay unreported, for its next process.
		}
		s.core.Log.Error("results were refused", "runs", len(report.Runs), "error", err)
	}
	s.core.inbox.post(func(n *news) { n.reported = true })
}

// SetScripts gives the cluster-scoped scripts whose files this node has.
func (s *Scheduler) SetScripts(scripts map[job.ID]*job.Job) {
	own := map[job.ID]*job.Job{}
	maps.Copy(own, scripts)
	s.core.inbox.post(func(n *news) { n.scripts = own })
}

// Record reports a run that this process did not claim, which is an ordinary script's.
func (s *Scheduler) Record(run job.Run, response *job.Response) { s.core.finish(run, response, false) }

// Load is as of the last tick.
func (s *Scheduler) Load() Load {
	load, _ := s.watch()
	return load
}

func (s *Scheduler) watch() (Load, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.load, s.ticked
}

func (s *Scheduler) publish() {
	c := s.core
	s.mu.Lock()
	defer s.mu.Unlock()
	s.load = Load{
		Claims: c.claims, Granted: len(c.granted), Unstarted: int(c.unstarted.Load()),
		Unreported: c.reports.waiting + len(c.reports.sent), stop: c.stop,
		Due: len(c.stagedJobs) + int(c.unstarted.Load()) + c.queues.rushing(),
	}
	close(s.ticked)
	s.ticked = make(chan struct{})
}

// Drain stops claiming, gives the claimed firings their moment to start, hands back those that do not,
// and waits for the runs. Those that outlast the given wait are cancelled.
func (s *Scheduler) Drain(wait time.Duration) {
	s.stopAt(stopClaiming, time.Second, func(l Load) bool { return l.Claims+l.Unstarted == 0 })
	s.stopAt(stopStarting, wait, func(l Load) bool { return l.Granted == 0 })
	s.stopAt(stopRunning, 10*time.Second, func(l Load) bool { return l.Granted == 0 })
}

// Flush waits, after Drain, until all results are reported or the wait is over.
func (s *Scheduler) Flush(wait time.Duration) {
	s.stopAt(stopReporting, wait, func(l Load) bool { return l.Claims+l.Granted+l.Unreported == 0 })
}

func (s *Scheduler) stopAt(stage stopStage, wait time.Duration, done func(Load) bool) {
	s.core.inbox.post(func(n *news) { n.stop = stage })
	timeout := time.After(wait)
	for {
		load, ticked := s.watch()
		if load.stop >= stage && done(load) {
			return
		}
		select {
		case <-ticked:
		case <-timeout:
			return
		}
	}
}
