package notify

import (
	"fmt"
	"strings"
	"testing"

	"carillon/job"
)

func TestATimersAlertSaysHowToSendItAgain(t *testing.T) {
	sender := &Sender{cfg: Config{PublicURL: "https://cron.example.com"}}
	for _, c := range []struct {
		name    string
		event   job.Event
		outcome job.Outcome
		want    []string
	}{
		{"a", job.EventFailure, job.Ran, []string{`Timer "a" has failed for good`, "carillon timer resend --user 7 a}", "/ui/as/7/timers/a"}},
		{"-a b", job.EventMissed, job.Unknown, []string{"has no known result", "resend --user 7 -- '-a b'}", "/timers/-a%20b"}},
		{"$(a)/?", job.EventMissed, job.Missed, []string{"did not fire", "resend --user 7 '$(a)/?'}", "/timers/$%28a%29%2F%3F"}},
		{"a", job.EventSlow, job.Running, []string{`Timer "a" is slow`, "{Timer a}"}},
	} {
		run := job.Run{Job: job.Ref{ID: 1 << 48}, User: 7, Timer: c.name, Result: job.Result{Outcome: c.outcome}}
		m := sender.compose(job.Letter{Alerts: []job.Alert{{Event: c.event, Title: c.name, Run: run}}})
		got := fmt.Sprintln(m.Subject, m.Items[0].Facts, m.Items[0].Link)
		for _, part := range c.want {
			if !strings.Contains(got, part) {
				t.Errorf("%q is missing in %s", part, got)
			}
		}
		if strings.Contains(got, "Job id") || c.event == job.EventSlow && strings.Contains(got, "resend") {
			t.Errorf("there is too much in %s", got)
		}
	}
}
