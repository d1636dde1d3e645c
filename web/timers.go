package web

import (
	"time"

	"carillon/job"
	"carillon/service"
	"carillon/web/api"
)

func (s *rest) timerRoutes() {
	serveBody(s, route{pattern: "PUT /timers/{name}", id: "setTimer", summary: "Set or move a timer"}, s.setTimer)
	serveBody(s, route{pattern: "POST /timers", id: "setTimers", summary: "Set or move several timers, all or none", maxBody: api.MaxTimersBytes}, s.setTimers)
	serve(s, route{pattern: "GET /timers", id: "listTimers", summary: "List timers"}, s.listTimers)
	serve(s, route{pattern: "GET /timers/{name}", id: "getTimer", summary: "Show a timer"}, s.getTimer)
	serve(s, route{pattern: "DELETE /timers/{name}", id: "cancelTimer", summary: "Cancel a timer, or delete one that has failed"},
		func(c *call, p *ofName) (api.TimerCancelled, error) {
			mayHaveFired, err := s.svc.CancelTimer(c, c.who, p.Name)
			return api.TimerCancelled{MayHaveFired: mayHaveFired}, err
		})
	serve(s, route{pattern: "POST /timers/{name}/resend", id: "resendTimer", summary: "Send a failed timer again"},
		func(c *call, p *ofName) (api.TimersResent, error) {
			err := s.svc.ResendTimer(c, c.who, p.Name)
			return api.TimersResent{Resent: 1, Warned: c.warned()}, err
		})
	// No route POSTs to a timer's own path, so a timer may be named resend.
	serve(s, route{pattern: "POST /timers/resend", id: "resendTimers", summary: "Send all failed timers again", long: true},
		func(c *call, _ *none) (api.TimersResent, error) {
			n, err := s.svc.ResendFailedTimers(c, c.who)
			return api.TimersResent{Resent: n, Warned: c.warned()}, err
		})
}

func timerEdit(name string, patch api.Patch[api.TimerSettings], now time.Time) service.Edit {
	return func(j *job.Job) error {
		if len(patch) == 0 {
			return missing("timer")
		}
		return api.EditTimer(j, name, patch, now)
	}
}

func setTimerOf(t service.SetTimer) api.SetTimer {
	return api.SetTimer{Name: t.Name, At: t.At, Change: t.Change.String()}
}

func (s *rest) setTimer(c *call, p *ofName, body *api.TimerRequest) (api.TimerSet, error) {
	set, err := s.svc.SetTimer(c, c.who, timerEdit(p.Name, body.Timer, time.Now()))
	return api.TimerSet{Timer: setTimerOf(set), Warned: c.warned()}, err
}

func (s *rest) setTimers(c *call, _ *none, body *api.TimersRequest) (api.TimersSet, error) {
	if body.Timers == nil {
		return api.TimersSet{}, missing("timers")
	}
	now := time.Now()
	edits := convert(body.Timers, func(patch api.Patch[api.TimerSettings]) service.Edit { return timerEdit("", patch, now) })
	set, err := s.svc.SetTimers(c, c.who, edits...)
	return api.TimersSet{Timers: convert(set, setTimerOf), Warned: c.warned()}, err
}

func timerOf(t service.Timer) api.Timer {
	return api.Timer{
		Name: t.Name, At: t.SetFor(), Planned: t.Due(), State: string(t.State), Title: t.Title, URL: t.URL, RequestMethod: t.Method,
		Destination: t.Destination, Attempt: t.Attempt, NextTry: t.NextTry, AwaitedUntil: t.AwaitedUntil, Failure: api.TimerFailureOf(t.Failure),
	}
}

func (s *rest) listTimers(c *call, q *api.TimerQuery) (api.TimerList, error) {
	page, err := s.svc.Timers(c, c.who, service.TimerQuery{After: q.After, Limit: q.Limit, Failed: q.Failed})
	return api.TimerList{
		Timers: convert(page.Timers, timerOf), Total: page.Total, Failed: page.Failed,
		NextDue: page.NextDue, ClusterPaused: page.ClusterPaused, Next: page.Next,
	}, err
}

func (s *rest) getTimer(c *call, p *ofName) (api.TimerAnswer, error) {
	t, err := s.svc.Timer(c, c.who, p.Name)
	if err != nil {
		return api.TimerAnswer{}, err
	}
	answer := api.TimerAnswer{Timer: timerOf(t), JobDetails: api.DetailsOf(t.Job)}
	answer.Timer.Body = answer.JobDetails.ExtendedData.Body
	return answer, nil
}
