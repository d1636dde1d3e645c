package fetcher

import (
	"net/http"
	"time"

	"carillon/job"
)

// readGrace lets us collect an answer that came in time, if we come to it late ourselves.
const readGrace = 100 * time.Millisecond

// receive reads the answer, follows any redirects, and ends the call.
func (c *call) receive() {
	for {
		a, err := c.read()
		if err != nil || !c.task.Job.FollowRedirects || !a.redirects() {
			c.conclude(&a, err)
			return
		}
		next, err := c.nextHop(&a.head)
		if err != nil {
			c.conclude(&a, err)
			return
		}
		if !c.follow(next) {
			return
		}
	}
}

// read reads one answer, and lets go of its connection. It reads even after a failed write, because a server
// may turn down a large request and hang up without taking all of it.
func (c *call) read() (answer, error) {
	c.trace().enter(ReceivingHeaders)
	var from source = c.link.stream
	if c.stream != nil {
		from = c.stream
	}
	a, err := readAnswer(from, expectation{
		job: c.task.Job, method: c.request.method, limits: c.task.Limits, save: c.saves(), trace: c.trace(),
		hidden: c.request.hidden, effort: c.effortUntil(later(c.deadline(), time.Now().Add(readGrace))),
	})
	if err != nil && a.firstByte.IsZero() && c.writeErr != nil {
		err = c.writeErr
	}
	if a.status == http.StatusUnauthorized || a.status/100 == 2 {
		c.judgeToken(a.status != http.StatusUnauthorized)
	}
	if c.to.tls && wantsLateCertificate(&c.link, &a, err) {
		c.f.dialer.hosts.get(c.to).expectLateCertificate()
		err = errLateCertificate
	}
	c.link.idleUntil = time.Now().Add(a.idle)
	c.hangUp(err == nil && c.writeErr == nil && (a.idle > 0 || c.dock == nil || c.stream != nil))
	return a, err
}

func (c *call) saves() bool { return c.opts != nil || c.task.Job.SaveResponses }

// conclude ends the call with the verdict on its last answer, which err says could not be read or followed.
func (c *call) conclude(a *answer, err error) {
	j, result := c.task.Job, c.measure()
	if !a.firstByte.IsZero() {
		result.Stats.StartTransfer = a.firstByte.Sub(c.start()).Microseconds()
	}
	if err != nil {
		explain(&result, err, a.reason)
	} else {
		judge(&result, j, a)
	}
	if result.Status == job.FailedHTTP {
		result.HTTPStatus = int16(a.status)
	}
	if result.Status != job.OK {
		result.RetryAfter = a.pause(time.Now())
	}
	var response *job.Response
	if a.sample != nil && (c.saves() || c.f.excerpts.allow(j, a.sample.cost(), time.Now())) {
		response = a.sample.response(c.effortUntil(time.Now().Add(unpackWait)))
	}
	c.report(result, response, err != nil)
}

func (c *call) effortUntil(deadline time.Time) effort {
	return effort{budget: c.f.budget, user: c.task.Job.User, deadline: deadline, call: c}
}

// fail ends a call whose present request was not sent.
func (c *call) fail(err error) {
	c.hangUp(true)
	result := c.measure()
	explain(&result, err, "")
	c.report(result, nil, true)
}

func (c *call) report(result job.Result, response *job.Response, incomplete bool) {
	if c.trail != nil {
		result.Outcome = job.Ran // A request has left, whatever kept a later one from leaving.
	}
	result.Text = plainText(c.blanker().BlankString(result.Text))
	w, cancelled := c.end()
	if w == nil {
		return
	}
	if cancelled && incomplete {
		result.Status, result.Outcome, result.Text = job.StatusUnknown, job.Cancelled, "cancelled"
	}
	w.Done(result, response)
}

// measure returns a result with everything but the verdict.
func (c *call) measure() job.Result {
	now := time.Now()
	result := job.Result{URL: job.RedactURL(c.request.url), CertExpiry: c.link.certExpiry, Stats: job.Stats{
		NameLookup: c.link.resolved.Microseconds(),
		Connect:    c.link.connected.Microseconds(),
		AppConnect: c.link.secured.Microseconds(),
	}}
	switch {
	case c.trail != nil:
		result = c.trail.extend(result)
	case !c.sent.IsZero():
		result.Started = c.sent.UnixMilli()
		result.Stats.PreTransfer = c.link.setup().Microseconds()
	case !c.link.began.IsZero():
		result.Started = later(c.link.began, c.task.At).UnixMilli()
	default:
		result.Started = later(now, c.task.At).UnixMilli()
		return result
	}
	result.Stats.Total = now.Sub(c.start()).Microseconds()
	return result
}
