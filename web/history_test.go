package web_test

import (
	"fmt"
	"strings"
	"testing"

	"carillon/job"
	"carillon/web"
	"carillon/web/api"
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
