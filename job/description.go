package job

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Description is what the record of changes needs to know of a thing other than a job. A viewer may read that
// record, so each value that a viewer may not know is marked as secret.
type Description struct {
	Subject Subject
	Owner   UserID
	Name    string
	// NamedAfter is the user whose name it goes by, if it has none of its own.
	NamedAfter UserID
	facts      []fact
}

// Described is a pointer to such a thing.
type Described interface{ Describe() Description }

// fact is one of a thing's fields, under its name in the REST API. One that is not set has no items.
type fact struct {
	field  string
	items  []string
	secret bool
}

func plain[T comparable](field string, value T) fact {
	var unset T
	if value == unset {
		return fact{field: field}
	}
	return fact{field: field, items: []string{fmt.Sprint(value)}}
}

func private(field, value string) fact {
	f := plain(field, value)
	f.secret = true
	return f
}

func listed[T any](field string, values []T) fact {
	f := fact{field: field}
	for _, v := range values {
		f.items = append(f.items, fmt.Sprint(v))
	}
	return f
}

func timed(field string, second int64) fact {
	if second == 0 {
		return fact{field: field}
	}
	return plain(field, UTCText(second))
}

// Difference is one changed field of a thing. A value that was not set is empty.
type Difference struct {
	Field  string `cbor:"1,keyasint,omitzero" since:"2"`
	Before string `cbor:"2,keyasint,omitzero" since:"2"`
	After  string `cbor:"3,keyasint,omitzero" since:"2"`
}

// Differences compares two descriptions of one thing. The zero Description stands for a thing that is not there.
func Differences(before, after Description) (list []Difference) {
	for i := range max(len(before.facts), len(after.facts)) {
		was, is := before.fact(i), after.fact(i)
		if !slices.Equal(was.items, is.items) {
			list = append(list, Difference{cmp.Or(was.field, is.field), was.beside(is), is.beside(was)})
		}
	}
	return list
}

func (d Description) fact(i int) fact {
	if i >= len(d.facts) {
		return fact{}
	}
	return d.facts[i]
}

// beside writes the fact as it is shown next to another. A long list leaves out the items that both have.
func (f fact) beside(other fact) string {
	const fewItems, longest = 10, 2000
	if f.secret && len(f.items) > 0 {
		return Hidden
	}
	items := f.items
	if max(len(items), len(other.items)) > fewItems {
		common := map[string]bool{}
		for _, item := range other.items {
			common[item] = true
		}
		if items = slices.DeleteFunc(slices.Clone(items), func(item string) bool { return common[item] }); len(items) < len(f.items) {
			items = append(items, fmt.Sprintf("and %d unchanged", len(f.items)-len(items)))
		}
	}
	return Clip(strings.TrimPrefix(strings.Join(items, ", "), "and "), longest)
}

// Describe implements Described.
func (u *User) Describe() Description {
	return Description{OfUser, u.ID, u.Name, 0, []fact{
		plain("name", u.Name), plain("groupId", u.Group), plain("admin", u.Admin),
		plain("issuer", u.Identity.Issuer), plain("subject", u.Identity.Subject),
	}}
}

// Describe implements Described.
func (k *Key) Describe() Description {
	teams := fact{field: "teams"}
	for _, m := range k.Teams {
		teams.items = append(teams.items, fmt.Sprint(m.Role, " in ", m.Team))
	}
	return Description{OfKey, k.User, keyName(k.ID, k.Title), 0, []fact{
		plain("role", k.Most()), timed("expiresAt", k.Expires), listed("from", k.From), plain("confined", k.Confined),
		plain("session", k.Session), plain("admin", k.Admin), teams,
	}}
}

func keyName(id KeyID, title string) string { return strings.TrimSpace(fmt.Sprint(id, " ", title)) }

// Describe implements Described.
func (k *AgentKey) Describe() Description {
	return Description{OfAgentKey, System, keyName(k.ID, k.Title), 0, []fact{
		listed("from", k.From), listed("scripts", k.Scripts), listed("owners", k.Owners),
	}}
}

// Describe implements Described.
func (m *Membership) Describe() Description {
	return Description{OfMember, m.Team, "", m.User, []fact{plain("userId", m.User), plain("role", m.Role)}}
}

// Describe implements Described.
func (g *Group) Describe() Description {
	l := g.Limits
	return Description{OfGroup, System, g.Title, 0, []fact{
		plain("title", g.Title), plain("maxTimeout", l.MaxTimeout), plain("defaultTimeout", l.DefaultTimeout), plain("maxSize", l.MaxSize),
		plain("maxFailures", l.MaxFailures), plain("maxJobs", l.MaxJobs), plain("maxTimers", l.MaxTimers),
		plain("priority", l.Priority), plain("truncate", l.Truncate),
	}}
}

// Describe implements Described.
func (f *Folder) Describe() Description {
	return Description{OfFolder, f.User, f.Title, 0, []fact{plain("title", f.Title), listed("channels", f.Channels)}}
}

// Describe implements Described.
func (c *Calendar) Describe() Description {
	spans := fact{field: "spans"}
	for _, span := range c.Spans {
		spans.items = append(spans.items, span.Format(time.UTC))
	}
	return Description{OfCalendar, c.User, c.Name, 0, []fact{listed("days", c.Days), spans}}
}

// Describe implements Described.
func (s *Secret) Describe() Description {
	return Description{OfSecret, s.User, s.Name, 0, []fact{private("value", s.Value), listed("hosts", s.Hosts)}}
}

// Describe implements Described.
func (d *Destination) Describe() Description {
	login := d.OAuth2
	return Description{OfDestination, d.User, d.Name, 0, []fact{
		listed("hosts", d.Hosts), plain("concurrency", d.Concurrency), plain("rate", d.Rate), private("proxy", d.Proxy),
		private("oauth2.tokenUrl", login.TokenURL), private("oauth2.clientId", login.ClientID), private("oauth2.clientSecret", login.ClientSecret),
		private("oauth2.scopes", strings.Join(login.Scopes, " ")), private("oauth2.audience", login.Audience),
		private("tls.ca", d.TLS.CA), private("tls.cert", d.TLS.Cert), private("tls.key", d.TLS.Key),
	}}
}

// Describe implements Described.
func (c *Channel) Describe() Description {
	return Description{OfChannel, c.User, cmp.Or(c.Name, fmt.Sprint(c.ID)), 0, []fact{
		plain("name", c.Name), plain("kind", c.Kind), private("target", c.Target), listed("events", c.Events.Names()), plain("onlyNamed", c.OnlyNamed),
		private("template", c.Template), private("endpoint", c.Endpoint),
	}}
}
