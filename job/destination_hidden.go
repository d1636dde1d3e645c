package job

import (
	"cmp"
	"strings"
)

// A destination's client secret, private key and proxy password can be written, and never read back.

// WithoutSecrets returns a copy in which Hidden stands for those three. A client secret that only names a
// secret is shown.
func (d *Destination) WithoutSecrets() Destination {
	shown := *d
	shown.Proxy = hideProxyPassword(d.Proxy)
	if secret := d.OAuth2.ClientSecret; secret != "" && !IsSecretReference(secret) {
		shown.OAuth2.ClientSecret = Hidden
	}
	if d.TLS.Key != "" {
		shown.TLS.Key = Hidden
	}
	return shown
}

// HasLogins reports whether the destination has anything that ForViewer leaves out.
func (d *Destination) HasLogins() bool {
	bare := d.ForViewer()
	bare.Revision = d.Revision
	return !d.Equal(&bare)
}

// ForViewer returns a copy with only the name, the hosts and the limits.
func (d *Destination) ForViewer() Destination {
	return Destination{User: d.User, Name: d.Name, Hosts: d.Hosts, Concurrency: d.Concurrency, Rate: d.Rate}
}

// leftOut reports whether a value that cannot be read back was not given.
func leftOut(value string) bool { return value == "" || value == Hidden }

// hideProxyPassword takes a user who has no password for a token, and hides that.
func hideProxyPassword(proxy string) string {
	p := splitURL(proxy)
	if user, password := p.userAndPassword(); password != "" {
		p.login = user + ":" + Hidden + "@"
	} else if user != "" {
		p.login = Hidden + "@"
	}
	return p.scheme + p.login + p.host + p.path
}

// keepSecrets takes from stored, which may be nil, each of the three that d needs and leaves out. It refuses
// if d differs in a way that could send one, or the token that it buys, somewhere else. Otherwise whoever
// may change a destination could have its login sent to themselves.
func (d *Destination) keepSecrets(stored *Destination) error {
	stored = cmp.Or(stored, &Destination{})
	var kept []string
	keep := func(field string, value *string, old string) error {
		if old == "" {
			return Invalid(field, "holds %s, but nothing is stored that could be kept; give the value itself", Hidden)
		}
		*value = old
		if !IsSecretReference(old) { // Anybody could type a reference again. Access.ClientSecret guards that.
			kept = append(kept, field)
		}
		return nil
	}
	keepIfNeeded := func(field string, value *string, old string, needed bool) error {
		switch {
		case !leftOut(*value):
		case !needed:
			*value = ""
		case *value == Hidden || old != "":
			return keep(field, value, old)
		}
		return nil
	}
	err := First(
		keepIfNeeded("oauth2.clientSecret", &d.OAuth2.ClientSecret, stored.OAuth2.ClientSecret, d.OAuth2.TokenURL != ""),
		keepIfNeeded("tls.key", &d.TLS.Key, stored.TLS.Key, d.TLS.Cert != ""),
	)
	change := d.divertedFrom(stored)
	if login, omitted := omittedProxyLogin(d.Proxy, stored.Proxy); omitted {
		p := splitURL(d.Proxy)
		err = First(err, keep("proxy", &p.login, login))
		d.Proxy = p.scheme + p.login + p.host + p.path
	}
	if err != nil || len(kept) == 0 || change == "" {
		return err
	}
	what := "must be given again"
	if kept[0] == "proxy" {
		what = "must be given with its password again"
	}
	if len(kept) > 1 {
		what += ", as must " + strings.Replace(strings.Join(kept[1:], " and "), "proxy", "the proxy's password", 1)
	}
	return Invalid(kept[0], "%s, since %s: a stored login goes only where it went before", what, change)
}

// omittedProxyLogin returns the stored login, and reports whether the given URL leaves out its password.
func omittedProxyLogin(given, stored string) (login string, omitted bool) {
	old := splitURL(stored)
	oldUser, oldPassword := old.userAndPassword()
	user, password := splitURL(given).userAndPassword()
	return old.login, password == Hidden || password == "" && (user == Hidden || user == oldUser && oldPassword != "")
}

// divertedFrom names a change after which a login could reach somebody whom it could not reach before.
func (d *Destination) divertedFrom(stored *Destination) string {
	switch {
	case len(stored.Hosts) > 0 && (len(d.Hosts) == 0 || !d.Hosts.Within(stored.Hosts)):
		return "the hosts are widened"
	case d.OAuth2.TokenURL != stored.OAuth2.TokenURL && d.OAuth2.TokenURL != "":
		return "the token URL is changed"
	case !sameProxy(d.Proxy, stored.Proxy):
		return "the proxy is changed"
	case d.TLS.CA != stored.TLS.CA:
		return "the authority is changed"
	}
	return ""
}

// sameProxy allows for a new login at the same proxy, but not for an old password under another user's name.
func sameProxy(given, stored string) bool {
	a, _ := ParseURL(given)
	b, _ := ParseURL(stored)
	return a.TLS == b.TLS && a.Host == b.Host && a.Port == b.Port && (a.Password != Hidden || a.User == b.User)
}
