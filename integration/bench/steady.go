package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"carillon/job"
	"carillon/web/api"
)

const steadySeconds = 20

// steady measures every-second jobs, which leave the scheduler no rest between bursts.
func steady(ctx context.Context, o *options) error {
	jobs := cmp.Or(o.jobs, 2000)
	t, s, stop, err := startPair(ctx, o, 0)
	if err != nil {
		return err
	}
	defer stop()
	err = s.load(ctx, jobs, func(id int) job.Job {
		j := newJob(id, id%200+1, t.url(hostAddr(id).String(), id))
		j.Schedule.Cron, j.Schedule.Zone = "* * * * * *", zones[id%len(zones)]
		return j
	})
	if err != nil {
		return err
	}
	late, cpuEach, err := watchSteady(ctx, t, s.pids)
	if err != nil {
		return err
	}
	fmt.Printf("  %d of %d firings: p50 %.1f ms, p99 %.1f ms, %d µs of CPU each, %d MB at the peak\n", len(late), jobs*steadySeconds,
		millis(quantile(late, 0.5)), millis(quantile(late, 0.99)), cpuEach.Microseconds(), s.pids.megabytes("VmHWM"))
	if len(s.pids) == 1 {
		return nil
	}
	return bookkeeping(ctx, t, s)
}

// bookkeeping measures what a node spends on another's run. It drains a follower, which then does nothing else.
func bookkeeping(ctx context.Context, t *target, s *subject) error {
	status, err := s.rest.Cluster(ctx)
	if err != nil {
		return err
	}
	follower := status.Members[slices.IndexFunc(status.Members, func(m api.Member) bool { return m.Role != "leader" })]
	if err := s.rest.DrainNode(ctx, string(follower.ID)); err != nil {
		return err
	}
	host, _, _ := strings.Cut(follower.Addr, ":")
	i := slices.IndexFunc(s.thrift, func(addr string) bool { return strings.HasPrefix(addr, host+":") })
	late, cpuEach, err := watchSteady(ctx, t, s.pids[i:i+1])
	if err != nil {
		return err
	}
	fmt.Printf("  a follower that sends none of %d firings: %.1f µs of CPU each\n", len(late), 1000*millis(cpuEach))
	return nil
}

// watchSteady gives the lateness of the firings of some seconds, in order, and the processes' CPU for each firing.
func watchSteady(ctx context.Context, t *target, pids processes) (late []time.Duration, cpuEach time.Duration, err error) {
	first := time.Now().Add(4 * time.Second).Truncate(time.Second)
	const margin = 20 * time.Millisecond // The window opens and closes when nothing is being sent.
	if err := sleepUntil(ctx, first.Add(-margin)); err != nil {
		return nil, 0, err
	}
	t.take()
	before := pids.cpu()
	if err := sleepUntil(ctx, first.Add(steadySeconds*time.Second-margin)); err != nil {
		return nil, 0, err
	}
	cpu, counts := pids.cpu()-before, map[int]int{}
	for _, a := range t.take() {
		late = append(late, a.at.Sub(first.Add(time.Duration(counts[a.job])*time.Second)))
		counts[a.job]++
	}
	slices.Sort(late)
	return late, cpu / time.Duration(max(len(late), 1)), nil
}
