package protocol

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"carillon/job"
	"carillon/protocol/chronos"
)

// Client calls a ChronosNode service: chronos's or Carillon's. It is one connection, for one goroutine
// at a time. The node's exceptions come back as a job.Error with the matching code.
type Client struct {
	link *link
	node *chronos.ChronosNodeClient
}

// Dial connects to a node and checks that it answers. After a broken call, the next one connects again.
func Dial(ctx context.Context, addr string) (*Client, error) {
	l := &link{addr: addr, timeout: time.Minute, limits: sizeLimits{bytes: 512 << 20, elements: 2 << 20}}
	c := &Client{link: l, node: chronos.NewChronosNodeClient(l)}
	if _, err := c.node.Ping(ctx); err != nil {
		return nil, fmt.Errorf("no chronos node answers at %s: %w", addr, err)
	}
	return c, nil
}

// Close ends the connection.
func (c *Client) Close() error { return c.link.close() }

// Generated has all the service's calls, in the types of the IDL.
func (c *Client) Generated() *chronos.ChronosNodeClient { return c.node }

// Users lists, in ascending order, the users who have an enabled job that has not expired.
// The service has no way to list the others.
func (c *Client) Users(ctx context.Context) ([]job.UserID, error) {
	infos, err := c.node.GetUserInfoForAllUsers(ctx)
	users := convert(infos, func(info *chronos.UserInfo) job.UserID { return job.UserID(info.UserId) })
	slices.Sort(users)
	return users, fromException(err)
}

// JobIDs lists a user's jobs in ascending order.
func (c *Client) JobIDs(ctx context.Context, user job.UserID) ([]job.ID, error) {
	jobs, err := c.node.GetJobsForUser(ctx, int64(user))
	ids := convert(jobs, func(j *chronos.Job) job.ID { return job.ID(j.Identifier.JobId) })
	slices.Sort(ids)
	return ids, fromException(err)
}

// Job fetches a job that is fit to save. chronos stores nearly anything; for such a job the error
// has job.CodeInvalid and names the field.
func (c *Client) Job(ctx context.Context, user job.UserID, id job.ID) (job.Job, error) {
	details, err := c.node.GetJobDetails(ctx, identifier(user, id))
	if err != nil {
		return job.Job{}, fromException(err)
	}
	j := newJob(user, id)
	if err := apply(details, &j); err != nil {
		return job.Job{}, err
	}
	j.Tidy()
	if err := j.Validate(); err != nil {
		return job.Job{}, err
	}
	return j, nil
}

// Save creates or replaces a job, as far as Thrift can express it: cron text becomes the nearest sets.
func (c *Client) Save(ctx context.Context, j job.Job) error {
	if err := job.CheckSchedule(j.Schedule); err != nil {
		return err // It has no sets, and would be saved as never firing.
	}
	out := jobDetails(&j, job.Health{})
	out.ExecutionInfo = nil
	return fromException(c.node.CreateOrUpdateJob(ctx, out))
}

// Log gives up to n of today's and yesterday's runs, newest first. Id 0 means all the user's jobs.
func (c *Client) Log(ctx context.Context, user job.UserID, id job.ID, n int) ([]job.Run, error) {
	entries, err := c.node.GetJobLog(ctx, identifier(user, id), int16(min(max(n, 0), math.MaxInt16)))
	return convert(entries, readRun), fromException(err)
}
