package sso

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"carillon/job"
)

// Bounds on a session's length. It is how long a person keeps a role after losing its group.
const (
	MinSession = time.Minute
	MaxSession = 24 * time.Hour
)

// Config holds a node's settings for sign-in. With no Issuer there is none.
type Config struct {
	Issuer   string
	ClientID string
	// A client with no secret is a public one, which PKCE alone protects.
	ClientSecret, ClientSecretFile string
	// Scopes are asked for beside "openid". With none, those of usualScopes that the provider offers are.
	Scopes      []string
	GroupsClaim string
	Rules       []Rule
	Session     time.Duration
	CAFile      string
}

// Check finds what is wrong with the settings, without opening a file or calling the provider.
func (c *Config) Check(publicURL string) error {
	if c.Issuer == "" {
		if c.ClientID+c.ClientSecret+c.ClientSecretFile+c.CAFile != "" || len(c.Scopes)+len(c.Rules) > 0 {
			return errors.New("the other oidc- settings have no effect without oidc-issuer")
		}
		return nil
	}
	switch public, err := url.Parse(publicURL); {
	case !protected(c.Issuer) || strings.ContainsAny(c.Issuer, "?#"):
		// The text is left out, as it may hold a password.
		return errors.New("oidc-issuer must be like https://login.example.com, with no login, query or fragment; http will do only on loopback")
	case strings.Contains(c.Issuer, "/.well-known/"):
		return errors.New("oidc-issuer must end before /.well-known/")
	case c.ClientID == "":
		return errors.New("oidc-issuer needs oidc-client-id")
	case publicURL == "":
		return errors.New("oidc-issuer needs public-url, since the provider sends people back to it")
	case err != nil || public.Path != "":
		return errors.New("oidc-issuer needs a public-url with no path, since the console is at /ui/")
	case c.ClientSecret != "" && c.ClientSecretFile != "":
		return errors.New("oidc-client-secret and oidc-client-secret-file are both set: give one")
	case c.GroupsClaim == "":
		return errors.New("oidc-groups-claim must not be empty")
	case len(c.Rules) == 0:
		return errors.New("oidc-issuer needs oidc-roles, such as GROUP=TEAM:editor, or nobody could sign in")
	case c.Session < MinSession || c.Session > MaxSession:
		return fmt.Errorf("oidc-session is %s; it must be from 1m to 24h", c.Session)
	}
	return nil
}

// protected reports whether nobody on the way can read or change what goes to an address.
func protected(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Host != "" && u.User == nil && (u.Scheme == "https" || u.Scheme == "http" && job.IsLoopback(u.Hostname()))
}

// Rule gives a group's people a role in a team. With no Team it makes them administrators.
type Rule struct {
	Group string
	Team  string
	Role  job.Role
}

// ParseRule reads GROUP=TEAM:ROLE or GROUP=admin. It works from the right, so a group's name may hold anything.
func ParseRule(text string) (Rule, error) {
	group, gives := cutLast(text, "=")
	if group != "" && strings.EqualFold(gives, "admin") {
		return Rule{Group: group}, nil
	}
	team, roleName := cutLast(gives, ":")
	if group == "" || team == "" {
		return Rule{}, fmt.Errorf("%.200q is neither GROUP=TEAM:ROLE nor GROUP=admin; a group with a comma in its name needs a list in the file", text)
	}
	role, err := job.ParseRole(roleName)
	if err := job.First(err, job.CheckText("team", team, job.MaxName)); err != nil {
		return Rule{}, fmt.Errorf("%.200q: %w", text, err)
	}
	return Rule{group, team, role}, nil
}

// cutLast splits text at the last separator, and trims both parts. Without a separator they are empty.
func cutLast(text, separator string) (before, after string) {
	i := strings.LastIndex(text, separator)
	if i < 0 {
		return "", ""
	}
	return strings.TrimSpace(text[:i]), strings.TrimSpace(text[i+len(separator):])
}

// RulesFor lists the rules that name one of the groups. Letter case counts, since two groups may differ only in that.
func (c *Config) RulesFor(groups []string) []Rule {
	return slices.DeleteFunc(slices.Clone(c.Rules), func(r Rule) bool { return !slices.Contains(groups, r.Group) })
}

// NamesTeam reports whether a rule gives a role in the team of that name.
func (c *Config) NamesTeam(name string) bool {
	return slices.ContainsFunc(c.Rules, func(r Rule) bool { return strings.EqualFold(r.Team, name) })
}
