package node_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"carillon/job"
	"carillon/service/servicetest"
)

func TestPagerDutyGetsATriggerAndItsResolve(t *testing.T) {
	type event struct {
		Key    string `json:"routing_key"`
		Action string `json:"event_action"`
		Dedup  string `json:"dedup_key"`
	}
	events := make(chan event, 10)
	var mended, refuseResolve atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var e event
		switch _ = json.NewDecoder(r.Body).Decode(&e); {
		case r.URL.Path == "/job" && !mended.Load():
			w.WriteHeader(http.StatusInternalServerError)
		case e.Action == "resolve" && refuseResolve.Swap(false):
			w.WriteHeader(http.StatusTooManyRequests)
		case r.URL.Path == "/v2/enqueue":
			events <- e
			w.WriteHeader(http.StatusAccepted)
		}
	}))
	t.Cleanup(server.Close)
	expect := func(action string) (dedup string) {
		t.Helper()
		select {
		case e := <-events:
			if e.Action != action || e.Key != "routing-key" {
				t.Fatalf("got %+v, want a %s", e, action)
			}
			return e.Dedup
		case <-time.After(time.Minute):
			t.Fatalf("no %s came", action)
		}
		return ""
	}
	n := servicetest.Start(t)
	s, ctx, admin := n.Service, t.Context(), n.Admin(t)
	channel, channelErr := s.CreateChannel(ctx, admin, job.Channel{Kind: job.PagerDuty, Target: "routing-key", Endpoint: server.URL + "/v2/enqueue"})
	id, jobErr := s.CreateJob(ctx, admin, func(j *job.Job) error {
		j.URL, j.Enabled, j.Notify.OnFailure = server.URL+"/job", true, true
		return nil
	})
	_, runErr := s.RunNow(ctx, admin, id)
	if err := job.First(channelErr, jobErr, runErr); err != nil {
		t.Fatal(err)
	}
	opened := expect("trigger")
	mended.Store(true)
	if _, err := s.RunNow(ctx, admin, id); err != nil {
		t.Fatal(err)
	}
	if closed := expect("resolve"); closed != opened {
		t.Errorf("%s was opened, and %s resolved", opened, closed)
	}

	refuseResolve.Store(true)
	if err := s.TestChannel(ctx, admin, channel); err == nil || expect("trigger") != expect("resolve") {
		t.Errorf("a test whose resolve was refused gave %v, or left its incident open", err)
	}
}
