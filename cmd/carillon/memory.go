package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

// gcPercent is how far the heap may grow over what is live. Go's default of 100 suits a quiet node.
// In a burst it would mean several collections, and for a million jobs too much memory. While a very large
// burst is due, each collection makes all the rest of it later, so that gets room for the garbage of its runs.
func gcPercent(live uint64, due int) int {
	const (
		quiet         = 12 << 20
		headroom      = 96 << 20
		runGarbage    = 2560
		burstHeadroom = 256 << 20
	)
	if live < quiet {
		return 100
	}
	room := max(headroom, min(uint64(due)*runGarbage, burstHeadroom))
	return int(min(max(room*100/live, 20), 300))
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
