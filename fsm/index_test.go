package fsm

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"carillon/job"
)

// checkWatchlists compares what the indexes find, at times around now, with what a look at everything does.
func checkWatchlists(s *State, now int64) error {
	for _, offset := range []time.Duration{-400 * 24 * time.Hour, -time.Hour, -time.Minute, 0, 3 * time.Second, time.Minute, 48 * time.Hour} {
		at := now + offset.Milliseconds()
		swept := func(f *Flight) bool { return s.overdue(f, at) || f.fromTheFuture(at) }
		if got, want := matching(s.suspects(at), swept), matching(s.Flights(), swept); !slices.Equal(got, want) {
			return fmt.Errorf("after %v, a sweep finds %d flights of %d", offset, len(got), len(want))
		}
		var ready, wantReady []Address
		for to := range s.ReadyMailboxes(at) {
			ready = append(ready, to)
		}
		pending := 0
		for to, box := range s.t.Outbox {
			if pending += box.Pending(); box.Ready(at) {
				wantReady = append(wantReady, to)
			}
			if s.outbox.failing[to] != (box.Problem != "") {
				return fmt.Errorf("the index is wrong about whether mailbox %v fails", to)
			}
		}
		slices.SortFunc(ready, Address.compare)
		if slices.SortFunc(wantReady, Address.compare); !slices.Equal(ready, wantReady) || pending != s.PendingAlerts() {
			return fmt.Errorf("after %v, %v are ready and %d alerts pending, want %v and %d", offset, ready, s.PendingAlerts(), wantReady, pending)
		}
		due := without(slices.SortedFunc(maps.Keys(s.t.Paces), Topic.compare), func(t Topic) bool { return !s.due(s.t.Paces[t], at) })
		if got := s.DueTopics(at); !slices.Equal(got, due) {
			return fmt.Errorf("after %v, topics %v are due, want %v", offset, got, due)
		}
	}
	if got, want := matching(s.HeldFlights(), (*Flight).Held), matching(s.Flights(), (*Flight).Held); !slices.Equal(got, want) {
		return fmt.Errorf("%d flights are listed as held, of %d", len(got), len(want))
	}
	return nil
}

func TestAWatchlistGivesEachThingOutsideItsLullOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	w, lulls := newWatchlist(func(a, b int) int { return a - b }), map[int]lull{}
	for range 2000 {
		key, now := random.IntN(50), random.Int64N(20)
		if l, listed := lulls[key]; listed {
			w.count(key, l, -1)
			delete(lulls, key)
		} else {
			lulls[key] = lull{random.Int64N(20), random.Int64N(20)}
			w.count(key, lulls[key], 1)
		}
		want := without(slices.Sorted(maps.Keys(lulls)), func(key int) bool { return lulls[key].from <= now && now < lulls[key].until })
		if got := slices.Sorted(w.awake(now)); !slices.Equal(got, want) {
			t.Fatalf("at %d it gives %v, want %v", now, got, want)
		}
	}
}

func TestASweepDoesNotLookAtFlightsThatWaitInPeace(t *testing.T) {
	const now = 1_800_000_000_000
	s := newState()
	for id := range job.RunID(1000) {
		s.putFlight(&Flight{ID: id + 1, Job: job.Ref{ID: job.ID(id)}, Due: now + 60_000, Deadline: now + 90_000 + int64(id)})
	}
	for at, want := range map[int64]int{now: 0, now + 90_000: 0, now + 90_003: 3, 0: 1000} {
		if got := len(slices.Collect(s.suspects(at))); got != want || s.NeedsSweep(at) != (want > 0) {
			t.Errorf("at %d it looks at %d flights, want %d", at, got, want)
		}
	}
}
