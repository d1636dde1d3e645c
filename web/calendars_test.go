package web_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"carillon/web"
	"carillon/web/api"
)

func TestACalendarIsCheckedChangedAndKeptWhileInUse(t *testing.T) {
	s := newSite(t, web.Config{})
	for body, field := range map[string]string{
		`{}`: "calendar", `{"calendar":{"days":["2030-02-30"]}}`: "days", `{"calendar":{"name":"other"}}`: "name",
		`{"calendar":{"spans":[{"from":5,"to":5}]}}`: "spans", `{"calendar":{"spans":[{"to":5}]}}`: "spans",
		`{"calendar":{"spans":[{"from":1900000000000,"to":1900000001000}]}}`: "spans",
	} {
		s.refused("PUT /calendars/c", body, 400, field)
	}
	s.refused("PUT /jobs", `{"job":{"url":"http://127.0.0.1/","except":["c"]}}`, 400, "except")
	s.holds(s.ok("PUT /calendars/c", `{"calendar":{"days":["2090-01-02","2090-01-01","2090-01-01"],"spans":[{"from":20,"to":40},{"from":10,"to":30}]}}`), `{"created":true}`)
	s.ok("PATCH /calendars/c", `{"remove":{"spans":[{"from":15,"to":25}]}}`)
	id := s.create(`{"url":"http://127.0.0.1/","enabled":true,"except":["c"],"schedule":{"at":3786912000}}`) // 2090-01-01.
	s.holds(s.ok("GET /calendars/c", ""), `{"calendar":{"days":["2090-01-01","2090-01-02"],"spans":[{"from":10,"to":15},{"from":25,"to":40}],"jobs":1}}`)
	s.holds(s.ok(fmt.Sprint("GET /jobs/", id), ""), `{"jobDetails":{"except":["c"],"nextExecution":null}}`)
	s.refused("DELETE /calendars/c", "", http.StatusConflict, "")
	s.ok("PUT /calendars/c", `{"calendar":{}}`)
	s.holds(s.ok(fmt.Sprint("GET /jobs/", id), ""), `{"jobDetails":{"nextExecution":3786912000}}`)

	var calls sync.WaitGroup
	for day := range 8 {
		calls.Go(func() { s.ok("PATCH /calendars/c", fmt.Sprintf(`{"add":{"days":["2031-01-0%d"]}}`, day+1)) })
	}
	calls.Wait()
	if days := decode[api.CalendarAnswer](s.ok("GET /calendars/c", "")).Calendar.Days; len(days) != 8 {
		t.Errorf("eight additions at once left %v", days)
	}
	s.ok(fmt.Sprint("PATCH /jobs/", id), `{"job":{"except":[]}}`)
	s.ok("DELETE /calendars/c", "")
	s.refused("PATCH /calendars/c", `{}`, http.StatusNotFound, "")
}

func TestATimedPauseOutlastsEditsAndLeavesAJobThatIsOffAlone(t *testing.T) {
	s := newSite(t, web.Config{})
	folder := must(s.admin.CreateFolder(t.Context(), "billing"))
	members := fmt.Sprintf(`"url":"http://127.0.0.1/","folderId":%d,"schedule":{"cron":"0 * * * *"}`, folder)
	on, off := s.create(`{"name":"on","enabled":true,`+members+`}`), s.create(`{`+members+`}`)
	until := time.Now().Add(48 * time.Hour).Truncate(time.Hour).Unix()
	pause := fmt.Sprintf(`{"folderId":%d,"until":%d}`, folder, until)
	wantPause := func(until int64) {
		t.Helper()
		if d := must(s.admin.Job(t.Context(), on)); d.PausedUntil != until || until != 0 && (!d.Enabled || *d.NextExecution != until) {
			t.Errorf("the job is %+v, want it paused until %d", d.Job, until)
		}
	}
	for _, bad := range []int64{0, until - 1e6, until * 1000} {
		s.refused("POST /jobs/pause", fmt.Sprintf(`{"jobIds":[%d],"until":%d}`, on, bad), 400, "until")
	}
	s.refused("POST /jobs/pause", `{"folderId":-5}`, http.StatusNotFound, "")
	if answer := s.ok("POST /jobs/pause", pause); !strings.Contains(answer, fmt.Sprintf("job %d is switched off", off)) {
		t.Errorf("the answer is %s", answer)
	}
	s.holds(s.ok(fmt.Sprint("GET /jobs/", off), ""), `{"jobDetails":{"enabled":false}}`)
	s.holds(s.ok("GET /jobs?paused=false", ""), `{"jobs":[]}`)
	s.holds(s.ok(fmt.Sprintf("GET /jobs/%d/history", on), ""), fmt.Sprintf(`{"predictions":[%d,%d,%d]}`, until, until+3600, until+7200))
	s.holds(s.ok("POST /jobs/apply", `{"jobs":[{"name":"on","enabled":true,`+members+`}]}`), `{"unchanged":1}`)
	s.holds(s.ok("POST /jobs/apply", `{"jobs":[{"name":"on","title":"new","enabled":true,`+members+`}]}`), `{"updated":1}`)
	s.holds(s.ok(fmt.Sprint("PATCH /jobs/", on), fmt.Sprintf(`{"job":{"pausedUntil":%d}}`, until+1)), `{"warnings":[{"field":"pausedUntil","message":"is not taken: POST /jobs/pause sets it"}]}`)
	wantPause(until)

	s.ok("POST /jobs/resume", fmt.Sprintf(`{"jobIds":[%d]}`, on))
	wantPause(0)
	s.ok("POST /jobs/pause", pause)
	s.ok(fmt.Sprint("PATCH /jobs/", on), `{"job":{"enabled":false}}`)
	s.ok(fmt.Sprint("PATCH /jobs/", on), `{"job":{"enabled":true}}`)
	wantPause(0)
}
