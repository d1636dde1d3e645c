package cluster

import (
	"testing"
	"time"
)

func TestOnlyALongBreakOrAJumpIsAnOutage(t *testing.T) {
	var h hearing
	now := time.Unix(1_800_000_000, 0)
	for i, step := range []struct {
		after  time.Duration
		outage bool
	}{{0, true}, {tick, false}, {outageAfter, false}, {outageAfter + tick, true}, {tick, false}, {-time.Hour, true}} {
		now = now.Add(step.after)
		h.note(now)
		number, _, pending := h.pending()
		if h.settle(number); pending != step.outage {
			t.Errorf("at step %d, after %v, an outage is pending: %v", i, step.after, pending)
		}
	}
}
