package client

import (
	"context"
	"net/url"

	"carillon/web/api"
)

// Calendars lists the user's calendars.
func (c *Client) Calendars(ctx context.Context) ([]api.Calendar, error) {
	answer, err := call[api.CalendarList](ctx, c, at("GET", "/calendars"))
	return answer.Calendars, err
}

// Calendar shows one calendar.
func (c *Client) Calendar(ctx context.Context, name string) (api.Calendar, error) {
	answer, err := callNamed[api.CalendarAnswer](ctx, c, at("GET", "/calendars/"), name)
	return answer.Calendar, err
}

// SetCalendar makes or replaces a calendar.
func (c *Client) SetCalendar(ctx context.Context, name string, dates api.Dates) (api.Saved, error) {
	return callNamed[api.Saved](ctx, c, at("PUT", "/calendars/").with(api.CalendarRequest{Calendar: &api.Calendar{Dates: dates}}), name)
}

// ChangeCalendar adds and removes dates. If it adds any, it makes the calendar where there is none.
func (c *Client) ChangeCalendar(ctx context.Context, name string, change api.CalendarChange) (api.Saved, error) {
	r := at("PATCH", "/calendars/").with(change)
	if len(change.Add.Days)+len(change.Add.Spans) > 0 {
		r.query = url.Values{"create": {"true"}}
	}
	return callNamed[api.Saved](ctx, c, r, name)
}

// DeleteCalendar removes a calendar that no job uses.
func (c *Client) DeleteCalendar(ctx context.Context, name string) error {
	_, err := callNamed[api.Empty](ctx, c, at("DELETE", "/calendars/"), name)
	return err
}
