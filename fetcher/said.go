package fetcher

import (
	"cmp"
	"encoding/base64"
	"strings"

	"carillon/job"
	"carillon/job/token"
)

// said is what a run's requests have held so far. A later request repeats the UUIDs, and answers are searched for the rest.
type said struct {
	uuids  job.UUIDs
	tokens job.Blanker
	logins job.Blanker // Those of proxies, those that hold a secret, and the callback's token.
}

// blanker hides every secret, token and login that the run has had so far.
func (c *call) blanker() job.Blanker {
	if c.opts != nil && c.opts.tokenFor != nil { // Its answer is shown to nobody, and must stay as it came.
		return job.Blanker{}
	}
	return c.task.Access.Hide(c.said.tokens.And(c.said.logins))
}

// checkRedirect keeps a token from another origin, if a server has repeated it in a redirect's URL.
func (s *said) checkRedirect(h hop) error {
	if h.foreign && s.tokens.BlankString(h.url) != h.url {
		return &job.Refusal{Message: "a redirect repeats a token, which may not go to another host"}
	}
	return nil
}

// proxyLogins lists the forms of the login in a Proxy-Authorization header.
func proxyLogins(header string) []string {
	encoded, ok := strings.CutPrefix(header, "Basic ")
	if !ok {
		return nil
	}
	login, _ := base64.StdEncoding.DecodeString(encoded) // We have encoded it ourselves.
	user, password, _ := strings.Cut(string(login), ":")
	return []string{encoded, cmp.Or(password, user)}
}

var errNoTokenKey = &job.Refusal{Message: "the cluster has no key to sign tokens with; `carillon cluster rotate-token-key` makes one"}

// callbackURL is where the target is to bring the run's result, or is empty if none is awaited. That of a test
// run names no run, so it is taken and changes nothing.
func (c *call) callbackURL() (string, error) {
	switch access := c.task.Access; {
	case c.task.Job.AwaitResult == 0:
		return "", nil
	case access == nil || access.TokenKey == nil:
		return "", errNoTokenKey
	}
	secret := token.ForCallback(c.task.Access.TokenKey, c.task.Callback)
	c.said.logins = c.said.logins.With(secret)
	return cmp.Or(c.f.publicURL, c.f.ownURL) + "/ping/" + secret, nil
}

// signToken returns the token for a request that leaves in the given second, if it is to carry one.
func (c *call) signToken(h hop, second int64) (string, error) {
	j, access := c.task.Job, c.task.Access
	if j.TokenAudience == "" || h.foreign {
		return "", nil
	}
	if access == nil || access.TokenKey == nil {
		return "", errNoTokenKey
	}
	issuer := token.Issuer(c.f.publicURL, access.TokenKey)
	if c.isTest() {
		return token.Sign(access.TokenKey, token.ForTest(j, issuer, second))
	}
	return token.Sign(access.TokenKey, token.ForRun(&c.task, issuer, second))
}
