package client

import (
	"context"

	"carillon/job"
	"carillon/web/api"
)

// Changes lists one page of who changed what, newest first.
func (c *Client) Changes(ctx context.Context, query api.ChangeQuery) (api.ChangeList, error) {
	return call[api.ChangeList](ctx, c, at("GET", "/changes").where(query))
}

// Revert puts back a revision of a job, which may have been deleted.
func (c *Client) Revert(ctx context.Context, id job.ID, request api.RevertRequest) (api.Reverted, error) {
	return call[api.Reverted](ctx, c, at("POST", "/jobs/%d/revert", id).with(request))
}
