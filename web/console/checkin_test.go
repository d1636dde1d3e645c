package console_test

import (
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"carillon/job"
)

func TestBrowserMakesACheckIn(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	b := s.tabWith(s.AdminKey)
	b.open("/ui/jobs")
	b.follow(`.heading [href*="kind=checkin"]`)
	b.fill("title", "Nightly backup")
	b.tick(`[value="period"]`)
	b.fill("period", "2h")
	b.expect("#preview", "2h after the last")
	b.fill("grace", "10m")
	b.follow("#save .primary")
	made := s.jobs(s.admin)[0]
	if made.Kind() != job.CheckIn || made.Period != 7200 || made.Grace != 600 || made.Schedule.Cron != "" {
		t.Fatalf("the check-in is %+v", made.Job)
	}
	b.expect("#summary", "No ping yet")
	b.expect("#ping-url", made.PingPath())
	s.check(s.Service.Ping(t.Context(), job.Ping{Address: made.PingID, Signal: job.SignalFailure, ExitCode: 3}, netip.Addr{}))
	b.expect("#history", "exit status 3")

	b.follow(`#summary [href*="clone"]`)
	b.tick(`[value="cron"]`)
	b.fill("schedule.cron", "0 2 * * *")
	b.follow("#save .primary")
	if clone := s.jobs(s.admin)[1]; clone.PingID == made.PingID || clone.Period != 0 || clone.Schedule.Cron != "0 2 * * *" {
		t.Errorf("the clone is %+v", clone.Job)
	}

	_, key := s.addKey(s.admin, job.Key{ReadOnly: true})
	for _, path := range []string{"/ui/jobs", jobPath(made.ID), jobPath(made.ID) + "/edit"} {
		if strings.Contains(s.agentWith(key).get(path).expect(t, http.StatusOK).body, made.PingID) {
			t.Errorf("%s shows a read-only key the ping id", path)
		}
	}
}
