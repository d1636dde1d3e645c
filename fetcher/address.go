package fetcher

import (
	"strconv"

	"carillon/job"
)

var errNotForProxy = refuse("a proxy that reads the request is not sent CONNECT, TRACE, a Transfer-Encoding " +
	"or a Content-Length that is not the body's")

// address decides how a hop travels and whether it carries its destination's token, and renders it.
// That depends on the target, which only the rendering tells. So it renders what is likely, and again if it was wrong.
func (c *call) address(h hop) (err error) {
	var noToken error
	if h.keep = c.route != nil; h.keep && c.route.login != nil {
		h.bearer, noToken = c.bearer()
	}
	if c.request, err = newRequest(c, h); err != nil {
		return err
	}
	target := c.request.target
	if c.to, err = c.endpointFor(h, target); err != nil {
		return err
	}
	if c.route == nil || c.route.login == nil || !c.route.trusts(h, target) {
		h.bearer = ""
	} else if noToken != nil {
		return noToken
	}
	// A server that expects more of a body than came would read the next run's request as the rest.
	h.keep = h.keep && c.request.wellFramed()
	if via := c.f.dialer.proxyFor(c.to); via != nil && !target.TLS {
		// These could make the proxy take a request that the guard has not seen, or repeat its login.
		if h.method == job.Connect || h.method == job.Trace || !c.request.wellFramed() {
			return errNotForProxy
		}
		h.proxied, h.proxyLogin = true, via.login
	}
	if h != c.request.hop {
		c.request, err = newRequest(c, h)
	}
	return err
}

// endpointFor is where a hop connects, and how. It refuses a job's own request unless its destination exists
// and is meant for its host.
func (c *call) endpointFor(h hop, target job.Target) (endpoint, error) {
	j, r := c.task.Job, c.route
	switch {
	case c.opts != nil && c.opts.tokenFor != nil:
		return c.opts.tokenFor.tokenEndpoint(target), nil
	case j.Destination == "":
		return endpointOf(target, j), nil
	case r == nil: // Or it was cancelled at the gate, which report will say.
		return endpoint{}, refuse("%v", job.NoDestination(j.Destination))
	case r.err != nil:
		return endpoint{}, refuse("destination %s cannot be used: %v", r.Name, r.err)
	case h.url == "" && !r.covers(target):
		return endpoint{}, refuse("the job's URL is not among the hosts of destination %s: %s", r.Name, r.Hosts)
	case r.covers(target) && !r.coversHostHeaders(&c.request):
		return endpoint{}, refuse("the job's Host header is not among the hosts of destination %s: %s", r.Name, r.Hosts)
	}
	return r.endpointOf(h, target, j), nil
}

// wellFramed reports whether the headers say where the request ends. A job's own may say otherwise.
func (r *request) wellFramed() bool {
	announced := r.body == ""
	for _, f := range r.fields {
		switch {
		case f.is("Transfer-Encoding"), f.is("Content-Length") && f.Value != strconv.Itoa(len(r.body)):
			return false
		case f.is("Content-Length"):
			announced = true
		}
	}
	return announced
}
