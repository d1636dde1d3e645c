package client

import (
	"context"
	"encoding/json"
	"net/url"

	"carillon/job"
	"carillon/web/api"
)

// callNamed adds a name to the request's path. It refuses one that could be read as another path, such as "..".
func callNamed[O any](ctx context.Context, c *Client, r request, name string) (answer O, err error) {
	if err := job.CheckThingName(name); err != nil {
		return answer, api.ErrorOf(job.AsError(err))
	}
	r.path += name
	return call[O](ctx, c, r)
}

// Secrets lists the user's secrets, without their values.
func (c *Client) Secrets(ctx context.Context) ([]api.Secret, error) {
	answer, err := call[api.SecretList](ctx, c, at("GET", "/secrets"))
	return answer.Secrets, err
}

// Secret describes one secret.
func (c *Client) Secret(ctx context.Context, name string) (api.Secret, error) {
	answer, err := callNamed[api.SecretAnswer](ctx, c, at("GET", "/secrets/"), name)
	return answer.Secret, err
}

// SetSecret makes a secret, or changes its value or hosts.
func (c *Client) SetSecret(ctx context.Context, name string, change api.SecretChange) (api.Saved, error) {
	patch, err := json.Marshal(change)
	if err != nil {
		return api.Saved{}, err
	}
	return callNamed[api.Saved](ctx, c, at("PUT", "/secrets/").with(api.SecretRequest{Secret: patch}), name)
}

// DeleteSecret removes a secret that nothing uses.
func (c *Client) DeleteSecret(ctx context.Context, name string) error {
	_, err := callNamed[api.Empty](ctx, c, at("DELETE", "/secrets/"), name)
	return err
}

// Destinations lists the user's destinations.
func (c *Client) Destinations(ctx context.Context) ([]api.Destination, error) {
	answer, err := call[api.DestinationList](ctx, c, at("GET", "/destinations"))
	return answer.Destinations, err
}

// Destination shows one destination.
func (c *Client) Destination(ctx context.Context, name string) (api.Destination, error) {
	answer, err := callNamed[api.DestinationAnswer](ctx, c, at("GET", "/destinations/"), name)
	return answer.Destination, err
}

// SetDestination makes or replaces the destination of d's name.
func (c *Client) SetDestination(ctx context.Context, d api.Destination) (api.Saved, error) {
	whole, err := json.Marshal(d)
	if err != nil {
		return api.Saved{}, err
	}
	return callNamed[api.Saved](ctx, c, at("PUT", "/destinations/").with(api.DestinationRequest{Destination: whole}), d.Name)
}

// PatchDestination changes the members in the patch, and makes the destination if there is none.
func (c *Client) PatchDestination(ctx context.Context, name string, patch api.Patch[api.Destination]) (api.Saved, error) {
	r := at("PATCH", "/destinations/").with(api.DestinationRequest{Destination: patch})
	r.query = url.Values{"create": {"true"}}
	return callNamed[api.Saved](ctx, c, r, name)
}

// DeleteDestination removes a destination that no job uses.
func (c *Client) DeleteDestination(ctx context.Context, name string) error {
	_, err := callNamed[api.Empty](ctx, c, at("DELETE", "/destinations/"), name)
	return err
}
