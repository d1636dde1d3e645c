package client

import (
	"context"

	"carillon/job"
	"carillon/web/api"
)

// Replay runs a job for past planned times.
func (c *Client) Replay(ctx context.Context, id job.ID, order api.RunRequest) (api.RunStarted, error) {
	return call[api.RunStarted](ctx, c, at("POST", "/jobs/%d/run", id).with(order))
}

// ReplayProgress reads a job's latest replay of a span. Cancel ends it, given its JobLogID.
func (c *Client) ReplayProgress(ctx context.Context, id job.ID) (api.ReplayProgress, error) {
	answer, err := call[api.ReplayAnswer](ctx, c, at("GET", "/jobs/%d/replay", id))
	if err != nil {
		return api.ReplayProgress{}, err
	}
	if answer.Replay == nil {
		return api.ReplayProgress{}, &api.Error{Code: api.NotFound, Message: "the job has had no replay of a span"}
	}
	return *answer.Replay, nil
}

// Chain reads the steps of a job's chain for a planned time, or with 0 for its latest.
func (c *Client) Chain(ctx context.Context, id job.ID, planned int64) (api.Chain, error) {
	return call[api.Chain](ctx, c, at("GET", "/jobs/%d/chain", id).where(api.ChainQuery{Planned: planned}))
}
