package scheduler

import (
	"time"

	"carillon/fsm"
	"carillon/job"
)

// loading is a walk through the catalog, for the jobs of the shards that this node has gained.
type loading struct {
	shards [fsm.Shards]bool
	after  job.ID
}

// gain has the jobs and timers of a shard planned.
func (c *core) gain(shard int) {
	if c.loading == nil {
		c.loading = new(loading)
	}
	c.loading.shards[shard], c.loading.after = true, fsm.FromStart
	c.timers.through = 0
}

// loadJobs takes the walk a step further, and lets commands in between.
func (c *core) loadJobs(now time.Time) {
	for looked := 0; c.loading != nil && looked < loadPerTick; looked += readStep {
		l, n := c.loading, 0
		c.Machine.Read(func(st *fsm.State) {
			for e := range st.ScanJobs(l.after) {
				if l.after = e.Job.ID; l.shards[fsm.ShardOfJob(e.Job)] {
					c.planJob(st, e.Job.ID, e, now)
				}
				if n++; n == readStep {
					return
				}
			}
			c.loading = nil
		})
	}
}
