package web_test

import (
	"fmt"
	"net/http"
	"testing"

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
