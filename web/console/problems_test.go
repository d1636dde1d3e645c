package console_test

import (
	"math"
	"net/http"
	"testing"

	"carillon/job"
	"carillon/node"
)

func TestBrowserProblemsOfAllUsers(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	b := s.tabWith(s.AdminKey)
	b.open("/ui/problems")
	b.expect("#history", "No problem is on record")

	id, err := s.Service.CreateUser(t.Context(), s.admin, job.User{Name: "ann"})
	s.check(err)
	ann := s.admin.As(id)
	s.run(ann, s.addJob(ann, "Her report", s.target(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "out of order", http.StatusBadGateway)
	})))
	b.expect("#history", "Her report", "ann", "502 Bad Gateway")
	b.follow("#history .when a")
	b.expect("main", "out of order")
}

func TestBrowserProblemsOfASpan(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	s.run(s.admin, s.addJob(s.admin, "Report", s.target(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "out of order", http.StatusBadGateway)
	})))
	b := s.tabWith(s.AdminKey)
	b.open("/ui/problems")
	b.follow(`.segments a[href$="since=1h"]`)
	b.expect("#history", "Report")
	b.open("/ui/problems?since=400d&until=1h")
	b.expect("#history", "reaches further back than history", "this history is incomplete")
	b.open("/ui/problems?since=last+night")
	b.expect("#span", "neither a length of time")
}

func TestBrowserNoAllClearWhileHistoryIsDropped(t *testing.T) {
	t.Parallel()
	s := startSite(t, func(c *node.Config) { c.History.Reserve = math.MaxInt64 })
	id := s.addJob(s.admin, "Report", "http://127.0.0.1:1/")
	_, err := s.Service.RunNow(t.Context(), s.admin, id)
	s.check(err)
	b := s.tabWith(s.AdminKey)
	for _, page := range []string{"/ui/problems", jobPath(id) + "?show=problems"} {
		b.open(page)
		b.expect("#history", "newest entries may be lacking", "this history is incomplete")
	}
}
