package main

import "testing"

func TestALargeHeapGrowsLittleButForABurst(t *testing.T) {
	for _, c := range []struct {
		megabytes    uint64
		due, percent int
	}{
		{8, 0, 100},
		{16, 0, 300},
		{72, 0, 100},
		{192, 0, 12},
		{256, 1_000_000, 112},
		{2048, 1_000_000, 25},
	} {
		if percent := gcPercent(c.megabytes<<20, c.due); percent != c.percent {
			t.Errorf("%+v: it is %d", c, percent)
		}
	}
}
