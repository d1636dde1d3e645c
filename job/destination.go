package job

import (
	"reflect"
	"slices"
	"strings"
	"time"
)

// Destination says how to reach one server, and how much it can take. A Destination reached through a
// pointer is shared and must not be changed.
type Destination struct {
	User UserID `cbor:"1,keyasint,omitzero" since:"2"`
	Name string `cbor:"2,keyasint,omitzero" since:"2"`
	// Hosts are those that its jobs may call. It may be empty, for any, only if there is no login.
	Hosts Hosts `cbor:"3,keyasint,omitzero" since:"2"`
	// Concurrency bounds the requests that are open at once, and Rate those that start in a second. Both
	// hold for the whole cluster, and 0 is no bound.
	Concurrency int32   `cbor:"4,keyasint,omitzero" since:"2"`
	Rate        float64 `cbor:"5,keyasint,omitzero" since:"2"`
	// Proxy is a URL, which may hold a login.
	Proxy    string         `cbor:"6,keyasint,omitzero" since:"2"`
	OAuth2   OAuth2         `cbor:"7,keyasint,omitzero" since:"2"`
	TLS      DestinationTLS `cbor:"8,keyasint,omitzero" since:"2"`
	Revision Revision       `cbor:"9,keyasint,omitzero" since:"2"`
}

// OAuth2 is a login by the client credentials grant. There is none if TokenURL is empty.
type OAuth2 struct {
	TokenURL string `cbor:"1,keyasint,omitzero" since:"2"`
	ClientID string `cbor:"2,keyasint,omitzero" since:"2"`
	// ClientSecret may be %secret:NAME%, as far as Access.ClientSecret allows.
	ClientSecret string   `cbor:"3,keyasint,omitzero" since:"2"`
	Scopes       []string `cbor:"4,keyasint,omitzero" since:"2"`
	// Audience is sent as the parameter of that name, which some providers need.
	Audience string `cbor:"5,keyasint,omitzero" since:"2"`
}

// DestinationTLS holds PEM texts. CA takes the place of the system's authorities.
type DestinationTLS struct {
	CA   string `cbor:"1,keyasint,omitzero" since:"2"`
	Cert string `cbor:"2,keyasint,omitzero" since:"2"`
	Key  string `cbor:"3,keyasint,omitzero" since:"2"`
}

// Heading says whose the destination is.
func (d *Destination) Heading() Heading[string] {
	return Heading[string]{Noun: "destination", Most: 1000, Owner: d.User, Key: d.Name, Revision: &d.Revision}
}

// Compare orders destinations by name.
func (d *Destination) Compare(other *Destination) int { return strings.Compare(d.Name, other.Name) }

// Equal reports whether two destinations have the same settings.
func (d *Destination) Equal(other *Destination) bool {
	a, b := *d, *other
	a.Hosts, b.Hosts, a.OAuth2.Scopes, b.OAuth2.Scopes = nil, nil, nil, nil
	return slices.Equal(d.Hosts, other.Hosts) && slices.Equal(d.OAuth2.Scopes, other.OAuth2.Scopes) && reflect.DeepEqual(a, b)
}

// Limited reports whether runs have to take turns. d may be nil.
func (d *Destination) Limited() bool { return d != nil && (d.Concurrency > 0 || d.Rate > 0) }

// Spacing is the time between two starts at the destination's rate, or 0 if it has none.
func (d *Destination) Spacing() time.Duration {
	if d.Rate <= 0 {
		return 0
	}
	return time.Duration(float64(time.Second) / d.Rate)
}

// SecretsUsed lists the secrets that the destination names.
func (d *Destination) SecretsUsed() []string { return SecretsIn(d.OAuth2.ClientSecret) }

// NoDestination is the answer for a destination that its user does not have.
func NoDestination(name string) *Error {
	return Errorf(CodeNotFound, "there is no destination named %s", name)
}
