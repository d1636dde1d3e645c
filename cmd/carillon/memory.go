package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

// The collector's default lets the heap double. That is too little for a small heap, where a burst
// would be interrupted by several collections, and too much for a catalog of a million jobs.
const (
	headroom     = 96 << 20
	minGCPercent = 25
	maxGCPercent = 300
)

// tuneMemory sets the collector's pace anew after each collection, unless GOGC is set.
func tuneMemory() (stop func()) {
	var stopped atomic.Bool
	var tune func(struct{})
	tune = func(struct{}) {
		if stopped.Load() || os.Getenv("GOGC") != "" {
			return
		}
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		percent := headroom * 100 / max(live[0].Value.Uint64(), 1)
		debug.SetGCPercent(int(min(max(percent, minGCPercent), maxGCPercent)))
		runtime.AddCleanup(new([64]byte), tune, struct{}{}) // It runs after the next collection.
	}
	tune(struct{}{})
	return func() { stopped.Store(true) }
}
