package history

import (
	"syscall"
	"testing"

	"carillon/job"
)

const burstRows, burstUsers = 100_000, 20_000

// burst makes the records of one minute in which every job fires.
func burst(minute int) []job.Record {
	records := make([]job.Record, 100)
	for i := range burstRows {
		run := success(minute*burstRows+i+1, noon-3600+int64(minute)*60)
		run.Job.ID, run.User = job.ID(i+1), job.UserID(i%burstUsers+1)
		record := &records[i/1000]
		record.Seq, record.Runs = uint64(minute*100+i/1000+1), append(record.Runs, run)
	}
	return records
}

func store(s *Store, records []job.Record) {
	for _, record := range records {
		s.Append(record)
	}
	check(s.Flush(ctx))
}

func cpuMicros() float64 {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1000
}

func BenchmarkBurst(b *testing.B) {
	s := open(b, Config{})
	minute, cpu := 0, 0.0
	for ; b.Loop(); minute++ {
		b.StopTimer()
		records := burst(minute)
		b.StartTimer()
		before := cpuMicros()
		store(s, records)
		cpu += cpuMicros() - before
	}
	b.ReportMetric(cpu/float64(minute*burstRows), "cpu-µs/row")
	check(s.Close())
	b.ReportMetric(float64(must(s.measure()).total)/float64(minute*burstRows), "disk-B/row")
}

func BenchmarkRead(b *testing.B) {
	s := open(b, Config{})
	store(s, burst(0))
	store(s, burst(1))
	for name, read := range map[string]func(job.UserID){
		"runs":     func(u job.UserID) { must(s.Runs(ctx, Query{User: u, Limit: 50})) },
		"series":   func(u job.UserID) { must(s.Series(ctx, u, job.Ref{ID: job.ID(u), Born: 1}, 0.9)) },
		"overview": func(job.UserID) { must(s.Overview(ctx, 0, true)) },
	} {
		b.Run(name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				read(job.UserID(i%burstUsers + 1))
			}
		})
	}
}
