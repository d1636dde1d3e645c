package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"carillon/job"
)

// steady measures every-second jobs, which leave the scheduler no rest between bursts.
func steady(ctx context.Context, o *options) error {
	const seconds = 20
	jobs := cmp.Or(o.jobs, 2000)
	t, s, stop, err := startPair(ctx, o, 0)
	if err != nil {
		return err
	}
	defer stop()
	err = s.load(ctx, 1, jobs, func(id int) job.Job {
		j := newJob(id, id%200+1, t.url(hostAddr(id).String(), id))
		j.Schedule.Cron, j.Schedule.Zone = "* * * * * *", zones[id%len(zones)]
		return j
	})
	first := time.Now().Add(4 * time.Second).Truncate(time.Second)
	const margin = 20 * time.Millisecond // The window opens and closes when nothing is being sent.
	if err := job.First(err, sleepUntil(ctx, first.Add(-margin))); err != nil {
		return err
	}
	t.take()
	before := s.pids.cpu()
	if err := sleepUntil(ctx, first.Add(seconds*time.Second-margin)); err != nil {
		return err
	}
	cpu, arrivals := s.pids.cpu()-before, t.take()
	late, counts := make([]time.Duration, len(arrivals)), map[int]int{}
	for i, a := range arrivals {
		late[i] = a.at.Sub(first.Add(time.Duration(counts[a.job]) * time.Second))
		counts[a.job]++
	}
	slices.Sort(late)
	fmt.Printf("  %d of %d firings: p50 %.1f ms, p99 %.1f ms, %d µs of CPU each, %d MB at the peak\n", len(late), jobs*seconds,
		millis(quantile(late, 0.5)), millis(quantile(late, 0.99)), cpu.Microseconds()/int64(max(len(late), 1)), s.pids.megabytes("VmHWM"))
	return nil
}
