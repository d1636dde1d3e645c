package service_test

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"carillon/job"
	"carillon/service"
	"carillon/service/servicetest"
)

func ranges(texts ...string) (list []netip.Prefix) {
	for _, text := range texts {
		list = append(list, netip.MustParsePrefix(text))
	}
	return list
}

// withKey makes a key as c, and logs in with it from 192.0.2.1.
func withKey(t *testing.T, s *service.Service, c service.Caller, key job.Key) service.Caller {
	t.Helper()
	_, secret, err := s.CreateKey(t.Context(), c, key)
	if err == nil {
		c, err = s.Authenticate(t.Context(), secret, netip.MustParseAddr("192.0.2.1"))
	}
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func create(t *testing.T, s *service.Service, c service.Caller, edit func(*job.Job)) job.ID {
	t.Helper()
	id, err := s.CreateJob(t.Context(), c, func(j *job.Job) error {
		j.URL = "http://127.0.0.1:1/"
		edit(j)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return id
}

func errorOf[T any](_ T, err error) error { return err }

func TestAKeyMakesNoKeyThatWorksFromElsewhere(t *testing.T) {
	n := servicetest.Start(t)
	office := ranges("192.0.2.0/24", "2001:db8::/32")
	tied := withKey(t, n.Service, n.Admin(t), job.Key{From: office})
	if made := withKey(t, n.Service, tied, job.Key{}); !slices.Equal(made.Key.From, office) {
		t.Errorf("a key that names no ranges got %v, want its maker's", made.Key.From)
	}
	withKey(t, n.Service, tied, job.Key{From: ranges("192.0.2.0/28")})
	for _, from := range [][]netip.Prefix{ranges("192.0.2.0/23"), ranges("192.0.2.1/32", "198.51.100.0/24"), ranges("::/0")} {
		if _, _, err := n.Service.CreateKey(t.Context(), tied, job.Key{From: from}); !job.Is(err, job.CodeForbidden) {
			t.Errorf("%v gave %v", from, err)
		}
	}
}

func TestCallersReachNoFurtherThanTheirRights(t *testing.T) {
	n := servicetest.Start(t)
	s, ctx, admin := n.Service, t.Context(), n.Admin(t)
	id, err := s.CreateUser(ctx, admin, job.User{Name: "al"})
	if err != nil {
		t.Fatal(err)
	}
	user, reader := withKey(t, s, admin.As(id), job.Key{}), withKey(t, s, admin, job.Key{ReadOnly: true})
	revoked := withKey(t, s, admin, job.Key{})
	if err := s.RevokeKey(ctx, admin, revoked.Key.ID); err != nil {
		t.Fatal(err)
	}
	stale := admin // As after a recovery, which can give a key's id to another key.
	stale.Key.Hash[0]++
	adminsJob := create(t, s, admin, func(j *job.Job) { j.Auth.Password = "s3cret" })

	for name, c := range map[string]struct {
		err  error
		want job.Code
	}{
		"another user's job":       {errorOf(s.Job(ctx, user, adminsJob)), job.CodeNotFound},
		"acting for another":       {errorOf(s.Job(ctx, user.As(admin.User), adminsJob)), job.CodeForbidden},
		"a read-only run":          {errorOf(s.RunNow(ctx, reader, adminsJob)), job.CodeForbidden},
		"a read-only test run":     {errorOf(s.StartTest(ctx, reader, job.New(), "")), job.CodeForbidden},
		"reading a test run":       {errorOf(s.TestRun(ctx, reader, "any")), job.CodeForbidden},
		"Thrift listing scripts":   {errorOf(s.Jobs(ctx, service.Trusted(job.System), service.JobQuery{})), job.CodeInvalid},
		"Thrift listing users":     {errorOf(s.Users(ctx, service.Trusted(job.FirstAdmin))), job.CodeForbidden},
		"deleting a script":        {s.DeleteJobs(ctx, admin.As(job.System), -1), job.CodeInvalid},
		"a revoked key":            {errorOf(s.Users(ctx, revoked)), job.CodeUnauthenticated},
		"another key with that id": {errorOf(s.Users(ctx, stale)), job.CodeUnauthenticated},
		"the zero caller":          {errorOf(s.Users(ctx, service.Caller{})), job.CodeUnauthenticated},
	} {
		if !job.Is(c.err, c.want) {
			t.Errorf("%s gave %v, want code %d", name, c.err, c.want)
		}
	}
	if j, err := s.Job(ctx, reader, adminsJob); err != nil || j.Auth.Password != job.Hidden {
		t.Errorf("a read-only key got %+v, error %v", j.Job, err)
	}
	if page, err := s.Jobs(ctx, reader, service.JobQuery{}); err != nil || page.Jobs[0].Auth.Password != job.Hidden {
		t.Errorf("a read-only key listed %+v, error %v", page.Jobs, err)
	}
}

func TestAOneOffJobIsNeverSwitchedOnForATimeThatHasPassed(t *testing.T) {
	n := servicetest.Start(t)
	s, ctx, admin := n.Service, t.Context(), n.Admin(t)
	past := job.New()
	past.Name, past.URL, past.Enabled, past.Schedule.At = "past", "http://127.0.0.1:1/", true, time.Now().Unix()-60
	off := create(t, s, admin, func(j *job.Job) { j.Schedule = past.Schedule })
	coming := create(t, s, admin, func(j *job.Job) { j.Enabled, j.Schedule.At = true, time.Now().Unix()+3600 })
	replace := func(j *job.Job) error { *j = past; return nil }

	for name, err := range map[string]error{
		"create": errorOf(s.CreateJob(ctx, admin, replace)),
		"edit":   s.UpdateJob(ctx, admin, coming, replace),
		"Thrift": s.SaveJob(ctx, service.Trusted(admin.User), off, replace),
		"apply":  errorOf(s.Apply(ctx, admin, listOf(past), service.ApplyOptions{})),
		"resume": s.SetEnabled(ctx, admin, true, off),
	} {
		if err == nil || job.AsError(err).Field != "schedule.at" {
			t.Errorf("%s gave %v", name, err)
		}
	}
}
