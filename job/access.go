package job

import (
	"cmp"
	"slices"
	"strings"
)

// Access is what a request needs of its owner's things, as they stood at one moment. A nil one holds nothing.
type Access struct {
	// Destination is nil if the job names none, or one that does not exist.
	Destination *Destination
	// Secrets are those that the job or its destination names, as far as they exist.
	Secrets []*Secret
	// TokenKey is set if the job has an audience or awaits its result.
	TokenKey *TokenKey
}

// Secret finds one of the secrets, or nil.
func (a *Access) Secret(name string) *Secret {
	if a != nil {
		if i := slices.IndexFunc(a.Secrets, func(s *Secret) bool { return s.Name == name }); i >= 0 {
			return a.Secrets[i]
		}
	}
	return nil
}

// Hide adds the secrets' values and the destination's logins to b.
func (a *Access) Hide(b Blanker) Blanker {
	if a == nil {
		return b
	}
	for _, s := range a.Secrets {
		b = b.With(s.Value)
	}
	if d := a.Destination; d != nil && !IsSecretReference(d.OAuth2.ClientSecret) {
		b = b.With(d.OAuth2.ClientSecret)
	}
	if d := a.Destination; d != nil && strings.Contains(d.Proxy, "@") {
		proxy, _ := ParseURL(d.Proxy) // It was checked as it was stored.
		b = b.With(cmp.Or(proxy.Password, proxy.User))
	}
	return b
}

// Via is the destination, or nil.
func (a *Access) Via() *Destination {
	if a == nil {
		return nil
	}
	return a.Destination
}

// Revision is the newest among the things, so it changes whenever one of them does.
func (a *Access) Revision() (newest Revision) {
	if a == nil {
		return 0
	}
	if a.Destination != nil {
		newest = a.Destination.Revision
	}
	if a.TokenKey != nil {
		newest = max(newest, a.TokenKey.Revision)
	}
	for _, s := range a.Secrets {
		newest = max(newest, s.Revision)
	}
	return newest
}
