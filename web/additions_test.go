package web_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"carillon/cluster"
	"carillon/job"
	"carillon/web"
	"carillon/web/api"
	"carillon/web/client"
)

func manyJobs(n int) []api.JobDetails {
	jobs := slices.Repeat([]api.JobDetails{api.NewJob()}, n)
	for i := range jobs {
		jobs[i].Name, jobs[i].URL, jobs[i].Schedule.Cron = fmt.Sprint("j", i), fmt.Sprint("http://127.0.0.1/", i), fmt.Sprintf("%d * * * *", i%60)
	}
	return jobs
}

func TestApply(t *testing.T) {
	s := newSite(t, web.Config{})
	jobs := manyJobs(2500)
	var progress []int
	applied := must(s.admin.Apply(t.Context(), jobs, client.ApplyOptions{Progress: func(done, _ int) { progress = append(progress, done) }}))
	if applied.Created != 2500 || applied.Changes[2499].JobID == 0 || !slices.Equal(progress, []int{2000, 2500}) {
		t.Fatalf("created %d, with the progress %v", applied.Created, progress)
	}
	one := `{"name":"j0","url":"http://127.0.0.1/0","schedule":{"cron":"@daily"},"auth":{"password":"classified"}}`
	s.holds(s.ok("POST /jobs/apply", `{"dryRun":true,"prune":true,"jobs":[`+one+`]}`), `{"created":0,"updated":1,"deleted":2499}`)
	s.holds(s.send(s.node.AdminKey, "POST /jobs/apply", `{"jobs":[`+one+`,{"name":"bad","url":"http://127.0.0.1/","spread":-1}]}`).body,
		`{"code":"invalid","field":"spread","index":1}`)
	if again := must(s.admin.Apply(t.Context(), jobs, client.ApplyOptions{})); again.Unchanged != 2500 {
		t.Errorf("a dry run or a refused list changed %+v", again.Changes)
	}
	got := s.ok("POST /jobs/apply", `{"jobs":[`+one+`]}`)
	if want := `[{"field":"schedule.cron","before":"0 * * * *","after":"@daily"},{"field":"auth.password","before":"","after":"HIDDEN"}]`; !strings.Contains(got, want) {
		t.Errorf("got %s, want the differences %s", got, want)
	}
}

func TestImportKeepsIDsAndOwners(t *testing.T) {
	s := newSite(t, web.Config{})
	jobs := manyJobs(1)
	jobs[0].JobID, jobs[0].UserID, jobs[0].Type = 12, 34, job.Monitoring
	if first, second := must(s.admin.Import(t.Context(), jobs, false)), must(s.admin.Import(t.Context(), jobs, false)); first.Created != 1 || second.Unchanged != 1 {
		t.Errorf("got %+v, then %+v", first, second)
	}
	s.refused("GET /jobs/12", "", 404, "")
	s.holds(s.ok("GET /jobs/12?user=34", ""), `{"jobDetails":{"jobId":12,"userId":34,"groupId":1,"type":1}}`)
}

func TestAttemptsAndCancel(t *testing.T) {
	s := newSite(t, web.Config{})
	id := s.create(`{"url":"` + s.target + `/hang"}`)
	run := must(s.admin.Run(t.Context(), id))
	s.await("the attempt", func() bool {
		attempts := must(s.admin.Attempts(t.Context(), id))
		return len(attempts) == 1 && attempts[0].JobLogID == run && attempts[0].Node != ""
	})
	s.holds(s.ok(fmt.Sprintf("POST /jobs/%d/cancel", id), ""), `{"cancelled":1}`)
	s.await("its entry", func() bool { return strings.Contains(s.ok("GET /history?problems=true", ""), `"outcome":"cancelled"`) })
}

func TestSummaries(t *testing.T) {
	s := newSite(t, web.Config{})
	id := s.create(`{"url":"` + s.target + `/fail","enabled":true,"title":"t","notification":{"onFailure":true}}`)
	s.run(s.admin, id)
	if o := must(s.admin.Overview(t.Context())); o.Jobs != 1 || o.Failing != 1 || o.Failures[0].Failures != 1 {
		t.Errorf("got %+v", o)
	}
	if day := must(s.admin.Series(t.Context(), id, 0.9)).Day; len(day) != 1 || day[0].Runs != 1 || day[0].Up != 0 {
		t.Errorf("got %+v", day)
	}
	if alerts := must(s.admin.Alerts(t.Context(), 5)); len(alerts) != 1 || alerts[0].Event != "failure" || alerts[0].Run.HTTPStatus != 502 {
		t.Errorf("got %+v", alerts)
	}
	var backup bytes.Buffer
	if err := job.First(s.admin.Backup(t.Context(), &backup), cluster.VerifyBackup(&backup), s.admin.Ready(t.Context())); err != nil {
		t.Error(err)
	}
}

func TestSizeLimits(t *testing.T) {
	s := newSite(t, web.Config{})
	s.refused("POST /jobs/apply", `{"jobs":[`+strings.Repeat("{},", api.MaxListed)+`{}]}`, 400, "jobs")
	s.refused("POST /jobs/apply", `{"jobs":[{"title":"`+strings.Repeat("x", api.MaxBodyBytes)+`"}]}`, 400, "jobs")
	server := web.NewServer(s.node.Service, web.Config{})
	for _, length := range []int64{-1, api.MaxBodyBytes + 1} { // A real connection may be cut before the answer is read.
		req := httptest.NewRequest(http.MethodPut, "/jobs", io.LimitReader(rand.Reader, 1<<40))
		req.ContentLength = length
		req.Header.Set("Authorization", "Bearer "+s.node.AdminKey)
		got := httptest.NewRecorder()
		if server.Handler.ServeHTTP(got, req); got.Code != http.StatusRequestEntityTooLarge {
			t.Errorf("an endless body of the stated length %d: got %d %s", length, got.Code, got.Body)
		}
	}
	if got := s.send(strings.Repeat("k", api.MaxHeaderBytes+8<<10), "GET /jobs", ""); got.status != http.StatusRequestHeaderFieldsTooLarge {
		t.Errorf("a long header: got %d", got.status)
	}
}

func TestRateLimitsAreOptional(t *testing.T) {
	const body = `{"job":{"url":"http://127.0.0.1/"}}`
	s := newSite(t, web.Config{})
	for range 10 {
		s.ok("PUT /jobs", body)
	}
	s = newSite(t, web.Config{RateLimits: true})
	s.ok("PUT /jobs", body)
	s.await("a refusal", func() bool { return s.send(s.node.AdminKey, "PUT /jobs", body).status == http.StatusTooManyRequests })
	s.ok("GET /jobs", "")
}

// BenchmarkRead reports the 99th percentile of reads over loopback, with 100,000 jobs stored.
func BenchmarkRead(b *testing.B) {
	s := newSite(b, web.Config{})
	must(s.admin.Apply(b.Context(), manyJobs(100_000), client.ApplyOptions{}))
	id := s.create(`{"url":"` + s.target + `"}`)
	for range 50 {
		s.run(s.admin, id)
	}
	for _, read := range [][2]string{
		{"job", fmt.Sprint("/jobs/", id)}, {"page", "/jobs?limit=100"}, {"history", fmt.Sprintf("/jobs/%d/history", id)}, {"all", "/jobs"},
	} {
		b.Run(read[0], func(b *testing.B) {
			var times []time.Duration
			for b.Loop() {
				start := time.Now()
				s.ok("GET "+read[1], "")
				times = append(times, time.Since(start))
			}
			slices.Sort(times)
			b.ReportMetric(times[len(times)/2].Seconds()*1000, "p50-ms")
			b.ReportMetric(times[len(times)*99/100].Seconds()*1000, "p99-ms")
		})
	}
}
