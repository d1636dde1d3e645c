package web_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"carillon/agent/wire"
	"carillon/web"
	"carillon/web/api"
	"carillon/web/client"
)

var agentRoutes = []string{string(wire.Announce), string(wire.Alive), string(wire.Poll), string(wire.Claim), string(wire.Report)}

func TestAnAgentKeyOpensTheAgentsRoutesAndNoOthers(t *testing.T) {
	s := newSite(t, web.Config{})
	alice, key := s.newTenant("alice"), must(s.admin.CreateAgentKey(t.Context(), api.AgentKey{Scripts: []string{"*"}, Owners: []string{"alice"}}))
	for _, path := range agentRoutes {
		for _, other := range []string{s.node.AdminKey, alice.key, ""} {
			if got := s.send(other, "POST "+path, "\xa0"); got.status != http.StatusUnauthorized {
				t.Errorf("%s with the key %.8s: got %d %s", path, other, got.status, got.body)
			}
		}
	}
	hello := wire.Announcement{Caller: wire.Caller{Process: 1}, Name: "any"}
	announce := func(key string) (wire.Welcome, error) {
		return client.CallAsAgent(t.Context(), s.admin.WithKey(key), wire.Announce, hello)
	}
	if welcome := must(announce(key.Secret)); !strings.HasPrefix(welcome.Name, "any-") {
		t.Errorf("an agent that asked for a member's name is called %s", welcome.Name)
	}
	if _, err := announce(must(s.admin.CreateAgentKey(t.Context(), api.AgentKey{From: []string{"192.0.2.0/24"}})).Secret); !client.Is(err, api.Forbidden) {
		t.Errorf("from another address it got %v", err)
	}
	if got := s.send(key.Secret, "POST "+agentRoutes[0], strings.Repeat("x", wire.MaxBytes+1)); got.status != http.StatusRequestEntityTooLarge {
		t.Errorf("a large body got %d %s", got.status, got.body)
	}
	if got := s.send(key.Secret, "POST "+agentRoutes[0], "\xa1\x18\x63\x01"); got.status != http.StatusBadRequest || !strings.Contains(got.body, "newer") {
		t.Errorf("an unknown field got %d %s", got.status, got.body)
	}
	s.await("the rate to be limited", func() bool { _, err := announce(key.Secret); return client.Is(err, api.Limit) })

	revoked := must(s.admin.CreateAgentKey(t.Context(), api.AgentKey{}))
	s.ok(fmt.Sprint("DELETE /agent-keys/", revoked.KeyID), "")
	if _, err := announce(revoked.Secret); !client.Is(err, api.Unauthenticated) {
		t.Errorf("a revoked key got %v", err)
	}
	for _, p := range s.probes() { // So many wrong keys come to be refused for their number.
		if got := s.send(key.Secret, alice.fill.Replace(p.request), alice.fill.Replace(p.body)); got.status != 401 && got.status != 429 {
			t.Errorf("%s: got %d %s", p.request, got.status, got.body)
		}
	}
}

func TestAnAgentKeyIsChecked(t *testing.T) {
	s := newSite(t, web.Config{})
	s.refused("PUT /agent-keys", `{"key":{"owners":["nobody"]}}`, 400, "owners")
	s.refused("PUT /agent-keys", `{"key":{"scripts":["a[b"]}}`, 400, "scripts")
	s.refused("PUT /agent-keys", `{"key":{"scripts":[" "]}}`, 400, "scripts")
	s.refused("PUT /agent-keys", `{"key":{"from":["here"]}}`, 400, "from")
	s.refused("DELETE /agent-keys/1", "", 404, "") // It is the administrator's own key.
}

func TestAnAgentKeyHasAtMostItsMakersRights(t *testing.T) {
	s := newSite(t, web.Config{})
	brief := must(s.admin.CreateKey(t.Context(), api.Key{ExpiresAt: time.Now().Unix() + 3600})).Secret
	local := must(s.admin.CreateKey(t.Context(), api.Key{From: []string{"127.0.0.0/8"}})).Secret
	for _, c := range []struct {
		maker, from string
		status      int
		says        string
	}{
		{brief, `[]`, http.StatusForbidden, "this one expires"},
		{local, `[]`, http.StatusForbidden, "every address"},
		{local, `["127.0.0.1","192.0.2.0/24"]`, http.StatusForbidden, "all of 192.0.2.0/24"},
		{local, `["127.0.0.1"]`, http.StatusOK, "crl_agent_"},
	} {
		if got := s.send(c.maker, "PUT /agent-keys", `{"key":{"from":`+c.from+`}}`); got.status != c.status || !strings.Contains(got.body, c.says) {
			t.Errorf("from %s: got %d %s, want %d and %q", c.from, got.status, got.body, c.status, c.says)
		}
	}
}
