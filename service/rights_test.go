package service_test

import (
	"fmt"
	"testing"

	"carillon/job"
	"carillon/service"
	"carillon/service/servicetest"
)

// office is a cluster with its first administrator, and a second user who holds a key.
type office struct {
	*service.Service
	t           *testing.T
	admin, user service.Caller
}

func newOffice(t *testing.T, second job.User) *office {
	return officeOn(t, servicetest.Start(t), second)
}

func officeOn(t *testing.T, n *servicetest.Node, second job.User) *office {
	o := &office{Service: n.Service, t: t, admin: n.Admin(t)}
	id, err := o.CreateUser(t.Context(), o.admin, second)
	o.check(err)
	o.user = withKey(t, o.Service, o.admin.As(id), job.Key{})
	return o
}

func (o *office) check(err error) {
	o.t.Helper()
	if err != nil {
		o.t.Fatal(err)
	}
}

func (o *office) changeUser(edit func(*job.User)) {
	o.t.Helper()
	o.check(o.UpdateUser(o.t.Context(), o.admin, o.user.User, edit))
}

func (o *office) demote() { o.changeUser(func(u *job.User) { u.Admin = false }) }

// once makes a function that calls f the first time only.
func once(f func()) func() {
	called := false
	return func() {
		if !called {
			called = true
			f()
		}
	}
}

func TestAnApplyStopsWhenItsUserOrItsRightGoes(t *testing.T) {
	jobs := make([]job.Job, 5000)
	for i := range jobs {
		jobs[i] = job.New()
		jobs[i].Name, jobs[i].URL = fmt.Sprint("job", i), "http://127.0.0.1:1/"
	}
	deleteUser := func(o *office) { o.check(o.DeleteUser(t.Context(), o.admin, o.user.User)) }
	regroup := func(o *office) { o.changeUser(func(u *job.User) { u.Group = job.ChronosGroup }) }
	revoke := func(o *office) { o.check(o.RevokeKey(t.Context(), o.admin.As(o.user.User), o.user.Key.ID)) }
	for name, c := range map[string]struct {
		byAdmin   bool
		meanwhile func(*office)
		want      job.Code
	}{
		"the user is deleted":                          {false, deleteUser, job.CodeUnauthenticated},
		"the user is deleted under an administrator":   {true, deleteUser, job.CodeNotFound},
		"the key is revoked":                           {false, revoke, job.CodeUnauthenticated},
		"the user is moved to a group with low limits": {false, regroup, job.CodeConflict},
	} {
		t.Run(name, func(t *testing.T) {
			o := newOffice(t, job.User{Name: "al"})
			caller, stored := o.user, -1
			if c.byAdmin {
				caller = o.admin.As(o.user.User)
			}
			count := func() int {
				page, err := o.Jobs(t.Context(), o.admin.As(o.user.User), service.JobQuery{Limit: 1})
				o.check(err)
				return page.Total
			}
			interrupt := once(func() {
				c.meanwhile(o)
				stored = count()
			})
			_, err := o.Apply(t.Context(), caller, listOf(jobs...), service.ApplyOptions{Progress: func(int, int) { interrupt() }})
			if now := count(); !job.Is(err, c.want) || now != stored {
				t.Errorf("the apply gave %v, want code %d; the user had %d jobs and now has %d", err, c.want, stored, now)
			}
		})
	}
}

func TestAnEditUndoesNoChangeThatWasMadeMeanwhile(t *testing.T) {
	o, ctx := newOffice(t, job.User{Name: "al", Admin: true}), t.Context()
	demote := once(o.demote)
	o.changeUser(func(u *job.User) {
		demote()
		u.Name = "alice"
	})
	if me, err := o.Me(ctx, o.user); err != nil || me.Admin() || me.Account.Name != "alice" {
		t.Errorf("after a rename that crossed a demotion: %+v, %v", me.Account, err)
	}

	tighten := once(func() {
		o.check(o.UpdateGroup(ctx, o.admin, job.StandardGroup, func(g *job.Group) { g.Limits.MaxJobs = 5 }))
	})
	o.check(o.UpdateGroup(ctx, o.admin, job.StandardGroup, func(g *job.Group) {
		tighten()
		g.Title = "usual"
	}))
	if groups, err := o.Groups(ctx, o.user); err != nil || groups[0].Limits.MaxJobs != 5 || groups[0].Title != "usual" {
		t.Errorf("after a rename that crossed a change of limits: %+v, %v", groups, err)
	}

	err := o.UpdateUser(ctx, o.admin, o.admin.User, func(u *job.User) { u.Admin = false })
	if !job.Is(err, job.CodeConflict) {
		t.Errorf("a conflict that trying again cannot mend gave %v", err)
	}
}

// A follower that lags makes its caller from a state in which the demotion is still to come.
func TestACallerFromAnOldStateHasOnlyTodaysRights(t *testing.T) {
	o, ctx := newOffice(t, job.User{Name: "al", Admin: true}), t.Context()
	o.demote()
	id := create(t, o.Service, o.user, func(j *job.Job) { j.Group, j.Type = job.ChronosGroup, job.Monitoring })
	if j, err := o.Job(ctx, o.user, id); err != nil || j.Group != job.StandardGroup || j.Type != job.Default {
		t.Errorf("the caller chose a job's group or type: %+v, %v", j.Job, err)
	}
	if groups, err := o.Groups(ctx, o.user); err != nil || len(groups) != 1 {
		t.Errorf("the caller sees the groups %+v, %v", groups, err)
	}
	for name, err := range map[string]error{
		"choosing an id":      o.SaveJob(ctx, o.user, 17, func(*job.Job) error { return nil }),
		"the cluster's state": errorOf(o.ClusterStatus(ctx, o.user)),
	} {
		if !job.Is(err, job.CodeForbidden) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestARightThatGoesWhileAChangeIsOnItsWayStopsIt(t *testing.T) {
	o := newOffice(t, job.User{Name: "al", Admin: true})
	err := o.UpdateGroup(t.Context(), o.user, job.StandardGroup, func(*job.Group) { o.demote() })
	if !job.Is(err, job.CodeForbidden) {
		t.Errorf("got %v", err)
	}
}
