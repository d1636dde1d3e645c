package client

import (
	"context"
	"io"
	"net/url"

	"carillon/web/api"
)

// Ready returns nil if the node is caught up and can take writes.
func (c *Client) Ready(ctx context.Context) error {
	return c.copy(ctx, at("GET", "/readyz"), io.Discard)
}

// Backup writes a backup to w. After an error, what was written is incomplete.
func (c *Client) Backup(ctx context.Context, w io.Writer) error {
	return c.copy(ctx, at("GET", "/backup"), w)
}

func (c *Client) copy(ctx context.Context, r request, w io.Writer) error {
	body, err := c.open(ctx, r)
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(w, body)
	return err
}

// Cluster describes the cluster as the node sees it. It needs no majority.
func (c *Client) Cluster(ctx context.Context) (api.ClusterStatus, error) {
	return call[api.ClusterStatus](ctx, c, at("GET", "/cluster"))
}

// PauseCluster stops all firings.
func (c *Client) PauseCluster(ctx context.Context) error {
	return c.do(ctx, at("POST", "/cluster/pause"))
}

// ResumeCluster lets firings go on.
func (c *Client) ResumeCluster(ctx context.Context) error {
	return c.do(ctx, at("POST", "/cluster/resume"))
}

// DrainNode moves a member's shards to the others. A node is given by its name, id or cluster address.
func (c *Client) DrainNode(ctx context.Context, node string) error {
	return c.do(ctx, at("POST", "/cluster/members/%s/drain", url.PathEscape(node)))
}

// NodeRuns lists the runs under way on a member.
func (c *Client) NodeRuns(ctx context.Context, node string) (api.MemberRuns, error) {
	return call[api.MemberRuns](ctx, c, at("GET", "/cluster/members/%s/runs", url.PathEscape(node)))
}

// ResumeNode lets a drained member take shards again.
func (c *Client) ResumeNode(ctx context.Context, node string) error {
	return c.do(ctx, at("POST", "/cluster/members/%s/resume", url.PathEscape(node)))
}

// RemoveNode ends a membership for good.
func (c *Client) RemoveNode(ctx context.Context, node string) error {
	return c.do(ctx, at("DELETE", "/cluster/members/%s", url.PathEscape(node)))
}

// FinishUpgrade raises the cluster's format version, and returns it.
func (c *Client) FinishUpgrade(ctx context.Context) (int, error) {
	answer, err := call[api.Upgraded](ctx, c, at("POST", "/cluster/finish-upgrade"))
	return answer.Version, err
}

// RotateKey replaces the cluster key, and returns the new one.
func (c *Client) RotateKey(ctx context.Context) (string, error) {
	answer, err := call[api.ClusterKey](ctx, c, at("POST", "/cluster/rotate-key"))
	return answer.Key, err
}

// RotateTokenKey replaces the key that signs jobs' tokens.
func (c *Client) RotateTokenKey(ctx context.Context) (api.TokenKey, error) {
	return call[api.TokenKey](ctx, c, at("POST", "/cluster/rotate-token-key"))
}

// Files lists every node's file jobs.
func (c *Client) Files(ctx context.Context) (api.Files, error) {
	return call[api.Files](ctx, c, at("GET", "/files"))
}
