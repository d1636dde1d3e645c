package notify

import (
	"fmt"
	"strings"
	"testing"

	"carillon/job"
)

func TestASlowRunIsNotWordedAsAFailure(t *testing.T) {
	for kind, who := range map[job.Kind]string{job.HTTP: "Job", job.Script: "Script", job.CheckIn: "Check-in"} {
		run := job.Run{StoredKind: kind, Job: job.Ref{ID: 1}, SlowAfter: 5400, Result: job.Result{Outcome: job.Running, Started: 1_800_000_000_000}}
		m := new(Sender).compose(job.Letter{Alerts: []job.Alert{{Event: job.EventSlow, Title: "export", Streak: 2, Run: run}}})
		if want := who + ` "export" is slow: a run has taken longer than 1h 30m`; m.Subject != want {
			t.Errorf("the subject is %q, want %q", m.Subject, want)
		}
		if facts := fmt.Sprint(m.Items[0].Facts); !strings.Contains(facts, "Started 2027-01-15 08:00:00") || strings.Contains(facts, "Result") {
			t.Errorf("the facts of a run that goes on are %s", facts)
		}
	}
}
