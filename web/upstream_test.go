package web_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"carillon/job"
	"carillon/job/schedule"
	"carillon/service"
	"carillon/web"
	"carillon/web/api"
)

func TestJobDefaultsAndShapes(t *testing.T) {
	s := newSite(t, web.Config{})
	s.holds(s.ok("GET /jobs", ""), `{"jobs":[],"someFailed":false}`)
	id := s.create(`{"url":" http://127.0.0.1/a ","unknown":1,"jobId":7,"type":1,"title":null,"extendedData":{"headers":[]}}`)
	listed := fmt.Sprintf(`"jobId":%d,"url":"http://127.0.0.1/a","enabled":false,"saveResponses":false,"redirectSuccess":false,
		"title":"","requestMethod":0,"requestTimeout":-1,"folderId":0,"type":0,"lastStatus":0,"lastDuration":0,"lastExecution":0,
		"nextExecution":null,"sslCertExpiry":null,
		"schedule":{"timezone":"UTC","expiresAt":0,"minutes":[],"hours":[],"mdays":[],"months":[],"wdays":[]}`, id)
	s.holds(s.ok(fmt.Sprint("GET /jobs/", id), ""), `{"jobDetails":{`+listed+`,
		"auth":{"enable":false,"user":"","password":""},"extendedData":{"body":"","headers":{}},
		"notification":{"onFailure":false,"onSuccess":false,"onDisable":false,"onSslCertExpiry":false,"onMissed":false,
			"onFailureCount":1,"onSslCertExpirySeconds":604800},
		"overlap":"allow","delivery":"at-most-once","catchUp":600,"spread":0,"retry":{"count":0,"backoff":10},"verifyTls":true,"connectAhead":true}}`)
	list := s.ok("GET /jobs", "")
	s.holds(list[len(`{"jobs":[`):strings.LastIndex(list, "]")], "{"+listed+"}")

	s.holds(s.ok(fmt.Sprint("DELETE /jobs/", id), ""), `{}`)
	s.refused(fmt.Sprint("GET /jobs/", id), "", 404, "")
}

func TestPatchChangesOnlyWhatIsSent(t *testing.T) {
	s := newSite(t, web.Config{})
	path := fmt.Sprint(" /jobs/", s.create(`{"url":"http://127.0.0.1/","title":" t ","folderId":9,"auth":{"enable":true,"user":"u","password":"p"},
		"schedule":{"timezone":"Europe/Berlin","minutes":[30,5,5],"hours":[3,-1],"mdays":[-1],"months":[-1],"wdays":[-1]},
		"extendedData":{"body":"b","headers":{" A\r\n":" 1\n2 ","B":"","":"x","C":"0"}}}`))
	s.holds(s.ok("GET"+path, ""), `{"jobDetails":{"title":"t","folderId":9,"schedule":{"minutes":[5,30],"hours":[-1]}}}`)
	if got := decode[api.JobAnswer](s.ok("GET"+path, "")).JobDetails; fmt.Sprint(got.ExtendedData.Headers) != "map[A:12 C:0]" || got.NextExecution == nil {
		t.Errorf("got %+v", got)
	}
	s.warns(s.ok("PATCH"+path, `{"job":{"title":null,"auth":{"user":"v"},"schedule":{"minutes":[1],"hours":null},
		"notification":{"onFailureCount":0},"extendedData":{"headers":null},"retry":null}}`),
		"extendedData.body", "notification.onFailureCount", "folderId")
	s.holds(s.ok("GET"+path, ""), `{"jobDetails":{"title":"t","auth":{"enable":true,"user":"v","password":"p"},"notification":{"onFailureCount":1},
		"schedule":{"timezone":"Europe/Berlin","minutes":[1],"hours":[-1]},"extendedData":{"body":"b","headers":{"A":"12"}}}}`)
	s.ok("PATCH"+path, `{"job":{"extendedData":{"headers":[]}}}`)
	s.holds(s.ok("GET"+path, ""), `{"jobDetails":{"extendedData":{"body":"b","headers":{}}}}`)
}

func TestScheduleSwitchesBetweenItsForms(t *testing.T) {
	s := newSite(t, web.Config{})
	id := s.create(`{"url":"http://127.0.0.1/","schedule":{"cron":"15 */20 3 * * *"}}`)
	for _, step := range []struct{ patch, want string }{
		{`{"minutes":[40,20,0],"timezone":"Asia/Tokyo"}`, `"15 */20 3 * * *" 0 [0 20 40] [3]`},
		{`{"minutes":[7]}`, `"" 0 [7] [3]`},
		{`{"at":4102444800}`, `"" 4102444800 [0] [9]`},
		{`{"timezone":"UTC"}`, `"" 4102444800 [0] [0]`},
		{`{"cron":"@hourly"}`, `"@hourly" 0 [0] [-1]`},
		{`{"cron":""}`, `"" 0 [0] [-1]`},
	} {
		s.ok(fmt.Sprint("PATCH /jobs/", id), `{"job":{"schedule":`+step.patch+`}}`)
		now := must(s.admin.Job(t.Context(), id)).Schedule
		if got := fmt.Sprintf("%q %d %v %v", now.Cron, now.At, now.Minutes, now.Hours); got != step.want {
			t.Errorf("after %s: got %s, want %s", step.patch, got, step.want)
		}
	}
}

// A Thrift client can store what REST would trim or refuse.
func TestSendingBackWhatWasReadChangesNothing(t *testing.T) {
	s := newSite(t, web.Config{})
	for i, spec := range []schedule.Spec{
		{Zone: "UTC", Cron: "@every 90s"}, {Zone: "Asia/Tokyo", At: 4102444800}, {Zone: "UTC", Sets: schedule.Sets{Minutes: schedule.Any | 1<<6}},
	} {
		id, owner := job.ID(i+1), service.Trusted(job.FirstAdmin)
		err := s.node.Service.SaveJob(t.Context(), owner, id, func(j *job.Job) error {
			j.Enabled, j.Type, j.Title, j.URL, j.Body, j.Schedule = false, job.Monitoring, " t ", "no url ", "\xff\xfe", spec
			j.Headers, j.Auth.Password = []job.Header{{Name: " A", Value: ""}}, "p"
			return nil
		})
		before := must(s.node.Service.Job(t.Context(), must(owner, err), id))
		read := s.ok(fmt.Sprint("GET /jobs/", id), "")
		s.ok(fmt.Sprint("PATCH /jobs/", id), strings.Replace(read, "jobDetails", "job", 1))
		if after := must(s.node.Service.Job(t.Context(), owner, id)); !after.Equal(before.Job) {
			t.Errorf("%+v became %+v", before.Job, after.Job)
		}
	}
	exported := s.ok("GET /jobs/export", "")
	for id := 1; id <= 3; id++ {
		exported = strings.Replace(exported, `"name":""`, fmt.Sprintf(`"name":"job-%d"`, id), 1)
	}
	s.holds(s.ok("POST /jobs/apply", exported), `{"unchanged":3,"changes":[]}`)
	s.refused("DELETE /jobs/1", "", 400, "jobId")
	s.ok("POST /jobs/delete", `{"jobIds":[1]}`)
}

func TestBadInputNamesItsField(t *testing.T) {
	s := newSite(t, web.Config{})
	for members, field := range map[string]string{
		`"url":" "`: "url", `"url":"ftp://127.0.0.1/"`: "url", `"url":1`: "url",
		`"requestMethod":9`: "requestMethod", `"requestMethod":-1`: "requestMethod", `"enabled":"yes"`: "enabled",
		`"requestTimeout":1.5`: "requestTimeout", `"folderId":99999999999`: "folderId", `"schedule":"x"`: "schedule",
		`"schedule":{"minutes":[60]}`: "schedule.minutes", `"schedule":{"mdays":[0]}`: "schedule.mdays",
		`"schedule":{"wdays":[7]}`: "schedule.wdays", `"schedule":{"hours":["1"]}`: "schedule.hours",
		`"schedule":{"timezone":"Mars/Olympus"}`: "schedule.timezone", `"schedule":{"timezone":"Local"}`: "schedule.timezone",
		`"schedule":{"expiresAt":5}`: "schedule.expiresAt", `"schedule":{"cron":"0 0 31 2 *"}`: "schedule.cron",
		`"schedule":{"cron":"@daily","at":4102444800}`: "schedule.at", `"overlap":"queue"`: "overlap", `"delivery":""`: "delivery",
		`"retry":{"count":11}`: "retry.count", `"catchUp":-1`: "catchUp", `"signingSecret":"x"`: "signingSecret",
		`"success":{"statusCodes":"2xx"}`: "success.statusCodes", `"extendedData":{"headers":["A: b"]}`: "extendedData.headers",
		`"extendedData":{"headers":{"A":"1"," A":"2"}}`: "extendedData.headers", `"title":"` + strings.Repeat("x", 513) + `"`: "title",
	} {
		s.refused("PUT /jobs", `{"job":{"url":"http://127.0.0.1/",`+members+`}}`, 400, field)
	}
	for body, field := range map[string]string{
		``: "job", `{}`: "job", `{"job":null}`: "job", `{"job":[]}`: "job", `{"job":{}}`: "url",
		`{"job":`: "body", `[]`: "body", `url=x`: "body", strings.Repeat("[", 1<<20): "body",
	} {
		s.refused("PUT /jobs", body, 400, field)
	}
	s.refused("GET /jobs?limit=x", "", 400, "limit")
	s.refused("GET /jobs?enabled=maybe", "", 400, "enabled")
	s.refused("GET /jobs?user=x", "", 400, "user")
	s.refused("GET /history?limit=0", "", 400, "limit")
	s.refused("GET /history?before=x", "", 400, "before")
	s.refused("POST /jobs/apply", `{"prune":true}`, 400, "jobs")
	s.refused("POST /jobs/pause", `{}`, 400, "jobIds")
	s.refused("PUT /keys", `{"key":{"from":["near"]}}`, 400, "from")
	s.refused("PUT /groups", `{"group":{"title":"g","maxTimeout":"1"}}`, 400, "maxTimeout")
	s.refused("GET /jobs/x", "", 404, "jobId")
	s.refused("GET /jobs/", "", 404, "")
	s.refused("POST /jobs", "", 404, "")
	s.holds(s.ok("GET /jobs", ""), `{"jobs":[]}`)
}

func TestListOrderAndPages(t *testing.T) {
	s := newSite(t, web.Config{})
	off := s.create(`{"url":"http://127.0.0.1/a","name":"off","folderId":4}`)
	failed := s.create(`{"url":"` + s.target + `/fail","enabled":true}`)
	z := s.create(`{"url":"http://127.0.0.1/z","enabled":true,"title":"Nightly Report"}`)
	b := s.create(`{"url":"http://127.0.0.1/b","enabled":true}`)
	s.run(s.admin, failed)
	for query, want := range map[string][]job.ID{
		"": {b, z, failed, off}, "?limit=2": {off, failed}, fmt.Sprint("?limit=2&after=", failed): {z, b},
		"?search=report+NIGHT": {z}, "?name=off": {off}, "?folderId=4": {off}, "?enabled=false": {off}, "?failing=true": {failed},
	} {
		page := decode[api.JobList](s.ok("GET /jobs"+query, ""))
		if !slices.EqualFunc(page.Jobs, want, func(j api.Job, id job.ID) bool { return j.JobID == id }) ||
			page.Total != 4 || (page.Next == failed) != (query == "?limit=2") {
			t.Errorf("%s: got %+v, want %v", query, page, want)
		}
	}
}

func TestHistory(t *testing.T) {
	s := newSite(t, web.Config{})
	id := s.create(`{"url":"` + s.target + `/a","saveResponses":true,"schedule":{"cron":"0 0 29 2 *"}}`)
	path := fmt.Sprintf("GET /jobs/%d/history", id)
	s.holds(s.ok(path, ""), `{"history":[],"predictions":[]}`)
	entry := s.run(s.admin, id)
	day := time.Unix(entry.DatePlanned, 0).UTC()
	identifier := fmt.Sprintf("%d-%d-%d-%d", id, day.Day(), day.Month()-1, entry.JobLogID)
	shared := fmt.Sprintf(`"identifier":%q,"jobId":%d,"status":1,"httpStatus":200,"statusText":"OK","url":"%s/a","sslCertExpiry":null,
		"stats":{"appConnect":0},"outcome":"ran","count":1,"attempt":0,"manual":true`, identifier, id, s.target)
	list := s.ok(path, "")
	s.holds(list[len(`{"history":[`):strings.Index(list, `],"predictions"`)], `{`+shared+`,"headers":null,"body":null}`)
	s.holds(s.ok(path+"/"+identifier, ""), `{"jobHistoryDetails":{`+shared+`,"body":"answer to /a"}}`)
	if entry.Node == "" || entry.Stats.Total <= 0 || entry.Date < entry.DatePlanned {
		t.Errorf("got %+v", entry)
	}
	s.refused(path+"/1-2-3", "", 400, "identifier")
	s.refused(path+"/"+identifier+"-5", "", 400, "identifier")
	s.refused(path+"/"+identifier+"9", "", 404, "")

	s.ok("POST /jobs/resume", fmt.Sprintf(`{"jobIds":[%d]}`, id))
	for range 51 {
		must(s.admin.Run(t.Context(), id))
	}
	s.await("all runs", func() bool { return len(decode[api.History](s.ok("GET /history?limit=99", "")).History) == 52 })
	first := decode[api.History](s.ok(path, ""))
	rest := decode[api.History](s.ok(path+"?before="+first.Next, ""))
	if len(first.History) != 50 || len(first.Predictions) != 3 || len(rest.History) != 2 || rest.History[1].JobLogID != entry.JobLogID || rest.Next != "" {
		t.Errorf("got pages of %d and %d, and the predictions %v", len(first.History), len(rest.History), first.Predictions)
	}
}

func TestFolders(t *testing.T) {
	s := newSite(t, web.Config{})
	s.holds(s.ok("GET /folders", ""), `{"folders":[]}`)
	b := decode[api.FolderCreated](s.ok("PUT /folders", `{"folder":{"title":" B "}}`)).FolderID
	a := decode[api.FolderCreated](s.ok("PUT /folders", `{"folder":{"title":"a"}}`)).FolderID
	s.holds(s.ok("GET /folders", ""), fmt.Sprintf(`{"folders":[{"folderId":%d,"title":"a"},{"folderId":%d,"title":"B"}]}`, a, b))
	s.refused("PUT /folders", `{"folder":{"title":"b"}}`, 409, "title")
	s.refused("PUT /folders", `{"folder":{"title":" "}}`, 400, "title")
	s.refused("PUT /folders", `{}`, 400, "title")
	path := fmt.Sprint(" /folders/", a)
	s.holds(s.ok("PATCH"+path, `{"folder":{"title":"c"}}`), `{}`)
	s.holds(s.ok("GET"+path, ""), fmt.Sprintf(`{"folderDetails":{"folderId":%d,"title":"c"}}`, a))
	id := s.create(fmt.Sprintf(`{"url":"http://127.0.0.1/","folderId":%d}`, a))
	s.holds(s.ok("DELETE"+path, ""), `{}`)
	s.refused("GET"+path, "", 404, "")
	s.holds(s.ok(fmt.Sprint("GET /jobs/", id), ""), `{"jobDetails":{"folderId":0}}`)
}

func TestWhatNeedsNoKey(t *testing.T) {
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "mounted ", r.Method) })
	s := newSite(t, web.Config{Metrics: echo, Console: echo})
	for request, want := range map[string]struct {
		status int
		origin string
	}{
		"OPTIONS /jobs/1": {204, "*"}, "OPTIONS /nowhere": {204, "*"}, "GET /jobs": {401, "*"}, "GET /nowhere": {404, "*"},
		"GET /openapi.json": {200, "*"}, "GET /healthz": {200, ""}, "GET /readyz": {200, ""}, "GET /metrics": {200, ""},
		"POST /ui/login": {200, ""}, "GET /": {302, ""},
	} {
		if got := s.send("", request, ""); got.status != want.status || got.header.Get("Access-Control-Allow-Origin") != want.origin {
			t.Errorf("%s: got %d %v, want %v", request, got.status, got.header, want)
		}
	}
	if got := s.send("", "OPTIONS /jobs", "").header; !strings.Contains(got.Get("Access-Control-Allow-Headers"), "Authorization") ||
		!strings.Contains(got.Get("Access-Control-Allow-Methods"), "PATCH") {
		t.Errorf("a browser could not call the API: %v", got)
	}
}
