package protocol

import (
	"context"

	"carillon/job"
	"carillon/protocol/chronos"
)

// Raw is the generated client, on the same connection.
func (c *Client) Raw() *chronos.ChronosNodeClient { return c.node }

// Delete removes a job.
func (c *Client) Delete(ctx context.Context, user job.UserID, id job.ID) error {
	return fromException(c.node.DeleteJob(ctx, identifier(user, id)))
}
