package web_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"carillon/job"
	"carillon/web"
	"carillon/web/api"
	"carillon/web/client"
)

func TestAnAdministratorSeesEveryonesProblems(t *testing.T) {
	s := newSite(t, web.Config{})
	ann := must(s.node.Service.CreateUser(t.Context(), s.node.Admin(t), job.User{Name: "ann"}))
	bob := must(s.node.Service.CreateUser(t.Context(), s.node.Admin(t), job.User{Name: "bob"}))
	long := s.target + "/fail?" + strings.Repeat("x", 4000)
	id := decode[api.JobCreated](s.ok(fmt.Sprint("PUT /jobs?user=", ann), `{"job":{"name":"hers","url":"`+long+`"}}`)).JobID
	s.ok(fmt.Sprintf("POST /jobs/%d/run?user=%d", id, ann), "")

	const problems = "GET /history?problems=true"
	s.await("the failure", func() bool { return len(decode[api.History](s.ok(problems, "")).History) == 1 })
	page := decode[api.History](s.ok(problems, ""))
	if got := page.History[0]; !page.Everyone || len(page.Gaps) > 0 ||
		*got.UserID != ann || got.UserName != "ann" || got.JobName != "hers" || got.URL != job.ShortURL(long) {
		t.Errorf("got %+v", page)
	}

	_, bobsKey, err := s.node.Service.CreateKey(t.Context(), s.node.Admin(t).As(bob), job.Key{})
	for who, answer := range map[string]string{
		"another user":           s.send(must(bobsKey, err), problems, "").body,
		"an administrator's own": s.ok(fmt.Sprint(problems, "&user=", s.node.Admin(t).User), ""),
	} {
		if page := decode[api.History](answer); page.Everyone || page.History == nil || len(page.History) > 0 {
			t.Errorf("%s: got %s", who, answer)
		}
	}
}

func TestATimersRunsOutlastItAndAreItsUsersAlone(t *testing.T) {
	s, ctx := newSite(t, web.Config{}), t.Context()
	userNamed := func(name string) *client.Client {
		id := must(s.admin.CreateUser(ctx, api.User{Name: name}))
		return s.admin.WithKey(must(s.admin.As(id).CreateKey(ctx, api.Key{})).Secret)
	}
	ann, bob := userNamed("ann"), userNamed("bob")
	for _, name := range []string{"history", "a/history", "../a//b/.", "100%2F?#", "<b>ü 時"} {
		must(ann.SetTimer(ctx, api.NewTimer{Name: name, At: 1e9, URL: s.target + "/fail", More: []byte(`{"retry":{"count":0}}`)}))
		s.awaitTimer(ann, name, "failed")
		if o := must(ann.Overview(ctx)); o.Timers != 1 || o.FailedTimers != 1 {
			t.Errorf("%s: the overview is %+v", name, o)
		}
		must(ann.SetTimer(ctx, api.NewTimer{Name: name, At: 1e9 + 1, URL: s.target}))
		s.awaitTimer(ann, name, "gone")

		first := must(ann.TimerHistory(ctx, name, api.HistoryQuery{Limit: 1}))
		rest := must(ann.TimerHistory(ctx, name, api.HistoryQuery{Before: first.Next}))
		if len(first.History) != 1 || first.History[0].HTTPStatus != http.StatusOK || len(rest.History) != 1 {
			t.Fatalf("%s: its runs are %+v and then %+v", name, first, rest)
		}
		failed := rest.History[0].Identifier
		if got := must(ann.TimerHistoryItem(ctx, name, failed)); got.Timer != name || !strings.Contains(*got.Body, "answer to") {
			t.Errorf("%s: its failure is %+v", name, got)
		}
		for _, c := range []*client.Client{ann, s.admin} {
			if got := must(c.History(ctx, 0, api.HistoryQuery{Problems: true})).History[0]; got.Timer != name || got.JobName != name {
				t.Errorf("%s: the newest problem is %+v", name, got)
			}
		}

		if _, err := ann.TimerHistoryItem(ctx, "other", failed); !client.Is(err, api.NotFound) {
			t.Errorf("%s: under another name: %v", name, err)
		}
		if _, err := bob.TimerHistoryItem(ctx, name, failed); !client.Is(err, api.NotFound) {
			t.Errorf("%s: for another user: %v", name, err)
		}
		byName, problems := must(bob.TimerHistory(ctx, name, api.HistoryQuery{})), must(bob.History(ctx, 0, api.HistoryQuery{Problems: true}))
		if got := slices.Concat(byName.History, problems.History); len(got) > 0 {
			t.Errorf("%s: another user sees %+v", name, got)
		}
	}
	s.refused("GET /timers/a/history/1", "", http.StatusBadRequest, "identifier")
	s.refused("GET /timers/a/history?allUsers=true", "", http.StatusBadRequest, "allUsers")
}
