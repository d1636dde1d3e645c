package fsm

import "testing"

func TestARunThatMayStillBeGoingKeepsItsFlight(t *testing.T) {
	for name, c := range map[string]struct {
		event   func(*rig)
		seconds int64
	}{
		"its node is removed while it is up": {func(r *rig) { r.must(Remove{Node: testNode}) }, 45},
		// Its timeout is 30 s, and a result gets 45 s more.
		"the clock jumps two hours ahead": {func(r *rig) { r.now += 7200; r.must(Sweep{Jumped: 7200_000}) }, 75},
		"a leader two hours behind hands over": {func(r *rig) {
			r.now -= 7200
			r.must(Sweep{})
			r.now += 7200
			r.must(Sweep{})
		}, 75},
	} {
		r, j := newestRig(t), chronosJob(1)
		j.SkipOverlap = true
		r.put(j)
		r.claim(1)
		c.event(r)
		for _, step := range []struct{ seconds, running int64 }{{c.seconds, 1}, {1, 0}} {
			r.now += step.seconds
			r.must(Sweep{})
			if running := r.state.Activity(1).Running; int64(running) != step.running {
				t.Errorf("%s: %d runs count as going, want %d", name, running, step.running)
			}
		}
	}
}
