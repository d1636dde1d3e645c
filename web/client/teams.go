package client

import (
	"context"
	"net/url"

	"carillon/job"
	"carillon/web/api"
)

// TeamMembers lists a team's members.
func (c *Client) TeamMembers(ctx context.Context, team job.UserID) ([]api.Colleague, error) {
	answer, err := call[api.MemberList](ctx, c, at("GET", "/users/%d/members", team))
	return answer.Members, err
}

// SetTeamMember gives a user, by id or name, a role in a team.
func (c *Client) SetTeamMember(ctx context.Context, team job.UserID, member string, role job.Role) (api.MemberSet, error) {
	r := at("PUT", "/users/%d/members/%s", team, url.PathEscape(member))
	return call[api.MemberSet](ctx, c, r.with(api.MemberRequest{Role: role.String()}))
}

// RemoveTeamMember takes a user, by id or name, out of a team.
func (c *Client) RemoveTeamMember(ctx context.Context, team job.UserID, member string) error {
	return c.do(ctx, at("DELETE", "/users/%d/members/%s", team, url.PathEscape(member)))
}
