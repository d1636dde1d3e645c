package console_test

import (
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"carillon/job"
	"carillon/node"
	"carillon/service"
	"carillon/service/servicetest"
	"carillon/sso"
)

func sessionIn(t *testing.T, a answer) *http.Cookie {
	t.Helper()
	for _, cookie := range (&http.Response{Header: a.expect(t, http.StatusSeeOther).header}).Cookies() {
		if cookie.Name == "carillon_session" {
			return cookie
		}
	}
	t.Fatalf("there is no session in %v", a.header)
	return nil
}

func (c *company) resume(session *http.Cookie) (service.Caller, error) {
	return c.Service.Resume(c.Context(), session.Value, netip.IPv6Loopback())
}

func TestEachFaultInAProvidersAnswerIsRefused(t *testing.T) {
	t.Parallel()
	c := startCompany(t)
	for _, fault := range []struct {
		idToken, userinfo string
		edit              func(url.Values)
		want              string
	}{
		{idToken: `{"azp": "payroll"}`, want: `its azp is "payroll"`},
		{idToken: `{"aud": ["carillon", "payroll"]}`, want: `its azp is ""`},
		{idToken: `{"exp": 1000}`, want: "token is expired"},
		{idToken: `{"nonce": "other"}`, want: "its nonce is another"},
		{idToken: `{"iss": "https://other.example"}`, want: "issued by a different provider"},
		{idToken: `{"sub": ""}`, want: "no usable subject"},
		{userinfo: `{"sub": "b"}`, want: "about another person"},
		{userinfo: `{"groups": null}`, want: "no names in the claim 'groups'"},
		{idToken: `{"groups": []}`, want: "none of your groups"},
		{idToken: `{"_claim_names": {"groups": "src1"}, "_claim_sources": {"src1": {}}}`, userinfo: `{"groups": null}`, want: "left your groups out"},
		{edit: func(q url.Values) { q.Set("iss", "https://other.example") }, want: "from another provider"},
		{edit: func(q url.Values) { q.Del("iss") }, want: "which provider it is from"},
		{edit: func(q url.Values) { q.Set("code", c.agent().answerFor("a", "").Get("code")) }, want: "invalid_grant"},
	} {
		orders := alice("staff")
		orders.IDToken, orders.UserInfo = json.RawMessage(fault.idToken), json.RawMessage(fault.userinfo)
		c.order(orders)
		a := c.agent()
		query := a.answerFor("a", "")
		if fault.edit != nil {
			fault.edit(query)
		}
		a.bringBack(query).expect(t, http.StatusForbidden, html.EscapeString(fault.want))
	}
	if why := c.record().LastRefusal; why != "PKCE verification failed" {
		t.Errorf("another browser's code was refused with %q", why)
	}
	c.agent().signInAs("").expect(t, http.StatusForbidden, "access_denied &lt;b&gt;Nobody&lt;/b&gt; was named")
	c.order(alice("sales"))
	c.agent().signInAs("a").expect(t, http.StatusForbidden)
	if users := c.users(); len(users) != 1 || !strings.Contains(c.log.String(), `name=alice subject=a groups="[\"sales\"]"`) {
		t.Errorf("the users are %v, and the log is\n%s", users, c.log)
	}
}

func TestTwoTabsSignInAtOnceAcrossNodes(t *testing.T) {
	t.Parallel()
	c := startCompany(t, func(config *node.Config) { config.Cluster.Name = "first" })
	second := serveConsole(t, servicetest.Start(t, c.settings, func(config *node.Config) {
		config.Cluster.Name, config.Cluster.Join, config.Cluster.KeyFile = "second", []string{c.Cluster.Addr()}, c.Cluster.KeyPath()
		config.ShutdownWait = time.Second
	}))
	c.order(alice("root"))
	a := c.agent()
	wanted := map[string]string{"/ui/jobs?q=a%26b": "/ui/jobs?q=a%26b", "/ui/cluster": "/ui/cluster", "//other.example/x": "/ui/", "/ui/../keys": "/ui/"}
	answers := map[string]url.Values{}
	for next := range wanted {
		answers[next] = a.answerFor("a", next)
	}
	for next, query := range answers {
		back := a.visit(http.MethodGet, second+"/ui/login/callback?"+query.Encode(), "").expect(t, http.StatusSeeOther)
		if to := back.header.Get("Location"); to != wanted[next] {
			t.Errorf("next=%s leads to %s", next, to)
		}
	}
	a.get("/ui/cluster").expect(t, http.StatusOK, "second")
	if users := c.users(); len(users) != 2 || users["alice"].Admin {
		t.Errorf("the users are %v", users)
	}

	for range 100 {
		a.get("/ui/login/provider").expect(t, http.StatusSeeOther)
	}
	page, _ := url.Parse(c.url + "/ui/")
	if size := len(fmt.Sprint(a.client.Jar.Cookies(page))); size > 5000 {
		t.Errorf("sign-ins that were given up have left %d bytes of cookies", size)
	}
}

func TestAProvidersRolesLiveOnlyInItsSessions(t *testing.T) {
	t.Parallel()
	c := startCompany(t)
	c.order(alice("leads", "root"))
	first := sessionIn(t, c.agent().signInAs("a"))
	if first.MaxAge >= 3600 || first.MaxAge < 3300 {
		t.Errorf("the cookie lasts %d s", first.MaxAge)
	}
	her, err := c.resume(first)
	c.check(err)
	team := c.users()["billing"].ID
	own, _ := c.addKey(her, job.Key{Title: "own"})
	teams, _ := c.addKey(her.As(team), job.Key{Title: "CI"})
	if !her.Admin() || own.Admin() || own.As(team).Role() != job.NoRole || teams.Role() != job.RoleOwner || teams.Key.Expires != 0 {
		t.Errorf("she has %+v, her key %+v, and the team's key %+v", her.Rights, own.Rights, teams.Key)
	}
	if keys, err := c.Service.Keys(t.Context(), her); err != nil || len(keys) != 1 {
		t.Errorf("her keys are %+v: %v", keys, err)
	}
	for _, secret := range []string{first.Value, first.Value[strings.LastIndex(first.Value, ".")+1:]} {
		if _, err := c.Service.Authenticate(t.Context(), secret, netip.IPv6Loopback()); err == nil {
			t.Error("her session passes for an API key")
		}
	}

	var warnings service.Warnings
	owner := c.admin.As(team).WarnedIn(&warnings)
	if err := c.Service.RemoveMember(t.Context(), owner, "alice"); !job.Is(err, job.CodeConflict) {
		t.Errorf("taking her out of the team gives %v", err)
	}
	_, _, err = c.Service.SetMember(t.Context(), owner, "alice", job.RoleViewer)
	if err != nil || !strings.Contains(fmt.Sprint(warnings.List), "still give them the role owner") {
		t.Errorf("making her a viewer warns of %v: %v", warnings.List, err)
	}

	c.order(alice("staff"))
	c.agent().signInAs("a").expect(t, http.StatusSeeOther)
	if _, err := c.Service.CreateJob(t.Context(), her.As(team), func(j *job.Job) error { j.URL = "http://127.0.0.1:1/"; return nil }); !job.Is(err, job.CodeForbidden) {
		t.Errorf("after a sign-in as a viewer, her older session makes a job: %v", err)
	}
	c.order(alice())
	c.agent().signInAs("a").expect(t, http.StatusForbidden)
	if _, err := c.resume(first); !job.Is(err, job.CodeUnauthenticated) {
		t.Errorf("after she was refused, her older session gives %v", err)
	}

	// Being deleted does not lead through the provider, which would make her again.
	c.order(alice("staff"))
	a := c.agent()
	a.signInAs("a")
	c.check(c.Service.DeleteUser(t.Context(), c.admin, her.User))
	for range 2 {
		if to := a.get("/ui/").expect(t, http.StatusSeeOther).header.Get("Location"); to != "/ui/login" {
			t.Errorf("she is sent to %s", to)
		}
	}

	c.check(c.Service.UpdateUser(t.Context(), c.admin.WarnedIn(&warnings), team, func(u *job.User) { u.Name = "invoices" }))
	if !strings.Contains(fmt.Sprint(warnings.List), "oidc-roles names the team billing") {
		t.Errorf("renaming the team warns of %v", warnings.List)
	}
}

func TestARuleForAnAddressNeedsItVerified(t *testing.T) {
	t.Parallel()
	secretFile := filepath.Join(t.TempDir(), "secret")
	c := startCompany(t, func(config *node.Config) {
		config.SignIn.GroupsClaim, config.SignIn.Rules = "email", []sso.Rule{{Group: "alice@example.com"}}
		config.SignIn.ClientSecret, config.SignIn.ClientSecretFile = "", secretFile
		if err := os.WriteFile(secretFile, []byte("\ufeff"+clientSecret+"\r\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	})
	c.order(providerOrders{IDToken: json.RawMessage(`{"email": "alice@example.com"}`)})
	c.agent().signInAs("a").expect(t, http.StatusForbidden, "has not verified")
	c.order(providerOrders{IDToken: json.RawMessage(`{"email": "alice@example.com", "email_verified": true}`)})
	sessionIn(t, c.agent().signInAs("a"))
}

func TestAKeptCookieEndsWithItsSession(t *testing.T) {
	t.Parallel()
	c := startCompany(t, func(config *node.Config) { config.SignIn.Session = 2 * time.Second })
	c.order(alice("leads"))
	session := sessionIn(t, c.agent().signInAs("a"))
	eventually(t, "the session to end", func() bool {
		_, err := c.resume(session)
		return job.Is(err, job.CodeUnauthenticated)
	})
}

func TestAStrangerCausesFewCallsToTheProvider(t *testing.T) {
	t.Parallel()
	c := startCompany(t)
	a := c.agent()
	eventually(t, "made-up codes to be cut off", func() bool {
		to, err := url.Parse(a.get("/ui/login/provider").header.Get("Location"))
		c.check(err)
		return a.bringBack(url.Values{"state": {to.Query().Get("state")}, "iss": {c.issuer}, "code": {"made-up"}}).status == http.StatusTooManyRequests
	})
	c.agentWith(c.AdminKey).get("/ui/jobs").expect(t, http.StatusOK)
}

func TestASignInsCookiesAreSecureIfThePublicURLIs(t *testing.T) {
	t.Parallel()
	for _, secure := range []bool{true, false} {
		c := startCompany(t, func(config *node.Config) {
			if secure {
				config.Notify.PublicURL = tlsProxy
			}
		})
		c.order(alice("staff"))
		a, kinds := c.agent(), map[string]bool{}
		for _, got := range []answer{a.get("/ui/login/provider"), a.signInAs("a")} {
			for _, cookie := range (&http.Response{Header: got.expect(t, http.StatusSeeOther).header}).Cookies() {
				kinds[strings.Split(cookie.Name, "_")[1]] = true
				if cookie.Secure != secure || !cookie.HttpOnly {
					t.Errorf("at %s a cookie is %s", c.Service.PublicURL(), cookie)
				}
			}
		}
		if !kinds["ticket"] || !kinds["session"] || !kinds["renew"] {
			t.Errorf("the cookies are %v", kinds)
		}
	}
}
