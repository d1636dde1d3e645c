package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

// gcPercent is how far the heap may grow over what is live. Go's default of 100 suits a quiet node. A small heap
// that is busy would be collected too often by that, and a large one would take twice its size. Each collection
// during a burst makes the rest of it later, so the runs that are due get room for their garbage.
func gcPercent(live uint64, due int) int {
	const (
		quiet      = 12 << 20
		small      = 144 << 20 // Any heap may grow to this.
		runGarbage = 2560
		burstRoom  = 256 << 20
	)
	if live < quiet {
		return 100
	}
	room := max(small-min(live, small), live/8) + min(uint64(due)*runGarbage, burstRoom)
	return int(min(room*100/live, 300))
}

// tuneMemory sets the collector's pace anew after each collection, unless GOGC is set.
func tuneMemory(due func() int) (stop func()) {
	var stopped atomic.Bool
	var tune func(struct{})
	tune = func(struct{}) {
		if stopped.Load() || os.Getenv("GOGC") != "" {
			return
		}
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		debug.SetGCPercent(gcPercent(live[0].Value.Uint64(), due()))
		runtime.AddCleanup(new([64]byte), tune, struct{}{}) // It runs after the next collection.
	}
	tune(struct{}{})
	return func() { stopped.Store(true) }
}
