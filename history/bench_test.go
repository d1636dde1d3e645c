package history

import (
	"syscall"
	"testing"

	"carillon/codec"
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
	s.UseVersion(codec.Version)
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

// BenchmarkRecent reads one file that is as large as each of a day of 6.4 million runs.
func BenchmarkRecent(b *testing.B) {
	const users, jobsEach, rounds = 125, 50, 16
	s := open(b, Config{})
	userOf := func(id int) job.UserID { return job.UserID(id % users * filesPerFolder) }
	for round := range rounds {
		var runs []job.Run
		for id := range users * jobsEach {
			run := success(round*users*jobsEach+id+1, noon)
			run.Job.ID, run.User = job.ID(id+1), userOf(id)
			runs = append(runs, run)
		}
		write(s, uint64(round+1), runs...)
	}
	before := cpuMicros()
	for i := 0; b.Loop(); i++ {
		var refs []job.Ref
		for n := range jobsEach {
			refs = append(refs, job.Ref{ID: job.ID(n*users + i%users + 1), Born: 1})
		}
		if len(must(s.Recent(ctx, userOf(i), refs, rounds))) != jobsEach {
			b.Fatal("a job has no runs")
		}
	}
	b.ReportMetric((cpuMicros()-before)/float64(b.N), "cpu-µs/op")
}

// BenchmarkEverySecond has a week of a job that fires every second.
func BenchmarkEverySecond(b *testing.B) {
	const hours = 7*24 + 12
	s := open(b, Config{})
	for hour := range hours {
		var runs []job.Run
		for second := hour * 3600; second < (hour+1)*3600; second++ {
			runs = append(runs, success(second+1, noon-hours*3600+int64(second)))
		}
		write(s, uint64(hour+1), runs...)
	}
	check(s.sweep(ctx))
	write(s, hours+1, success(hours*3600+1, noon))
	for name, read := range map[string]func(){
		"series":   func() { must(s.Series(ctx, 1, ref, 0.9)) },
		"smallGap": func() { must(s.Export(ctx, ExportRequest{Spans: []Span{{hours + 1, hours + 1}}})) },
	} {
		b.Run(name, func(b *testing.B) {
			before := cpuMicros()
			for b.Loop() {
				read()
			}
			b.ReportMetric((cpuMicros()-before)/float64(b.N), "cpu-µs/op")
		})
	}
}
