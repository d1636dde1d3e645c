package main

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"carillon/job"
	"carillon/web/api"
)

// timerCalls is how many calls of one kind are timed at each size.
const timerCalls = 50_000

// waitingOrder is due at some second of the three days from tomorrow on.
func waitingOrder(n int) order {
	const day = 24 * 60 * 60
	return order{n: n, at: time.Now().Unix() + day + rand.Int64N(3*day), url: fmt.Sprint("http://127.0.0.1:9/orders/", n, "/remind")}
}

// timers measures setting, moving and cancelling as timers pile up, and what the pile does to memory, to a job
// that fires each second, to a node that joins, to a restart and to an idle node.
func timers(ctx context.Context, o *options) error {
	t, s, stop, err := startPair(ctx, o, 0)
	if err != nil {
		return err
	}
	defer stop()
	emptyAddr, stopEmpty, err := startEmptyServer(ctx)
	if err != nil {
		return err
	}
	defer stopEmpty()
	pulse := job.Usual()
	pulse.URL, pulse.Schedule.Cron = t.url("127.0.0.1", 0), "* * * * * *"
	pulseID, err := s.rest.CreateJob(ctx, api.DetailsOf(&pulse))
	if err != nil {
		return err
	}
	pile, app, empty := cmp.Or(o.jobs, 1_000_000), newApplication(s.adminKey(), s.http...), newApplication("", emptyAddr)
	if err := timeCalls(ctx, o, s, app, empty, 0); err != nil {
		return err
	}
	before := s.pids.cpu()
	rate, err := app.setAll(ctx, 0, pile, waitingOrder)
	if err != nil {
		return err
	}
	fmt.Printf("  in batches of %d, up to %d: %.0f a second, and %.1f µs of CPU each; %d MB at the peak\n",
		timerBatch, pile, rate, float64((s.pids.cpu()-before).Microseconds())/float64(pile), s.pids.megabytes("VmHWM"))
	if err := timeCalls(ctx, o, s, app, empty, pile); err != nil {
		return err
	}
	fmt.Printf("  %d MB at the peak; the worst firing meanwhile was %.0f ms late\n", s.pids.megabytes("VmHWM"), millis(worstPulse(t)))
	if o.nodes > 1 {
		return nil
	}
	return job.First(timeRestart(ctx, s, t, app), timeIdle(ctx, s, pulseID), s.rest.ResumeJobs(ctx, pulseID), timeJoin(ctx, o, s, t))
}

// timeCalls sets, moves, reads and cancels timers one by one, beside those that wait. It leaves as many as it found.
func timeCalls(ctx context.Context, o *options, s *subject, app, empty *application, waiting int) error {
	floor, err := rateOf(timerCalls, o.clients, func(i int) error { return empty.set(ctx, waitingOrder(i)) })
	if err != nil {
		return err
	}
	fmt.Printf("  with %d waiting; an empty handler takes %.0f a second\n", waiting, floor)
	// A large prime scatters the calls over the pile.
	scattered := func(i int) order { return waitingOrder(i * 1_000_003 % (waiting + timerCalls)) }
	for _, way := range []struct {
		name string
		call func(int) error
	}{
		{"set", func(i int) error { return app.set(ctx, waitingOrder(waiting+i)) }},
		{"move", func(i int) error { return app.set(ctx, scattered(i)) }},
		{"read", func(i int) error { return app.call(ctx, i, http.MethodGet, "/timers/"+scattered(i).name(), nil) }},
		{"cancel", func(i int) error { return app.call(ctx, i, http.MethodDelete, "/timers/"+scattered(i).name(), nil) }},
	} {
		before := s.pids.cpu()
		rate, err := rateOf(timerCalls, o.clients, way.call)
		if err != nil {
			return err
		}
		fmt.Printf("    %-6s %.0f a second, %.2f of that, and %d µs of CPU each\n", way.name, rate, rate/floor, (s.pids.cpu()-before).Microseconds()/timerCalls)
	}
	return nil
}

// worstPulse is how late the latest request of an every-second job was, since the last call.
func worstPulse(t *target) (worst time.Duration) {
	arrivals := t.take()
	for i, a := range arrivals {
		worst = max(worst, a.at.Sub(arrivals[0].at.Truncate(time.Second).Add(time.Duration(i)*time.Second)))
	}
	return worst
}

// timeRestart kills the node just after it has taken a timer, and waits for that timer.
func timeRestart(ctx context.Context, s *subject, t *target, app *application) error {
	const marked = 1
	if err := app.set(ctx, order{n: -1, at: time.Now().Unix() + 2, url: t.url("127.0.0.1", marked)}); err != nil {
		return err
	}
	_, _ = s.nodes[0].Process.Kill(), s.nodes[0].Wait()
	start := time.Now()
	if err := job.First(s.launch(0), poll(ctx, "the timer", func() bool {
		return slices.ContainsFunc(t.take(), func(a arrival) bool { return a.job == marked })
	})); err != nil {
		return err
	}
	fmt.Printf("  the first timer fired %.1f s after a kill and a restart; %d MB at the peak\n", time.Since(start).Seconds(), s.pids.megabytes("VmHWM"))
	return nil
}

// timeIdle pauses the one job that fires, and measures what the node uses then.
func timeIdle(ctx context.Context, s *subject, pulse job.ID) error {
	if err := job.First(s.rest.PauseJobs(ctx, pulse), sleepUntil(ctx, time.Now().Add(15*time.Second))); err != nil {
		return err
	}
	const idle = 130 * time.Second // Long enough to hold the collection that Go forces every two minutes.
	before := s.pids.cpu()
	err := sleepUntil(ctx, time.Now().Add(idle))
	fmt.Printf("  idle: %.2f%% of a core\n", 100*float64(s.pids.cpu()-before)/float64(idle))
	return err
}

// timeJoin adds a node, which has to be sent a snapshot.
func timeJoin(ctx context.Context, o *options, s *subject, t *target) error {
	if err := sleepUntil(ctx, time.Now().Add(2*time.Second)); err != nil {
		return err
	}
	t.take()
	start := time.Now()
	if err := s.add(ctx, o, 0); err != nil {
		return err
	}
	fmt.Printf("  a node joined in %.1f s; the worst firing meanwhile was %.0f ms late; the peaks are %d and %d MB\n",
		time.Since(start).Seconds(), millis(worstPulse(t)), s.pids[:1].megabytes("VmHWM"), s.pids[1:].megabytes("VmHWM"))
	return nil
}

// churn sets 5,000 timers a second, each for half a minute later, and shows memory and disk after each round.
func churn(ctx context.Context, o *options) error {
	const perSecond, life = 5000, 30
	t, s, stop, err := startPair(ctx, o, 0)
	if err != nil {
		return err
	}
	defer stop()
	app := newApplication(s.adminKey(), s.http...)
	if _, err := s.rest.SetDestination(ctx, api.Destination{Name: "bench"}); err != nil {
		return err
	}
	if o.jobs > 0 {
		if _, err := app.setAll(ctx, -o.jobs, 0, waitingOrder); err != nil {
			return err
		}
	}
	start := time.Now().Truncate(time.Second).Add(time.Second)
	dueOf := func(n int) time.Time { return start.Add(time.Duration(n/perSecond+life) * time.Second) }
	orderOf := func(n int) order { return order{n, dueOf(n).Unix(), t.url("127.0.0.1", n), "bench"} }
	for round, n := 1, 0; round <= o.rounds; round++ {
		before := s.pids.cpu()
		for end := round * int(o.period.Seconds()) * perSecond; n < end; n += timerBatch {
			if err := job.First(sleepUntil(ctx, start.Add(time.Duration(n)*time.Second/perSecond)), app.setBatch(ctx, n, end, orderOf)); err != nil {
				return err
			}
		}
		var late []time.Duration
		for _, a := range t.take() {
			late = append(late, a.at.Sub(dueOf(a.job)))
		}
		slices.Sort(late)
		fmt.Printf("  round %d: %d fired, p99 %.0f ms late; %.0f%% of a core; %d MB of memory, %d MB of log and snapshots, %d MB of history\n",
			round, len(late), millis(quantile(late, 0.99)), 100*float64(s.pids.cpu()-before)/float64(o.period), s.pids.megabytes("VmRSS"),
			megabytesIn(filepath.Join(s.nodeDir(0), "raft")), megabytesIn(filepath.Join(s.nodeDir(0), "history")))
	}
	return nil
}

func megabytesIn(dir string) (total int64) {
	// A file may go while the folder is being walked.
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil
	})
	return total >> 20
}
