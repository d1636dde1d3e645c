package notify

import (
	"context"
	"errors"
	"testing"

	"carillon/job"
)

const routingKey = "0123456789abcdef0123456789abcdef"

// page sends a trigger, its resolve and another resolve, to a receiver that gives these answers in turn.
func page(t *testing.T, answers ...int16) (bodies []string, through int64, err error) {
	t.Helper()
	letter := letterTo(job.PagerDuty, routingKey)
	letter.Pages = []job.Page{{Place: 1, Key: "a", Trigger: new(failure("%cjo:uuid4%"))}, {Place: 4, Key: "a"}, {Place: 9, Key: "b"}}
	err = newSender(t, Config{Post: func(_ context.Context, j *job.Job) (job.Result, *job.Response) {
		status := answers[len(bodies)]
		if bodies = append(bodies, j.Body); status == 202 {
			return job.Result{Status: job.OK, HTTPStatus: status}, nil
		}
		return job.Result{Status: job.FailedHTTP, HTTPStatus: status, Text: "not " + routingKey}, nil
	}}).Send(t.Context(), letter)
	return bodies, SentThrough(letter, err), err
}

func TestPagerDutyShape(t *testing.T) {
	bodies, through, err := page(t, 202, 202, 202)
	if through != 9 || err != nil || bodies[1] != `{"routing_key":"`+routingKey+`","event_action":"resolve","dedup_key":"a"}` {
		t.Fatalf("got %d and %v after %q", through, err, bodies)
	}
	contains(t, bodies[0], `"event_action":"trigger","dedup_key":"a","payload":{"summary":"Job \"\u0025cjo:uuid4\u0025\" failed 3 times in a row",`+
		`"source":"example.com","severity":"error","timestamp":"2027-01-15T12:00:00Z","class":"failure"`)
	lacks(t, bodies[0], "hunter2")
}

func TestOnlyABadRequestDropsAnEvent(t *testing.T) {
	for status, want := range map[int16]int64{400: 4, 403: 1, 429: 1, 503: 1} {
		_, through, err := page(t, 202, status)
		if through != want || errors.Is(err, ErrPermanent) != (status == 400) {
			t.Errorf("%d: got %d and %v", status, through, err)
		}
		lacks(t, err.Error(), routingKey)
	}
}
