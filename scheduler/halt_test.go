package scheduler

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"carillon/fsm"
	"carillon/job"
)

// haltedLog answers as the cluster layer does once it has stopped by itself.
type haltedLog struct{ asked chan struct{} }

func (l haltedLog) Propose(context.Context, fsm.Op) (fsm.Reply, error) {
	close(l.asked)
	return fsm.Reply{}, job.Errorf(job.CodeUnavailable, "this node is shutting down")
}

func (haltedLog) WaitApplied(context.Context, uint64) error { return nil }

func TestResultsThatAHaltedLogDidNotTakeAreKept(t *testing.T) {
	log := haltedLog{make(chan struct{})}
	s := New(Config{Machine: fsm.New(), Now: time.Now, Log: slog.New(slog.DiscardHandler)}, log)
	ctx, stop := context.WithCancel(t.Context())
	kept := make(chan []job.Run)
	go func() { kept <- s.Run(ctx) }()
	s.Record(job.Run{Job: job.Ref{ID: -1}}, nil)
	<-log.asked
	s.Flush(50 * time.Millisecond)
	stop()
	if runs := <-kept; len(runs) != 1 {
		t.Errorf("%d results were kept, want 1", len(runs))
	}
}
