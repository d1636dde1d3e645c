package node_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"carillon/job"
	"carillon/service/servicetest"
)

func TestAnAlertReachesAWebhookAndItsMailWaitsForAServer(t *testing.T) {
	hooks := make(chan string, 1)
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/hook" {
			w.WriteHeader(http.StatusInternalServerError)
		} else if body, err := io.ReadAll(r.Body); err == nil {
			hooks <- string(body)
		}
	}))
	t.Cleanup(target.Close)
	n := servicetest.Start(t)
	s, ctx, admin := n.Service, t.Context(), n.Admin(t)

	_, mailErr := s.CreateChannel(ctx, admin, job.Channel{Kind: job.Mail, Target: "ops@example.com"})
	_, hookErr := s.CreateChannel(ctx, admin, job.Channel{Kind: job.Webhook, Target: target.URL + "/hook"})
	id, jobErr := s.CreateJob(ctx, admin, func(j *job.Job) error {
		j.Title, j.URL, j.Enabled, j.Notify.OnFailure = "nightly", target.URL, true, true
		return nil
	})
	_, runErr := s.RunNow(ctx, admin, id)
	if err := job.First(mailErr, hookErr, jobErr, runErr); err != nil {
		t.Fatal(err)
	}

	for poll, limit := time.Tick(20*time.Millisecond), time.After(time.Minute); ; {
		channels, err := s.Channels(ctx, admin)
		if err != nil {
			t.Fatal(err)
		}
		if mail := channels[0]; mail.Problem != "" && len(hooks) > 0 {
			if body := <-hooks; mail.Pending != 1 || !strings.Contains(body, "nightly") {
				t.Errorf("the mail channel is %+v, and the webhook got %s", mail, body)
			}
			return
		}
		select {
		case <-poll:
		case <-limit:
			t.Fatalf("no alert was tried on both channels: %+v", channels)
		}
	}
}
