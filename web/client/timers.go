package client

import (
	"context"
	"net/url"

	"carillon/job"
	"carillon/web/api"
)

// callTimer makes a call about one timer. The request's path is what follows the timer's own.
func callTimer[O any](ctx context.Context, c *Client, name string, r request) (answer O, err error) {
	if err := job.CheckTimerName(name); err != nil {
		return answer, api.ErrorOf(job.AsError(err))
	}
	r.path = "/timers/" + url.PathEscape(name) + r.path
	return call[O](ctx, c, r)
}

// SetTimer sets or moves one timer.
func (c *Client) SetTimer(ctx context.Context, t api.NewTimer) (api.SetTimer, error) {
	name := t.Name
	t.Name = ""
	answer, err := callTimer[api.TimerSet](ctx, c, name, at("PUT", "").with(api.TimerRequest{Timer: t.Patch()}))
	return answer.Timer, err
}

// SetTimers sets or moves all the timers, or none. api.NewTimer makes the patches.
func (c *Client) SetTimers(ctx context.Context, timers ...api.Patch[api.TimerSettings]) ([]api.SetTimer, error) {
	if timers == nil {
		timers = []api.Patch[api.TimerSettings]{}
	}
	answer, err := call[api.TimersSet](ctx, c, at("POST", "/timers").with(api.TimersRequest{Timers: timers}))
	return answer.Timers, err
}

// Timers lists a page of the user's timers.
func (c *Client) Timers(ctx context.Context, query api.TimerQuery) (api.TimerList, error) {
	return call[api.TimerList](ctx, c, at("GET", "/timers").where(query))
}

// Timer shows one timer.
func (c *Client) Timer(ctx context.Context, name string) (api.TimerAnswer, error) {
	return callTimer[api.TimerAnswer](ctx, c, name, at("GET", ""))
}

// CancelTimer deletes a timer.
func (c *Client) CancelTimer(ctx context.Context, name string) (api.TimerCancelled, error) {
	return callTimer[api.TimerCancelled](ctx, c, name, at("DELETE", ""))
}

// ResendTimer has a timer that has failed for good fire again now.
func (c *Client) ResendTimer(ctx context.Context, name string) (api.TimersResent, error) {
	return callTimer[api.TimersResent](ctx, c, name, at("POST", "/resend"))
}

// ResendFailedTimers is ResendTimer for all that have failed.
func (c *Client) ResendFailedTimers(ctx context.Context) (api.TimersResent, error) {
	return call[api.TimersResent](ctx, c, at("POST", "/timers/resend"))
}

// TimerHistory lists the runs of the timers that have had a name.
func (c *Client) TimerHistory(ctx context.Context, name string, q api.HistoryQuery) (api.History, error) {
	return callTimer[api.History](ctx, c, name, at("GET", "/history").where(q))
}

// TimerHistoryItem is HistoryItem for a timer.
func (c *Client) TimerHistoryItem(ctx context.Context, name, identifier string) (api.HistoryItem, error) {
	answer, err := callTimer[api.HistoryAnswer](ctx, c, name, at("GET", "/history/%s", url.PathEscape(identifier)))
	return answer.JobHistoryDetails, err
}
