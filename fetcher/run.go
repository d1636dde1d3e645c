package fetcher

import (
	"context"
	"errors"
	"time"

	"carillon/job"
)

const (
	// smallRequest fits a fresh socket's send buffer, so writing it cannot block.
	smallRequest = 8 << 10
	// readGrace lets us collect an answer that came in time, if we come to it late ourselves.
	readGrace = 100 * time.Millisecond
	// A call that finds the machine out of descriptors or ports tries again for shortageLimit.
	shortageLimit = 10 * time.Second
	shortagePause = 50 * time.Millisecond
)

// errPostponed means that a call gave up connecting because it was not wanted yet, or any more.
var errPostponed = errors.New("postponed")

// attempt is the part of a call that exists only from its dial onwards.
type attempt struct {
	request  request
	link     link
	sent     time.Time // When the first byte left.
	writeErr error
}

// run takes an active call as far as it can go for now.
func (c *call) run() {
	if c.attempt != nil && !c.sent.IsZero() {
		c.receive()
		return
	}
	if c.attempt == nil || !c.wanted() || c.link.dead() {
		err := c.connect()
		if c.rest(err) {
			return
		}
		if err != nil {
			c.fail(err)
			return
		}
	}
	if c.send() {
		c.receive()
	}
}

// connect replaces the call's connection, if it has one, and waits out a shortage on this machine.
func (c *call) connect() error {
	if c.attempt != nil {
		c.link.abort()
		if !c.wanted() {
			return errPostponed
		}
	}
	c.attempt = &attempt{}
	var err error
	if c.request, err = newRequest(c, c.firstHop()); err != nil {
		return err
	}
	for giveUp := time.Now().Add(shortageLimit); ; time.Sleep(shortagePause) {
		if err = c.dial(); !isShortage(err) {
			return err
		}
		if !c.wanted() {
			return errPostponed
		}
		if time.Now().After(giveUp) {
			c.f.log.Warn("run refused for lack of sockets", "job", c.task.Job.ID, "error", err)
			return err
		}
	}
}

func (c *call) dial() error {
	c.link = link{began: time.Now()}
	ctx, stop := context.WithDeadline(context.Background(), c.link.began.Add(c.timeout()))
	defer stop()
	if !c.allowDial(stop) {
		return context.Canceled
	}
	c.trace().enter(Connecting)
	err := c.f.dialer.dial(ctx, &c.link, endpointOf(c.request.target, c.task.Job), c.scout)
	c.trace().connected(c.link.peer)
	return err
}

// send writes the request. If it returns false, the call has ended.
func (c *call) send() bool {
	// The clock may have been set back since the call fell due.
	if !c.f.sleepUntil(c.task.At) {
		c.Cancel()
	}
	w := c.begin()
	if w == nil {
		c.fail(context.Canceled)
		return false
	}
	if !w.Permit() {
		c.link.abort()
		c.end()
		return false
	}
	c.sent = time.Now()
	c.request.refresh(c, c.sent)
	c.trace().sending(&c.request)
	wire := c.request.http1()
	if len(wire) > smallRequest {
		c.writeErr = c.link.tcp.SetWriteDeadline(c.deadline())
	}
	if c.writeErr == nil {
		_, c.writeErr = c.link.stream.Write(wire)
	}
	return true
}

// receive reads the answer and ends the call. It reads even after a failed write, because a server
// may turn down a large request and hang up without taking all of it.
func (c *call) receive() {
	c.trace().enter(ReceivingHeaders)
	j := c.task.Job
	save := c.opts != nil || j.SaveResponses
	a, err := readAnswer(c.link.stream, expectation{
		job: j, limits: c.task.Limits, save: save, trace: c.trace(),
		effort: c.effortUntil(later(c.deadline(), time.Now().Add(readGrace))),
	})
	if err != nil && a.firstByte.IsZero() && c.writeErr != nil {
		err = c.writeErr
	}

	result := c.measure()
	if !a.firstByte.IsZero() {
		result.Stats.StartTransfer = c.elapsed(a.firstByte).Microseconds()
	}
	if err != nil {
		c.link.abort()
		explain(&result, err, a.reason)
	} else {
		c.link.close()
		judge(&result, j, &a)
	}
	var response *job.Response
	if a.sample != nil && (save || c.f.excerpts.allow(j, a.sample.cost(), time.Now())) {
		response = a.sample.response(c.effortUntil(time.Now().Add(unpackWait)))
	}
	c.report(result, response, err != nil)
}

func (c *call) effortUntil(deadline time.Time) effort {
	return effort{budget: c.f.budget, user: c.task.Job.User, deadline: deadline, call: c}
}

// fail ends a call that sent nothing.
func (c *call) fail(err error) {
	c.link.abort()
	result := c.measure()
	explain(&result, err, "")
	c.report(result, nil, true)
}

func (c *call) report(result job.Result, response *job.Response, incomplete bool) {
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
	case !c.sent.IsZero():
		result.Started = c.sent.UnixMilli()
		result.Stats.PreTransfer = c.link.setup().Microseconds()
		result.Stats.Total = c.elapsed(now).Microseconds()
	case !c.link.began.IsZero():
		result.Started = later(c.link.began, c.task.At).UnixMilli()
		result.Stats.Total = now.Sub(c.link.began).Microseconds()
	default:
		result.Started = later(now, c.task.At).UnixMilli()
	}
	return result
}

// elapsed is the run's time up to t. Like its timeout, it has the connecting but not the wait.
func (c *call) elapsed(t time.Time) time.Duration { return c.link.setup() + t.Sub(c.sent) }

func (c *call) deadline() time.Time { return c.sent.Add(c.timeout() - c.link.setup()) }

func (c *call) timeout() time.Duration { return c.task.Limits.TimeoutOf(c.task.Job) }

func (c *call) trace() *Trace {
	if c.opts == nil {
		return nil
	}
	return c.opts.Trace
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
