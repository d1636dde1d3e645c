package service_test

import (
	"testing"

	"carillon/job"
	"carillon/service"
)

// An edit runs after the first look at the state, so what it changes there is what a node that is behind has missed.

func TestARevokedKeyLearnsNothingFromANodeThatIsBehind(t *testing.T) {
	for name, url := range map[string]string{"a good job": "http://127.0.0.1:1/", "a bad job": "nonsense"} {
		t.Run(name, func(t *testing.T) {
			o := newOffice(t, job.User{Name: "al"})
			revoke := once(func() { o.check(o.RevokeKey(t.Context(), o.admin.As(o.user.User), o.user.Key.ID)) })
			_, err := o.CreateJob(t.Context(), o.user, func(j *job.Job) error {
				revoke()
				j.URL = url
				return nil
			})
			if !job.Is(err, job.CodeUnauthenticated) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestAWarningFromANodeThatIsBehindIsNotPassedOn(t *testing.T) {
	o, ctx := newOffice(t, job.User{Name: "al"}), t.Context()
	var warnings service.Warnings
	attempts := 0
	_, err := o.CreateJob(ctx, o.user.Tolerant().WarnedIn(&warnings), func(j *job.Job) error {
		if attempts++; attempts == 2 {
			o.check(o.UpdateGroup(ctx, o.admin, job.StandardGroup, func(g *job.Group) { g.Limits.MaxTimeout = 7200 }))
		}
		j.URL, j.Timeout = "http://127.0.0.1:1/", 7200
		return nil
	})
	if err != nil || attempts != 2 || len(warnings.List) > 0 {
		t.Errorf("after %d attempts: %v, %v", attempts, err, warnings)
	}
}
