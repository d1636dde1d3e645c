package sso

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"carillon/job"
)

// The console's tests take the whole flow through a real provider. These are of what comes before and after it.

func TestRules(t *testing.T) {
	for text, want := range map[string]Rule{
		"ops=admin":                       {Group: "ops"},
		"/eng/Web devs = web : Editor":    {"/eng/Web devs", "web", job.RoleEditor},
		"CN=ops,DC=example=eu:web:viewer": {"CN=ops,DC=example", "eu:web", job.RoleViewer},
		"org:team=admin:owner":            {"org:team", "admin", job.RoleOwner},
	} {
		if got, err := ParseRule(text); got != want || err != nil {
			t.Errorf("%q gives %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{"ops", "=admin", "ops=web", "ops=:owner", "ops=web:admin", "ops=web:none", "ops=editor"} {
		if got, err := ParseRule(text); err == nil {
			t.Errorf("%q gives %+v", text, got)
		}
	}
}

func FuzzRule(f *testing.F) {
	f.Add("a=b=c:d:owner")
	f.Add("a = ADMIN")
	f.Fuzz(func(t *testing.T, text string) {
		rule, err := ParseRule(text)
		if err != nil {
			return
		}
		written := fmt.Sprintf("%s=%s:%s", rule.Group, rule.Team, rule.Role)
		if rule.Team == "" {
			written = rule.Group + "=admin"
		}
		if again, err := ParseRule(written); again != rule || err != nil || rule.Group == "" {
			t.Errorf("%q gives %+v, and then %+v, %v", text, rule, again, err)
		}
	})
}

func TestATicketIsGoodOnlyWholeAndInTime(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	ticket := NewTicket("/ui/a.b", now)
	answer := url.Values{"state": {ticket.State()}}
	if ticket.Next() != "/ui/a.b" || !ticket.Awaits(answer, now.Add(TicketLife)) || ticket.Awaits(answer, now.Add(TicketLife+time.Second)) {
		t.Errorf("%s is misread", ticket)
	}
	changed := ticket + "c"
	if changed.Awaits(answer, now) || Ticket("").Awaits(url.Values{"state": {Ticket("").State()}}, now) {
		t.Error("another ticket awaits the answer")
	}
}

func TestClaims(t *testing.T) {
	var c claims
	if err := json.Unmarshal([]byte(`{"a": ["x"], "hd": "x", "realm": {"roles": ["x"]}, "https://e.example/g": ["x"], "n": null, "o": [{}],
		"preferred_username": "\u200b", "email": " al\u202eice\n\u001b b "}`), &c); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]bool{"a": true, "hd": true, "realm.roles": true, "https://e.example/g": true, "n": false, "o": false, "realm": false, "z": false} {
		if groups, ok := c.groups(name); ok != want || ok && !slices.Equal(groups, []string{"x"}) {
			t.Errorf("%s gives %q, %t", name, groups, ok)
		}
	}
	if c.name() != "alice b" || userName("1") != "user-1" {
		t.Errorf("the names are %q and %q", c.name(), userName("1"))
	}
}

func TestDiscovery(t *testing.T) {
	var calls atomic.Int32
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		own := "https://" + r.Host + strings.TrimSuffix(r.URL.Path, "/.well-known/openid-configuration")
		issuer, auth := own, own+"/auth"
		switch filepath.Base(own) {
		case "slash":
			issuer += "/"
		case "script":
			auth = "javascript:alert(1)"
		case "huge":
			fmt.Fprint(w, strings.Repeat(" ", maxAnswer))
		}
		fmt.Fprintf(w, `{"issuer": %q, "authorization_endpoint": %q, "scopes_supported": ["openid", "email", "phone"]}`, issuer, auth)
	}))
	defer server.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	open := func(path, ca string) *Provider {
		p, err := New(Config{Issuer: server.URL + path, CAFile: ca}, "https://cron.example", slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(p.Close)
		return p
	}

	p, began := open("/good", ca), time.Now()
	var callers sync.WaitGroup
	for range 50 {
		callers.Go(func() {
			if to, err := p.Begin(t.Context(), NewTicket("", began)); !strings.Contains(to, "scope=openid+email&") {
				t.Errorf("the browser goes to %q: %v", to, err)
			}
		})
	}
	callers.Wait()
	if n := calls.Load(); n > 1+int32(time.Since(began)/freshFor) {
		t.Errorf("the provider was called %d times", n)
	}
	for want, p := range map[string]*Provider{
		"unknown authority": open("/good", ""), "must be exactly that": open("/slash", ca), "is not https": open("/script", ca), "too large": open("/huge", ca),
	} {
		if err := p.Reach(t.Context()); !job.Is(err, job.CodeUnavailable) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
