package console_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"carillon/job"
)

func TestACalendarIsTypedInAndShapesThePreview(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	a, year := s.agentWith(s.AdminKey), time.Now().UTC().Year()
	if strings.Contains(a.get("/ui/jobs/new").body, `name="except"`) {
		t.Error("a user with no calendar is asked for one")
	}
	newYear := func(after int) time.Time { return time.Date(year+after, 1, 1, 0, 0, 0, 0, time.UTC) }
	a.post("/ui/settings/calendars/new", "name", "holidays", "days", "25.12.2030", "spans", "\n2030-01-01").
		expect(t, http.StatusUnprocessableEntity, "is not a date", "Line 2")
	a.post("/ui/settings/calendars/new", "name", "holidays", "days", newYear(1).Format(time.DateOnly), "spans", "2090-01-31 22:00..2090-02-01 02:00")
	a.get("/ui/settings/calendars").expect(t, http.StatusOK, "1 day · 1 span · next on")
	a.get("/ui/settings/calendars/holidays/edit").expect(t, http.StatusOK, "2090-01-31 22:00Z .. 2090-02-01 02:00Z")

	preview := a.post("/ui/jobs/new", "do", "preview", "schedule.cron", "@yearly", "except", "holidays").expect(t, http.StatusOK, newYear(2).Format(time.RFC3339))
	if strings.Contains(preview.body, newYear(1).Format(time.RFC3339)) {
		t.Error("the preview lists the holiday")
	}
	a.post("/ui/jobs/new", "do", "preview", "except", "holiday").expect(t, http.StatusOK, "There is no calendar named holiday")
	s.addJob(s.admin, "Report", "http://127.0.0.1:1/", func(j *job.Job) { j.Except = []string{"holidays"} })
	a.post("/ui/settings/calendars", "name", "holidays", "confirmed", "yes").expect(t, http.StatusConflict, "still used by 1 job")

	_, key := s.addKey(s.admin, job.Key{ReadOnly: true})
	viewer := s.agentWith(key)
	viewer.get("/ui/settings/calendars/holidays/edit").expect(t, http.StatusOK, "disabled")
	viewer.post("/ui/settings/calendars/holidays/edit", "days", "").expect(t, http.StatusForbidden)
}

func TestBrowserPausesAJobUntilATimeAndResumesIt(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	id := s.addJob(s.admin, "Report", "http://127.0.0.1:1/")
	b := s.tabWith(s.AdminKey)
	b.open("/ui/jobs")
	b.tick(`[name=job]`)
	b.follow(`[value=until]`)
	b.fill("until", "2020-01-01T09:00")
	b.follow("button.primary")
	b.expect(".error", "has passed")
	b.fill("until", time.Now().AddDate(0, 0, 3).Format("2006-01-02T15:04"))
	b.follow("button.primary")
	b.expect("#summary", "Paused until")
	b.open("/ui/jobs?state=paused")
	b.expect("#jobs", "Report", "Paused until")

	b.open(jobPath(id) + "/edit")
	b.fill("title", "Renamed")
	b.follow("button.primary")
	b.expect("#summary", "Renamed", "Paused until")
	b.follow(`[value=resume]`)
	if j := s.job(s.admin, id); !j.Enabled || j.Pause != (job.Window{}) {
		t.Errorf("after a resume the job is %+v", j)
	}
}
