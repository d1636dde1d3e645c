package web_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"carillon/web"
	"carillon/web/api"
)

func TestAReplayTakesOnlyWhatItCanObey(t *testing.T) {
	s := newSite(t, web.Config{})
	run := fmt.Sprintf("POST /jobs/%d/run", s.create(`{"url":"http://127.0.0.1:1/","schedule":{"cron":"0 * * * *"}}`))
	for body, field := range map[string]string{
		`{"plannd":3600}`: "plannd", `{"planned":0}`: "planned", `{"planned":"3600"}`: "planned", `{"planned":1700000000000}`: "planned",
		`{"planned":3600,"to":7200}`: "planned", `{"planned":3600,"parallel":2}`: "parallel", `{"from":3600}`: "to", `{"to":3600}`: "from",
		`{"failed":true}`: "from", `{"dryRun":true}`: "from", `{"from":1,"to":1700000000}`: "to", `{"from":1,"to":3600,"parallel":51}`: "parallel",
		fmt.Sprintf(`{"from":3600,"to":%d}`, time.Now().Unix()+3600): "to",
	} {
		s.refused(run, body, http.StatusBadRequest, field)
	}
	s.holds(s.ok(run, `{"from":3600,"to":10800,"dryRun":true}`), `{"jobLogId":0,"times":[3600,7200,10800]}`)
	s.warns(s.ok(run, `{"planned":3601,"dryRun":true}`), "planned")
	if history := decode[api.History](s.ok("GET /history", "")).History; len(history) > 0 {
		t.Errorf("something ran: %+v", history)
	}
}

func TestAfterTakesThePlaceOfASchedule(t *testing.T) {
	s := newSite(t, web.Config{})
	s.create(`{"url":"http://127.0.0.1:1/","name":"first"}`)
	step := fmt.Sprintf("/jobs/%d", s.create(`{"url":"http://127.0.0.1:1/","schedule":{"cron":"0 * * * *"}}`))
	s.refused("PATCH "+step, `{"job":{"after":["first"],"schedule":{"cron":"5 * * * *"}}}`, http.StatusBadRequest, "after")
	s.ok("PATCH "+step, `{"job":{"after":[" first "]}}`)
	s.ok("PATCH "+step, `{"job":{"after":null,"title":"t"}}`)
	s.holds(s.ok("GET "+step, ""), `{"jobDetails":{"after":["first"],"afterWhen":"success","nextExecution":null}}`)
	s.refused("PATCH "+step, `{"job":{"schedule":{"cron":"5 * * * *"}}}`, http.StatusBadRequest, "after")
	s.ok("PATCH "+step, `{"job":{"after":[],"schedule":{"cron":"5 * * * *"}}}`)
}

func TestApplyOrdersAChainThatSpansCommands(t *testing.T) {
	s := newSite(t, web.Config{})
	const length = 12 // With these bodies, a command takes four.
	list := func(before func(i int) int) string {
		var jobs []string
		for i := range length {
			after := ""
			if n := before(i); n >= 0 && n < length {
				after = fmt.Sprintf(`"j%d"`, n)
			}
			jobs = append(jobs, fmt.Sprintf(`{"name":"j%d","url":%q,"after":[%s],"requestMethod":1,"extendedData":{"body":%q}}`,
				i, s.target, after, strings.Repeat("x", 60_000)))
		}
		return `{"jobs":[` + strings.Join(jobs, ",") + `]}`
	}
	s.holds(s.ok("POST /jobs/apply", list(func(i int) int { return i + 1 })), `{"created":12}`)
	s.holds(s.ok("POST /jobs/apply", list(func(i int) int { return i - 1 })), `{"updated":12}`)
	s.refused("POST /jobs/apply", list(func(i int) int { return (i + 1) % length }), http.StatusBadRequest, "after")
	s.holds(s.ok("POST /jobs/apply", `{"jobs":[],"prune":true}`), `{"deleted":12}`)
}

func TestAReplayHasItsPlannedTimeAndAKeyOfItsOwn(t *testing.T) {
	s := newSite(t, web.Config{})
	seen := make(chan string, 2)
	target := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		seen <- r.URL.RawQuery + " " + r.Header.Get("Idempotency-Key")
	}))
	defer target.Close()
	id := s.create(`{"url":"` + target.URL + `/?%carillon:planned%"}`)
	for range 2 {
		run := decode[api.RunStarted](s.ok(fmt.Sprintf("POST /jobs/%d/run", id), `{"planned":3600}`)).JobLogID
		if got, want := <-seen, fmt.Sprintf("3600 %d-3600-%d", id, run); got != want {
			t.Errorf("the target got %s, want %s", got, want)
		}
	}
}
