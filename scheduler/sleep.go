package scheduler

import "time"

// sleep is how long nothing needs doing, unless news comes.
func (c *core) sleep(now time.Time) time.Duration {
	sleep := maxSleep
	until := func(at time.Time) { sleep = min(sleep, max(at.Sub(now), 0)) }
	for _, first := range []func() (int64, bool){c.jobs.First, c.flights.First} {
		if second, ok := first(); ok {
			until(time.Unix(second, 0).Add(-stageAhead))
		}
	}
	for _, w := range c.waves {
		if at := c.claimTime(w); at.After(now) {
			until(at)
		} else {
			sleep = min(sleep, burstPoll) // It waits for room.
		}
	}
	if !c.queues.next.IsZero() {
		until(c.queues.next)
	}
	if len(c.cooling) > 0 {
		until(c.coolUntil)
	}
	if at, ok := c.reports.due(c.unstarted.Load()); ok {
		until(at)
	}
	if c.loading != nil || c.timers.more {
		return 0
	}
	// With many runs going, polling is cheaper than being woken by each result.
	polling := c.unstarted.Load() >= burstSize || len(c.shares.crowded) > 0 || c.reports.waiting > 0 && c.reports.sent == nil
	if c.inbox.setPolling(polling); polling {
		sleep = min(sleep, burstPoll)
	}
	return sleep
}
