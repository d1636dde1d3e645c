package job

import "fmt"

// Refusal is the error for a request that is not made, because it lacks a secret or would give one away.
type Refusal struct {
	Field   string // The REST name of the setting at fault.
	Message string // It quotes no secret's value.
}

func (r *Refusal) Error() string { return r.Message }

func refusal(format string, args ...any) *Refusal {
	return &Refusal{Message: fmt.Sprintf(format, args...)}
}

// in names the setting at fault. r may be nil.
func (r *Refusal) in(field string) error {
	if r == nil {
		return nil
	}
	r.Field = field
	return r
}

// route is all that decides who can read a request.
type route struct {
	target Target
	// hostHeaders are the job's own. A server that many sites share picks the site by them.
	hostHeaders []string
	skipVerify  bool
	downgraded  bool // A redirect has led from https to http.
	secretURL   bool // The target is a secret's value, and so is not to be named.
}

// need finds a secret that a text names.
func (a *Access) need(name string) (*Secret, *Refusal) {
	if secret := a.Secret(name); secret != nil {
		return secret, nil
	}
	return nil, refusal("%s", MissingSecret(name))
}

// release hands out a secret, provided that everybody who could read the request is among its hosts.
func (a *Access) release(name string, r route) (*Secret, *Refusal) {
	secret, refused := a.need(name)
	if refused != nil {
		return nil, refused
	}
	if r.downgraded {
		return nil, refusal("the secret %s is not sent after a redirect from https to http", name)
	}
	if stranger := r.stranger(secret.Hosts, a.Via()); stranger != "" {
		return nil, refusal("the secret %s may not go to %s: it is only for %s", name, stranger, secret.Hosts)
	}
	return secret, nil
}

// stranger describes a reader of the request who is not among the hosts. It is empty if there is none.
func (r route) stranger(hosts Hosts, via *Destination) string {
	switch covered := hosts.Cover(r.target); {
	case !covered && r.secretURL:
		return "the host in the URL"
	case !covered:
		return r.target.address()
	case !hosts.coverHeaders(r):
		return "the host in the job's Host header"
	}
	if proxy, reads := via.readingProxy(r); reads && !hosts.Cover(proxy) {
		return "the proxy " + proxy.address() + ", which could read the request"
	}
	return ""
}

// admit refuses a job's own request if it is not for one of the destination's hosts. d may be nil.
func (d *Destination) admit(r route) *Refusal {
	switch {
	case d == nil || len(d.Hosts) == 0:
	case !d.Hosts.Cover(r.target):
		return refusal("the destination %s is not for %s: its hosts are %s", d.Name, r.target.HostHeader, d.Hosts)
	case !d.Hosts.coverHeaders(r):
		return refusal("the destination %s is not for the host in the job's Host header: its hosts are %s", d.Name, d.Hosts)
	}
	return nil
}

func (t Target) address() string { return hostPattern{host: t.Host, port: t.Port}.String() }

// coverHeaders takes a Host header with no port to mean the URL's.
func (h Hosts) coverHeaders(r route) bool {
	for _, value := range r.hostHeaders {
		if named := (Target{Port: r.target.Port}); named.setHost(value) != nil || !h.Cover(named) {
			return false
		}
	}
	return true
}

// readingProxy is the destination's proxy, if it could read a request: because that is not encrypted, or because
// the proxy could pass for the server. d may be nil.
func (d *Destination) readingProxy(r route) (proxy Target, reads bool) {
	if d == nil || d.Proxy == "" || r.target.TLS && !r.skipVerify && d.TLS.CA == "" {
		return proxy, false
	}
	proxy, _ = ParseURL(d.Proxy) // No hosts cover one that cannot be read.
	return proxy, true
}

// ClientSecret is what the destination sends to its token URL. If that is a secret's value, then the secret's hosts
// must also cover everybody who could see the token that it buys. A reference can be typed by anybody, so nothing
// else would keep the token from a host of their choice.
func (a *Access) ClientSecret() (string, error) {
	d := a.Destination
	name := soleSecret(d.OAuth2.ClientSecret)
	if name == "" {
		return d.OAuth2.ClientSecret, nil
	}
	endpoint, err := ParseURL(d.OAuth2.TokenURL)
	if err != nil {
		return "", err
	}
	secret, refused := a.release(name, route{target: endpoint})
	if refused != nil {
		return "", refused
	}
	if stranger := d.tokenStranger(secret.Hosts); stranger != "" {
		return "", refusal("a token that the secret %s buys may not go to %s: the secret is only for %s", name, stranger, secret.Hosts)
	}
	return secret.Value, nil
}

// tokenStranger describes somebody who could see the destination's token and is not among the hosts, if there is one.
func (d *Destination) tokenStranger(hosts Hosts) string {
	for _, host := range d.Hosts {
		if !(Hosts{host}).Within(hosts) {
			return host
		}
	}
	// A job can always let the proxy read its request, by calling http or by not verifying the server.
	if proxy, reads := d.readingProxy(route{skipVerify: true}); reads && !hosts.Cover(proxy) {
		return "the proxy " + proxy.address()
	}
	return ""
}

// fill puts the secrets' values into a text in which no other variable counts.
func (a *Access) fill(text string, r route) (string, *Refusal) {
	var filled []byte
	done := 0
	for v := range variablesIn(text) {
		if v.secret == "" {
			continue
		}
		secret, refused := a.release(v.secret, r)
		if refused != nil {
			return "", refused
		}
		filled = append(append(filled, text[done:v.at]...), secret.Value...)
		done = v.end()
		if len(filled) > MaxFilled {
			return "", tooMuchFilled()
		}
	}
	return string(filled) + text[done:], nil
}

func tooMuchFilled() *Refusal {
	return refusal("the secrets would add more than %d bytes to the request", MaxFilled)
}
