package main

import "testing"

func TestOnlyAVeryLargeBurstGetsMoreMemory(t *testing.T) {
	for _, c := range []struct {
		megabytes    uint64
		due, percent int
	}{
		{192, 0, 50},
		{192, 30_000, 50},
		{256, 1_000_000, 100},
		{2048, 1_000_000, 20},
	} {
		if percent := gcPercent(c.megabytes<<20, c.due); percent != c.percent {
			t.Errorf("%+v: it is %d", c, percent)
		}
	}
}
