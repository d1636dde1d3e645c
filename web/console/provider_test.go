package console_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"carillon/job"
	"carillon/node"
	"carillon/service/servicetest"
	"carillon/sso"
	"carillon/testenv"
	"carillon/web/console"
)

// clientSecret has characters that must be escaped in a login.
const clientSecret = "s3cret +/=%:&"

// tlsProxy is the public URL of a site behind a proxy that ends TLS. Nothing is sent to it.
const tlsProxy = "https://cron.example"

// company is a site whose people sign in through npm's oidc-provider.
type company struct {
	*site
	issuer       string
	stopProvider func()
	settings     func(*node.Config)
	log          *logBuffer
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBuffer) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func startCompany(t *testing.T, options ...func(*node.Config)) *company {
	const dir = "testdata/provider"
	testenv.Need(t, "node")
	if _, err := os.Stat(dir + "/node_modules/oidc-provider"); err != nil {
		testenv.Missing(t, "oidc-provider (npm ci --prefix web/console/"+dir+")")
	}
	server := httptest.NewUnstartedServer(nil)
	c := &company{site: &site{TB: t, url: "http://" + server.Listener.Addr().String()}, log: new(logBuffer)}

	provider := exec.Command("node", dir+"/provider.js", clientSecret, c.url+sso.CallbackPath, tlsProxy+sso.CallbackPath)
	provider.Stderr = t.Output()
	in, err := provider.StdinPipe()
	c.check(err)
	out, err := provider.StdoutPipe()
	c.check(err)
	c.check(provider.Start())
	c.stopProvider = sync.OnceFunc(func() {
		in.Close()
		_ = provider.Wait() // What went wrong in it is in the test's output.
	})
	t.Cleanup(c.stopProvider)
	line, err := bufio.NewReader(out).ReadString('\n')
	c.check(err)
	c.issuer = strings.TrimSpace(line)

	c.settings = func(config *node.Config) {
		config.Notify.PublicURL, config.Log = c.url, slog.New(slog.NewTextHandler(c.log, nil))
		config.SignIn = sso.Config{
			Issuer: c.issuer, ClientID: "carillon", ClientSecret: clientSecret, GroupsClaim: "groups", Session: time.Hour,
			Rules: []sso.Rule{
				{Group: "staff", Team: "billing", Role: job.RoleViewer},
				{Group: "/eng/billing devs", Team: "billing", Role: job.RoleEditor},
				{Group: "leads", Team: "billing", Role: job.RoleOwner},
				{Group: "root"},
			},
		}
	}
	c.Node = servicetest.Start(t, append([]func(*node.Config){c.settings}, options...)...)
	c.admin = c.Admin(t)
	server.Config.Handler = console.New(c.Service, slog.New(slog.NewTextHandler(t.Output(), nil)))
	server.Start()
	t.Cleanup(func() {
		server.Close()
		if strings.Contains(c.log.String(), "s3cret") {
			t.Errorf("the log has the client's secret:\n%s", c.log)
		}
	})
	return c
}

type person struct {
	Name   string   `json:"preferred_username,omitempty"`
	Groups []string `json:"groups"`
}

// providerOrders say how the provider is to behave. By itself it gives names and groups only through userinfo.
type providerOrders struct {
	People map[string]person `json:"people"` // By subject.
	// IDToken and UserInfo are JSON objects of claims to put in.
	IDToken  json.RawMessage `json:"idToken,omitempty"`
	UserInfo json.RawMessage `json:"userinfo,omitempty"`
	// Hold has it show the address of the callback, in place of going there.
	Hold bool `json:"hold"`
}

// alice has one person, whose subject is "a".
func alice(groups ...string) providerOrders {
	return providerOrders{People: map[string]person{"a": {"alice", groups}}}
}

type providerRecord struct {
	TokenRequests int
	LastRefusal   string
}

func (c *company) order(orders providerOrders) {
	body, err := json.Marshal(orders)
	c.check(err)
	c.callProvider(http.MethodPut, body)
}

func (c *company) record() providerRecord { return c.callProvider(http.MethodGet, nil) }

func (c *company) callProvider(method string, body []byte) (record providerRecord) {
	request, err := http.NewRequestWithContext(c.Context(), method, c.issuer+"/test", bytes.NewReader(body))
	c.check(err)
	response, err := http.DefaultClient.Do(request)
	c.check(err)
	defer response.Body.Close()
	c.check(json.NewDecoder(response.Body).Decode(&record))
	return record
}

// users maps names to users.
func (c *company) users() map[string]job.User {
	users, err := c.Service.Users(c.Context(), c.admin)
	c.check(err)
	byName := map[string]job.User{}
	for _, u := range users {
		byName[u.Name] = u.User
	}
	return byName
}

// signInAs goes from the sign-in page through the provider's.
func (b *tab) signInAs(subject string) {
	b.Helper()
	b.follow("#provider")
	b.expect("h1", "Who are you?")
	b.fill("who", subject)
	b.follow("button")
}

func (b *tab) cookies(prefix string) (found []*network.Cookie) {
	all, err := chromedp.Call(b.ctx, network.GetCookies, network.GetCookiesParams{URLs: []string{b.url + "/ui/"}})
	b.check(err)
	for _, cookie := range all.Cookies {
		if strings.HasPrefix(cookie.Name, prefix) {
			found = append(found, cookie)
		}
	}
	return found
}

// outlastSession drops the session's cookie, as the browser does when its time is up.
func (b *tab) outlastSession() {
	_, err := chromedp.Call(b.ctx, network.DeleteCookies, network.DeleteCookiesParams{Name: "carillon_session", URL: b.url + "/ui/"})
	b.check(err)
}

// visit is send for a whole address, which may be the provider's.
func (a *agent) visit(method, address, form string) answer {
	elsewhere := *a
	elsewhere.site = &site{TB: a.TB}
	return elsewhere.send(method, address, form)
}

// answerFor begins a sign-in, and gives the query with which the provider sends the agent back.
func (a *agent) answerFor(subject, next string) url.Values {
	a.Helper()
	at, err := url.Parse(a.url + "/ui/login/provider?" + url.Values{"next": {next}}.Encode())
	a.check(err)
	for at.Path != sso.CallbackPath {
		method, form := http.MethodGet, ""
		if strings.HasPrefix(at.Path, "/interaction/") {
			method, form = http.MethodPost, "who="+subject
		}
		at, err = at.Parse(a.visit(method, at.String(), form).expect(a, http.StatusSeeOther).header.Get("Location"))
		a.check(err)
	}
	return at.Query()
}

func (a *agent) bringBack(query url.Values) answer {
	return a.get(sso.CallbackPath + "?" + query.Encode())
}

func (a *agent) signInAs(subject string) answer {
	a.Helper()
	return a.bringBack(a.answerFor(subject, ""))
}
