package console_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"carillon/job"
	"carillon/job/schedule"
)

func TestBrowserCreatesTestsAndEditsAJob(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	target := s.target(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "got %s %q with %s", r.Method, body, r.Header.Get("X-Shop"))
	})
	b := s.tabWith(s.AdminKey)
	b.follow(".heading .primary")
	b.do(chromedp.SendKeys(chromedp.CSS("#field-title"), "Morning report"))

	b.fill("schedule.timezone", "Asia/Tokyo")
	b.fill("schedule.cron", "30 9 * * MON")
	b.expect("#preview", "Monday", "09:30:00 JST")
	b.fill("schedule.cron", "61 * * * *")
	b.expect("#preview", "61")
	b.press(`[data-cron="0 3 * * *"]`)
	b.expect("#preview", "03:00:00 JST")

	b.fill("url", "ftp://127.0.0.1/")
	b.press("[value=test]")
	b.expect("#field-url-notes .error", "http")
	b.fill("url", target)
	b.fill("requestMethod", "1")
	b.fill("extendedData.headers", "X-Shop: north\n")
	b.fill("extendedData.body", "a\nb")
	b.press("[value=test]")
	b.expect("#test", "Succeeded", "POST / HTTP/1.1", `got POST "a\nb" with north`, "Total")
	if b.count(".error") != "0" || len(s.jobs(s.admin)) != 0 {
		t.Errorf("after a good test run there are %s errors and %d jobs", b.count(".error"), len(s.jobs(s.admin)))
	}

	for _, bad := range []struct{ name, text, says, good string }{
		{"retry.count", "11", "from 0 to 10", "2"},
		{"catchUp", "a while", "length of time", "1h 30m"},
		{"schedule.timezone", "europe/berlin", "Europe/Berlin", "Europe/Berlin"},
		{"schedule.cron", "0 0 30 2 *", "never", "0 0 29 2 *"},
		{"extendedData.headers", "no colon", "Line 1", "X-Shop: north"},
	} {
		b.fill(bad.name, bad.text)
		if status := b.follow("#field-title"); status != http.StatusUnprocessableEntity {
			t.Fatalf("%s = %q: status %d", bad.name, bad.text, status)
		}
		b.expect("#field-"+strings.ReplaceAll(bad.name, ".", "-")+"-notes .error", bad.says)
		if got := b.value(bad.name); got != bad.text {
			t.Errorf("%s came back as %q", bad.name, got)
		}
		b.fill(bad.name, bad.good)
	}
	b.follow("#save .primary")
	b.expect("main", "The job was created", "Morning report")

	got := *s.jobs(s.admin)[0].Job
	want := job.New()
	want.ID, want.User, want.Group = got.ID, s.admin.User, s.admin.Account.Group
	want.Title, want.URL, want.Method, want.Body, want.Enabled = "Morning report", target, job.Post, "a\nb", true
	want.Headers, want.Schedule = []job.Header{{Name: "X-Shop", Value: "north"}}, schedule.Spec{Cron: "0 0 29 2 *", Zone: "Europe/Berlin"}
	want.Retry.Count, want.CatchUp = 2, 5400
	want.Notify = job.Notify{FailureCount: 1, CertWarning: job.DefaultCertWarning, OnFailure: true, OnSuccess: true, OnDisable: true, OnCertExpiry: true, OnMissed: true}
	s.expectJob(want)

	b.follow(`a[href$="/edit"]`)
	b.tick("#field-enabled")
	b.do(script(`document.querySelector("[value=once]").click()`))
	b.fill("schedule.at", "2090-07-01T12:00")
	b.expect("#preview", "1 Jul 2090, 12:00:00 CEST")
	b.follow("#save .primary")
	want.Enabled, want.Schedule = false, schedule.Spec{At: time.Date(2090, 7, 1, 10, 0, 0, 0, time.UTC).Unix(), Zone: "Europe/Berlin"}
	s.expectJob(want)
}

func (s *site) expectJob(want job.Job) {
	s.Helper()
	if got := s.job(s.admin, want.ID); !got.Equal(&want) {
		s.Errorf("the job is\n%#v\nwant\n%#v", got, want)
	}
}

// A Thrift client can store much that a form cannot hold.
func TestBrowserSavesOnlyWhatWasTouched(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	set := func(field string, values ...int) schedule.Set {
		made, err := schedule.NewSet(field, values)
		s.check(err)
		return made
	}
	id := s.addJob(s.admin.Tolerant(), " two\nlines ", "http://127.0.0.1:1/?token=t", func(j *job.Job) {
		j.Name, j.Enabled, j.Timeout, j.Spread, j.Type = "odd", false, 0, 3601, job.Monitoring
		j.Body = "\nmixed\r\nends\rand \xff\xf0\x9f \x00 bytes\n"
		j.Headers = []job.Header{{Name: "A b", Value: " padded\r\n "}, {Name: "Empty"}}
		j.Auth, j.SigningSecret = job.Auth{User: " u ", Password: " p\n"}, "whsec_"+strings.Repeat("abcd", 8)
		j.Schedule = schedule.Spec{Zone: "Europe/Berlin", ExpiresAt: 20900101120000, Sets: schedule.Sets{
			Minutes: set("minutes", -1, 5), Hours: set("hours", 1, 2), MDays: set("mdays", 31), Months: set("months", 2),
		}}
	})
	want := s.job(s.admin, id)
	b := s.tabWith(s.AdminKey)
	b.open(jobPath(id) + "/edit")
	b.follow("#save .primary")
	b.expect("#notice", "saved")
	s.expectJob(want)

	// Nor does a refused save, or somebody else's change, come to harm.
	b.open(jobPath(id) + "/edit")
	s.check(s.Service.UpdateJob(t.Context(), s.admin, id, func(j *job.Job) error { j.Retry.Count = 4; return nil }))
	b.fill("schedule.hours", "24")
	b.follow("#save .primary")
	b.expect("#field-schedule-hours-notes", "from 0 to 23")
	b.fill("schedule.hours", "3 4")
	b.fill("extendedData.headers", b.value("extendedData.headers")+"\nNew: 1")
	b.follow("#save .primary")
	want.Retry.Count, want.Schedule.Sets.Hours = 4, set("hours", 3, 4)
	want.Headers = append(want.Headers[:2:2], job.Header{Name: "New", Value: "1"})
	s.expectJob(want)

	b.follow(`a[href*="clone"]`)
	b.follow("#save .primary")
	b.expect("#field-extendedData-body-notes", "not sent with GET") // A copy is a new job.
	b.fill("requestMethod", "1")
	b.fill("extendedData.headers", "New: 1")
	b.follow("#save .primary")
	want.Method, want.Headers = job.Post, want.Headers[2:]
	want.ID, want.Title, want.Name = s.jobs(s.admin)[1].ID, "twolines  (copy)", ""
	s.expectJob(want)
}
