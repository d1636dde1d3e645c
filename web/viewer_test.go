package web_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"carillon/web"
	"carillon/web/api"
)

func TestAReadOnlyKeySeesNoValues(t *testing.T) {
	s := newSite(t, web.Config{})
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/garbled" {
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nSet-Cookie s3cret\r\n\r\n")
			conn.Close()
			return
		}
		w.Header().Set("Set-Cookie", "id=s3cret")
		http.Error(w, "s3cret", http.StatusBadGateway)
	}))
	defer target.Close()
	listed := func(path, secret string) string {
		return fmt.Sprintf(`{"name":%q,"url":"%s/%[1]s?code=%[3]s","requestMethod":1,"saveResponses":true,"notification":{"onFailure":true},
			"auth":{"enable":true,"user":%[3]q},"extendedData":{"body":"user[password]=%[3]s","headers":{"X-Vault":%[3]q,"Accept":%[3]q}}}`,
			path, target.URL, secret)
	}
	key := decode[api.KeyCreated](s.ok("PUT /keys", `{"key":{"readOnly":true}}`)).Secret
	requests := []string{"GET /jobs", "GET /jobs/export", "GET /history", "GET /alerts", "GET /overview"}
	for _, path := range []string{"plain", "garbled"} {
		id := s.create(listed(path, "s3cret"))
		run := fmt.Sprintf("GET /jobs/%d/history/%s", id, s.run(s.admin, id).Identifier)
		if got := s.ok(run, ""); !strings.Contains(got, "Set-Cookie") {
			t.Errorf("the owner sees only %s", got)
		}
		requests = append(requests, fmt.Sprint("GET /jobs/", id), fmt.Sprintf("GET /jobs/%d/history", id), run)
	}
	ask := func(request, body string) string {
		got := s.send(key, request, body)
		if got.status != http.StatusOK || strings.Contains(got.body, "s3cret") {
			t.Errorf("%s: %d %s", request, got.status, got.body)
		}
		return got.body
	}
	for _, request := range requests {
		ask(request, "")
	}
	s.holds(ask("GET /jobs?search=s3cret", ""), `{"jobs":[]}`)

	dryRun := func(job string) string { return ask("POST /jobs/apply", `{"dryRun":true,"jobs":[`+job+`]}`) }
	s.holds(dryRun(`{"name":"plain","url":"http://127.0.0.1:1/"}`), `{"updated":1}`)
	s.warns(dryRun(listed("plain", "guess")), "")
	for _, edit := range []*strings.Replacer{strings.NewReplacer(), strings.NewReplacer("?code", "?new=1&code", `"X-Vault"`, `"X-New":"1","X-Vault"`)} {
		if right, wrong := dryRun(edit.Replace(listed("plain", "s3cret"))), dryRun(edit.Replace(listed("plain", "guess"))); right != wrong {
			t.Errorf("a right guess gives %s, and a wrong one %s", right, wrong)
		}
	}
}
