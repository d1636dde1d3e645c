package web_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"carillon/job"
	"carillon/web"
	"carillon/web/api"
)

func TestKeys(t *testing.T) {
	s := newSite(t, web.Config{})
	near, far := must(s.admin.CreateKey(t.Context(), api.Key{From: []string{"127.0.0.1", "::1"}})), must(s.admin.CreateKey(t.Context(), api.Key{From: []string{"192.0.2.0/24"}}))
	if a, b := s.send(near.Secret, "GET /jobs", "").status, s.send(far.Secret, "GET /jobs", "").status; a != 200 || b != 403 {
		t.Errorf("got %d from a listed address and %d from another", a, b)
	}
	s.ok(fmt.Sprint("DELETE /keys/", near.KeyID), "")
	if got := s.send(near.Secret, "GET /jobs", ""); got.status != 401 {
		t.Errorf("a revoked key got %d", got.status)
	}
	s.refused("POST /keys/recover", `{"token":"wrong"}`, 401, "")
	s.await("a refusal of wrong keys", func() bool { return s.send("wrong", "GET /jobs", "").status == http.StatusTooManyRequests })
	s.ok("GET /jobs", "")
}

func TestAKeysRoleAndExpiry(t *testing.T) {
	s := newSite(t, web.Config{})
	now := time.Now().Unix()
	for members, field := range map[string]string{
		`"role":"editor","readOnly":true`: "readOnly", `"role":"viewer","readOnly":false`: "readOnly", `"role":"none"`: "role",
		fmt.Sprint(`"expiresAt":`, now-1): "expiresAt", fmt.Sprint(`"expiresAt":`, now*1000): "expiresAt", `"expiresAt":-1`: "expiresAt",
	} {
		s.refused("PUT /keys", `{"key":{`+members+`}}`, http.StatusBadRequest, field)
	}
	keyOf := func(maker, members string) (secret, me string) {
		secret = decode[api.KeyCreated](s.send(maker, "PUT /keys", `{"key":{`+members+`}}`).body).Secret
		return secret, s.send(secret, "GET /me", "").body
	}
	for members, want := range map[string]string{
		``: `{"role":"owner","readOnly":false,"expiresAt":0}`, `"readOnly":true`: `{"role":"viewer"}`, `"role":"viewer"`: `{"readOnly":true}`,
		`"role":"Operator","readOnly":false`: `{"role":"operator"}`,
	} {
		_, me := keyOf(s.node.AdminKey, members)
		s.holds(me, `{"key":`+want+`}`)
	}

	expiry := fmt.Sprint(`"expiresAt":`, now+4)
	short, _ := keyOf(s.node.AdminKey, expiry)
	_, me := keyOf(short, "")
	s.holds(me, `{"key":{`+expiry+`}}`)
	if got := s.send(short, "PUT /keys", fmt.Sprint(`{"key":{"expiresAt":`, now+5, `}}`)); got.status != http.StatusForbidden {
		t.Errorf("a key that outlasts its maker: %d %s", got.status, got.body)
	}
	s.await("the key's end", func() bool { return s.send(short, "GET /me", "").status == http.StatusUnauthorized })
	if keys := must(s.admin.Keys(t.Context())); !keys[len(keys)-1].Expired || keys[0].Expired {
		t.Errorf("the keys are %+v", keys)
	}
}

func TestTwoCallsAtOnceLeaveTheAdministratorAKey(t *testing.T) {
	s := newSite(t, web.Config{})
	made := must(s.admin.CreateKey(t.Context(), api.Key{}))
	brief := must(s.admin.CreateKey(t.Context(), api.Key{ExpiresAt: time.Now().Unix() + 3600})).Secret
	statuses := make(chan int)
	for _, id := range []job.KeyID{1, made.KeyID} {
		go func() { statuses <- s.send(brief, fmt.Sprint("DELETE /keys/", id), "").status }()
	}
	if a, b := <-statuses, <-statuses; min(a, b) != http.StatusOK || max(a, b) != http.StatusConflict {
		t.Errorf("the calls got %d and %d", a, b)
	}
}

func TestAnOperatorsPatchOnlySwitches(t *testing.T) {
	s := newSite(t, web.Config{})
	id := s.create(`{"url":"http://127.0.0.1:1/","enabled":true,"auth":{"password":"right"}}`)
	key := must(s.admin.CreateKey(t.Context(), api.Key{Role: "operator"})).Secret
	patch := func(members string) answer {
		return s.send(key, fmt.Sprint("PATCH /jobs/", id), `{"job":{`+members+`}}`)
	}
	right, wrong := patch(`"enabled":false,"auth":{"password":"right"}`), patch(`"enabled":false,"auth":{"password":"wrong"}`)
	if right.status != http.StatusForbidden || right.body != wrong.body || patch(`"enabled":null`).status != http.StatusForbidden {
		t.Errorf("a right guess gives %d %s, and a wrong one %s", right.status, right.body, wrong.body)
	}
	for _, enabled := range []string{`"enabled":false`, `"enabled":true`} {
		s.holds(patch(enabled).body, `{}`)
		s.holds(s.ok(fmt.Sprint("GET /jobs/", id), ""), `{"jobDetails":{`+enabled+`,"auth":{"password":"right"}}}`)
	}
}
