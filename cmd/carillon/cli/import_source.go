package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"carillon/job"
	"carillon/protocol"
)

// chronosSource reads a chronos node over several connections. It changes nothing there.
type chronosSource []*protocol.Client

func dialChronos(ctx context.Context, addr string, connections int) (source chronosSource, err error) {
	for range connections {
		c, err := protocol.Dial(ctx, addr)
		if err != nil {
			source.close()
			return nil, err
		}
		source = append(source, c)
	}
	return source, nil
}

func (source chronosSource) close() {
	for _, c := range source {
		c.Close()
	}
}

// each shares the numbers below n among the connections, and stops at the first error.
func (source chronosSource) each(ctx context.Context, n int, call func(context.Context, *protocol.Client, int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	var next atomic.Int64
	for _, c := range source {
		group.Go(func() error {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				if err := job.First(ctx.Err(), call(ctx, c, i)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// chronosJob names a job of the source.
type chronosJob struct {
	UserID job.UserID `json:"userId"`
	JobID  job.ID     `json:"jobId"`
}

func (a chronosJob) compare(b chronosJob) int {
	return cmp.Or(cmp.Compare(a.UserID, b.UserID), cmp.Compare(a.JobID, b.JobID))
}

// list names the users' jobs, in order.
func (source chronosSource) list(ctx context.Context, users []job.UserID) (jobs []chronosJob, err error) {
	var mu sync.Mutex
	err = source.each(ctx, len(users), func(ctx context.Context, c *protocol.Client, i int) error {
		ids, err := c.JobIDs(ctx, users[i])
		if err != nil {
			return fmt.Errorf("listing the jobs of user %d: %w", users[i], err)
		}
		mu.Lock()
		defer mu.Unlock()
		for _, id := range ids {
			jobs = append(jobs, chronosJob{users[i], id})
		}
		return nil
	})
	slices.SortFunc(jobs, chronosJob.compare)
	return jobs, err
}

// readJob is a job of the source, or the reason why it cannot be had.
type readJob struct {
	chronosJob
	job job.Job
	err error
}

// read fetches jobs. It fails only if the source stops answering.
func (source chronosSource) read(ctx context.Context, jobs []chronosJob) ([]readJob, error) {
	read := make([]readJob, len(jobs))
	return read, source.each(ctx, len(jobs), func(ctx context.Context, c *protocol.Client, i int) error {
		j, err := c.Job(ctx, jobs[i].UserID, jobs[i].JobID)
		if _, answered := errors.AsType[*job.Error](err); err != nil && !answered {
			return fmt.Errorf("reading job %d: %w", jobs[i].JobID, err)
		}
		read[i] = readJob{jobs[i], j, err}
		return nil
	})
}
