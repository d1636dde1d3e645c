package node

import (
	"context"
	"math"
	"time"

	"carillon/cluster"
)

// signal wakes one goroutine. Raising it never blocks, and several raises count as one.
type signal chan struct{}

const forever = time.Duration(math.MaxInt64)

func newSignal() signal { return make(signal, 1) }

func (s signal) raiseIf(condition bool) {
	if condition {
		select {
		case s <- struct{}{}:
		default:
		}
	}
}

// wait returns when the signal is raised or the time is up, and false if ctx has ended. A nil signal
// is never raised.
func (s signal) wait(ctx context.Context, most time.Duration) bool {
	select {
	case <-s:
	case <-time.After(cluster.OnBeat(most)):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func pause(ctx context.Context, d time.Duration) bool { return signal(nil).wait(ctx, d) }
