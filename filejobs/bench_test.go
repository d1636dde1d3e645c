package filejobs

import (
	"fmt"
	"syscall"
	"testing"
	"time"
)

// BenchmarkTenThousandFiles has them in 1,000 directories, with 1,440 different schedules.
func BenchmarkTenThousandFiles(b *testing.B) {
	root := tempDir(b)
	for i := range 10_000 {
		write(b, root, fmt.Sprintf("app%d/job%d.godoit", i/10, i), fmt.Sprintf(
			"#!/bin/sh\n#:godoit cronspec 0 %d %d 29 2 *\n#:godoit timezone Europe/Berlin\n#:godoit timeout 5m\necho\n", i%60, i/60%24))
	}
	cfg := configFor(b, root+"/*")
	equal(b, "jobs", len(names(Scan(cfg))), 10_000)

	b.Run("first scan", func(b *testing.B) {
		for b.Loop() {
			Scan(cfg)
		}
	})
	b.Run("unchanged rescan", func(b *testing.B) {
		d, err := New(cfg, Options{})
		must(b, err)
		defer d.watcher.close()
		d.agenda = newAgenda(time.Now().Unix())
		d.scanner.scan(time.Now().Add(timestampGrain))
		d.rescan()
		for b.Loop() {
			d.rescan()
		}
	})
	// Each round is one default scan interval, and so includes one periodic scan.
	b.Run("idle", func(b *testing.B) {
		cfg.ScanTime = 30 * time.Second
		start(b, cfg)
		<-time.After(2 * time.Second)
		before := cpuTime(b)
		for b.Loop() {
			<-time.After(cfg.ScanTime)
		}
		b.ReportMetric(100*float64(cpuTime(b)-before)/float64(b.Elapsed()), "%cpu")
	})
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
