package web

import (
	"testing"
	"time"
)

func TestBothRatesOfARouteHold(t *testing.T) {
	limits, r, start := newRateLimits(), &route{rates: newJobs}, time.Unix(1e9, 0)
	got := ""
	for tick := range 16 {
		if limits.allow(1, r, start.Add(time.Duration(tick)*500*time.Millisecond)) {
			got += "y"
		} else {
			got += "."
		}
	}
	if want := "y.y.y.y.y......."; got != want {
		t.Errorf("calls every half second: got %s, want %s", got, want)
	}
	if !limits.allow(2, r, start) || !limits.allow(1, r, start.Add(time.Minute)) {
		t.Error("another user, or the same a minute later, was refused")
	}
}
