package web_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"carillon/job"
	"carillon/web"
	"carillon/web/api"
)

// tenant is a user with one of everything. All of it is marked with their name.
type tenant struct {
	id            job.UserID
	key, readOnly string
	// fill puts the ids of the tenant's things into a path or a body.
	fill *strings.Replacer
}

func (s *site) newTenant(name string) tenant {
	ctx := s.Context()
	id := must(s.admin.CreateUser(ctx, api.User{Name: name}))
	full, readOnly := must(s.admin.As(id).CreateKey(ctx, api.Key{Title: name})), must(s.admin.As(id).CreateKey(ctx, api.Key{ReadOnly: true}))
	c := s.admin.WithKey(full.Secret)
	j := api.NewJob()
	j.Name, j.Title, j.URL, j.Enabled, j.SaveResponses = name, name, s.target+"/fail?who="+name+"&token=classified", true, true
	j.Notification.OnFailure, j.Auth.Password, j.Schedule.Cron = true, "classified", "0 0 29 2 *"
	j.ExtendedData.Headers["Authorization"] = "classified"
	jobID := must(c.CreateJob(ctx, j))
	entry := s.run(c, jobID)
	handle := must(c.StartTest(ctx, api.TestRequest{JobID: jobID}))
	s.await("the test run", func() bool { return must(c.TestRun(ctx, handle)).Done })
	must(c.SetSecret(ctx, "of-"+fmt.Sprint(id), api.SecretChange{Value: new("classified"), Hosts: []string{"example.com"}}))
	must(c.SetDestination(ctx, api.Destination{
		Name: "of-" + fmt.Sprint(id), Hosts: []string{"example.com"}, Proxy: "http://classified:word@127.0.0.1:1",
		OAuth2: api.OAuth2{TokenURL: s.target + "/classified", ClientID: "classified", ClientSecret: "classified"},
	}))
	must(c.SetCalendar(ctx, "of-"+fmt.Sprint(id), api.Dates{Days: []string{"2030-12-25"}}))
	return tenant{id, full.Secret, readOnly.Secret, strings.NewReplacer(
		"{revision}", fmt.Sprint(must(c.Changes(ctx, api.ChangeQuery{JobID: jobID})).Changes[0].Revision),
		"{jobId}", fmt.Sprint(jobID), "{identifier}", entry.Identifier, "{handle}", handle,
		"{folderId}", fmt.Sprint(must(c.CreateFolder(ctx, name))), "{keyId}", fmt.Sprint(readOnly.KeyID),
		"{channelId}", fmt.Sprint(must(c.CreateChannel(ctx, job.Webhook, s.target+"/classified/"+name))),
		"{userId}", fmt.Sprint(id), "{groupId}", fmt.Sprint(job.ChronosGroup), "{node}", "any", "{agent}", "any", "{name}", "of-"+fmt.Sprint(id),
	)}
}

// What a user gets for a request that names another user's things.
const (
	ownOnly   = http.StatusOK // The route names nothing, and sees only the caller's own.
	hidden    = http.StatusNotFound
	adminOnly = http.StatusForbidden
	noKey     = 0
)

// access has an entry for every route. The tests fail for a route that lacks one.
var access = map[string]struct {
	stranger int
	body     string
}{
	"listJobs": {ownOnly, ""}, "exportJobs": {ownOnly, ""}, "getHistory": {ownOnly, ""}, "getOverview": {ownOnly, ""},
	"listFolders": {ownOnly, ""}, "listAlerts": {ownOnly, ""}, "listChannels": {ownOnly, ""}, "listKeys": {ownOnly, ""},
	"listGroups": {ownOnly, ""}, "getMe": {ownOnly, ""}, "listSecrets": {ownOnly, ""}, "listDestinations": {ownOnly, ""},
	"createJob":     {ownOnly, `{"job":{"url":"http://127.0.0.1/","jobId":{jobId},"userId":{userId}}}`},
	"applyJobs":     {ownOnly, `{"jobs":[{"name":"job-{jobId}","url":"http://127.0.0.1/","jobId":{jobId},"userId":{userId}}],"prune":true}`},
	"createFolder":  {ownOnly, `{"folder":{"title":"new","folderId":{folderId}}}`},
	"createKey":     {ownOnly, `{"key":{"keyId":{keyId}}}`},
	"createChannel": {ownOnly, `{"channel":{"kind":"mail","target":"a@example.com","channelId":{channelId}}}`},

	"getJob": {hidden, ""}, "deleteJob": {hidden, ""}, "updateJob": {hidden, `{"job":{"title":"taken"}}`},
	"pauseJobs": {hidden, `{"jobIds":[{jobId}]}`}, "resumeJobs": {hidden, `{"jobIds":[{jobId}]}`}, "deleteJobs": {hidden, `{"jobIds":[{jobId}]}`},
	"getJobHistory": {hidden, ""}, "getHistoryItem": {hidden, ""}, "getSeries": {hidden, ""},
	"runJob": {hidden, ""}, "cancelRuns": {hidden, ""}, "listAttempts": {hidden, ""}, "getReplay": {hidden, ""}, "getChain": {hidden, ""},
	"startTestRun": {hidden, `{"jobId":{jobId}}`}, "getTestRun": {hidden, ""}, "deleteTestRun": {hidden, ""},
	"getFolder": {hidden, ""}, "updateFolder": {hidden, `{"folder":{"title":"taken"}}`}, "deleteFolder": {hidden, ""},
	"updateChannel": {hidden, `{"channel":{"name":"new"}}`},
	"deleteChannel": {hidden, ""}, "testChannel": {hidden, ""}, "deleteKey": {hidden, ""},

	"getSecret": {hidden, ""}, "deleteSecret": {hidden, ""}, "getDestination": {hidden, ""}, "deleteDestination": {hidden, ""},
	"updateDestination": {hidden, `{"destination":{"rate":5}}`},
	"setSecret":         {ownOnly, `{"secret":{"value":"taken","hosts":["example.org"]}}`},
	"setDestination":    {ownOnly, `{"destination":{"rate":7}}`},

	"listCalendars": {ownOnly, ""}, "getCalendar": {hidden, ""}, "deleteCalendar": {hidden, ""},
	"updateCalendar": {hidden, `{"add":{"days":["2031-01-01"]}}`}, "setCalendar": {ownOnly, `{"calendar":{"days":["2031-01-02"]}}`},

	"importJobs": {adminOnly, `{"jobs":[{"jobId":{jobId},"userId":{userId},"url":"http://127.0.0.1/"}]}`},
	"listUsers":  {adminOnly, ""}, "createUser": {adminOnly, `{"user":{"name":"new"}}`},
	"updateUser": {adminOnly, `{"user":{"admin":true}}`}, "deleteUser": {adminOnly, ""},
	"createGroup": {adminOnly, `{"group":{"title":"new"}}`}, "updateGroup": {adminOnly, `{"group":{"maxJobs":1}}`}, "deleteGroup": {adminOnly, ""},
	"getCluster": {adminOnly, ""}, "pauseCluster": {adminOnly, ""}, "resumeCluster": {adminOnly, ""},
	"drainMember": {adminOnly, ""}, "listMemberRuns": {adminOnly, ""}, "resumeMember": {adminOnly, ""}, "removeMember": {adminOnly, ""},
	"finishUpgrade": {adminOnly, ""}, "rotateClusterKey": {adminOnly, ""}, "rotateTokenKey": {adminOnly, ""}, "getBackup": {adminOnly, ""}, "listFiles": {adminOnly, ""},

	"listAgents": {adminOnly, ""}, "removeAgent": {adminOnly, ""},
	"listAgentKeys": {adminOnly, ""}, "createAgentKey": {adminOnly, `{"key":{}}`}, "deleteAgentKey": {adminOnly, ""},

	"listChanges": {ownOnly, ""}, "revertJob": {hidden, `{"revision":{revision}}`},

	"recoverAdmin": {noKey, `{"token":"wrong"}`},
}

type probe struct {
	id, request, body string
	stranger          int
}

// probes has a request for each route of the OpenAPI document that takes a key, with placeholders for ids.
func (s *site) probes() (all []probe) {
	document := decode[struct {
		Paths map[string]map[string]struct {
			OperationID string
			Security    json.RawMessage
		}
	}](s.ok("GET /openapi.json", ""))
	for path, methods := range document.Paths {
		for method, op := range methods {
			rule, listed := access[op.OperationID]
			if !listed || (rule.stranger == noKey) != (op.Security == nil) {
				s.Errorf("%s %s: say in the access table who may call %s", method, path, op.OperationID)
			} else if rule.stranger != noKey {
				all = append(all, probe{op.OperationID, strings.ToUpper(method) + " " + path, rule.body, rule.stranger})
			}
		}
	}
	if len(all) != len(access)-1 {
		s.Fatalf("the document has %d routes with a key, and the table %d", len(all), len(access)-1)
	}
	// A PUT comes last, since it gives a stranger a thing of that name, which the other probes would then find.
	sets := func(p probe) int { return strings.Count(p.request, "PUT") }
	slices.SortFunc(all, func(a, b probe) int { return sets(a) - sets(b) })
	return all
}

// belongings is all that a tenant can see of their own.
func (s *site) belongings(of tenant) (all string) {
	for _, path := range []string{"/me", "/jobs/export?secrets=true", "/history", "/folders", "/channels", "/keys", "/secrets", "/destinations", "/calendars", "/test-runs/{handle}", "/jobs/{jobId}/attempts"} {
		all += s.send(of.key, "GET "+of.fill.Replace(path), "").body + "\n"
	}
	return all
}

func TestNoRouteReachesAnotherUser(t *testing.T) {
	s := newSite(t, web.Config{})
	alice, bob := s.newTenant("alice"), s.newTenant("bob")
	before := s.belongings(alice)
	for _, p := range s.probes() {
		request, body := alice.fill.Replace(p.request), alice.fill.Replace(p.body)
		if got := s.send(bob.key, request, body); got.status != p.stranger || strings.Contains(got.body, "alice") {
			t.Errorf("%s: got %d %s, want %d", request, got.status, got.body, p.stranger)
		}
		if got := s.send(bob.key, fmt.Sprint(request, "?user=", alice.id), body); got.status != http.StatusForbidden {
			t.Errorf("%s for alice: got %d %s, want 403", request, got.status, got.body)
		}
		if got := s.send("", request, body); got.status != http.StatusUnauthorized {
			t.Errorf("%s with no key: got %d %s, want 401", request, got.status, got.body)
		}
	}
	if after := s.belongings(alice); after != before {
		t.Errorf("alice had\n%s\nand now has\n%s", before, after)
	}
}

// This also shows that the probes are sound: a stranger's 404 is not owed to a mistake in them.
func TestEveryRouteServesItsOwner(t *testing.T) {
	s := newSite(t, web.Config{})
	for _, p := range s.probes() {
		if p.stranger == adminOnly {
			continue
		}
		owner := s.newTenant(p.id)
		if got := s.send(owner.key, owner.fill.Replace(p.request), owner.fill.Replace(p.body)); got.status != http.StatusOK {
			t.Errorf("%s: got %d %s", p.request, got.status, got.body)
		}
	}
}

func TestReadOnlyKeysChangeNothingAndSeeNoSecrets(t *testing.T) {
	s := newSite(t, web.Config{})
	alice := s.newTenant("alice")
	s.ok(fmt.Sprint("PATCH /users/", alice.id), `{"user":{"admin":true}}`)
	before := s.belongings(alice)
	for _, p := range s.probes() {
		want := http.StatusForbidden
		if strings.HasPrefix(p.request, "GET") && p.id != "getBackup" && p.id != "getTestRun" {
			want = http.StatusOK
		}
		if got := s.send(alice.readOnly, alice.fill.Replace(p.request), alice.fill.Replace(p.body)); got.status != want || strings.Contains(got.body, "classified") {
			t.Errorf("%s: got %d %s, want %d", p.request, got.status, got.body, want)
		}
	}
	if got := s.send(alice.readOnly, "GET /jobs/export?secrets=true", ""); got.status != http.StatusForbidden {
		t.Errorf("an export with secrets: got %d %s", got.status, got.body)
	}
	if after := s.belongings(alice); after != before || !strings.Contains(before, "classified") {
		t.Errorf("alice had\n%s\nand now has\n%s", before, after)
	}
}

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
