package service_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"carillon/job"
	"carillon/service"
)

// revisionsOf lists a job's revisions, oldest first.
func (o *office) revisionsOf(id job.ID) (revisions []uint64) {
	o.t.Helper()
	page, err := o.Changes(o.t.Context(), o.user, service.ChangeQuery{Job: id})
	o.check(err)
	for _, c := range slices.Backward(page.Changes) {
		revisions = append(revisions, c.Revision)
	}
	return revisions
}

// revertToFirst puts a job back as it was made, and wants a warning with each of the texts.
func (o *office) revertToFirst(id job.ID, warned ...string) {
	o.t.Helper()
	var warnings service.Warnings
	o.check(errorOf(o.Revert(o.t.Context(), o.user.WarnedIn(&warnings), id, o.revisionsOf(id)[0], false)))
	lacking := slices.ContainsFunc(warned, func(text string) bool { return !strings.Contains(fmt.Sprint(warnings), text) })
	if lacking || len(warnings.List) != len(warned) {
		o.t.Errorf("the warnings are %v, and should have %q", warnings.List, warned)
	}
}

func TestARevertReachesPastARenameInAChain(t *testing.T) {
	o := newOffice(t, job.User{Name: "team"})
	chain := func(title string, names ...string) service.List {
		list := inSet("", title, names...)
		list.Jobs[1].Schedule.Cron, list.Jobs[1].After = "", names[:1]
		return list
	}
	o.apply(chain("old", "dump", "upload"), service.ApplyOptions{})
	renamed := chain("new", "backup", "upload")
	renamed.Jobs[0].RenamedFrom = "dump"
	o.apply(renamed, service.ApplyOptions{})
	o.apply(inSet("", "another job", "dump"), service.ApplyOptions{})

	o.revertToFirst(o.named("backup").ID, "stays backup")
	o.revertToFirst(o.named("upload").ID)
	if head, step := o.named("backup"), o.named("upload"); head.Title != "old" || step.Title != "old" || !slices.Equal(step.After, []string{"backup"}) {
		t.Errorf("the titles are %s and %s, and the step waits for %v", head.Title, step.Title, step.After)
	}
}

func TestARevertLeavesAJobWhereItsFileFindsIt(t *testing.T) {
	o := newOffice(t, job.User{Name: "team"})
	o.apply(inSet("", "old", "first", "loose"), service.ApplyOptions{})
	id, loose := o.named("first").ID, o.named("loose").ID
	adopted := inSet("billing", "new", "second")
	adopted.Jobs[0].RenamedFrom = "first"
	o.apply(adopted, service.ApplyOptions{})
	for _, deleted := range []bool{false, true} {
		if deleted {
			o.apply(service.List{Sets: []string{"billing"}}, service.ApplyOptions{Prune: true})
		}
		o.revertToFirst(id, "stays second", "the set billing")
		if j := o.named("second"); j.ID != id || j.Set != "billing" || j.Title != "old" {
			t.Errorf("deleted is %t: job %d is in the set %q, with the title %s", deleted, j.ID, j.Set, j.Title)
		}
	}

	o.check(o.UpdateJob(t.Context(), o.user, loose, func(j *job.Job) error { j.Name = "typo"; return nil }))
	o.revertToFirst(loose)
	o.named("loose")
}

func TestARevertTellsOfATimedPauseAndRecordsNoEmptyChange(t *testing.T) {
	o := newOffice(t, job.User{Name: "team"})
	o.apply(inSet("", "", "a"), service.ApplyOptions{})
	id := o.named("a").ID
	o.check(errorOf(o.PauseUntil(t.Context(), o.user, time.Now().Unix()+3600, id)))
	o.revertToFirst(id, "stays paused until")
	if revisions := o.revisionsOf(id); len(revisions) != 2 {
		t.Errorf("the revisions are %v", revisions)
	}
}

func TestARevertTellsOfAnotherPingURL(t *testing.T) {
	o := newOffice(t, job.User{Name: "team"})
	list := inSet("", "", "a")
	list.Jobs[0].StoredKind, list.Jobs[0].URL = job.CheckIn, ""
	o.apply(list, service.ApplyOptions{})
	made := o.named("a")
	o.check(o.UpdateJob(t.Context(), o.user, made.ID, func(j *job.Job) error { j.PingID = ""; return nil }))
	o.revertToFirst(made.ID, "ping URL stops working")
	if o.named("a").PingID != made.PingID {
		t.Error("the ping id is not put back")
	}
}

func TestADeletedOneOffWhoseTimeHasPassedComesBackOff(t *testing.T) {
	o := newOffice(t, job.User{Name: "team"})
	list, at := inSet("", "", "once"), time.Now().Unix()+2
	list.Jobs[0].Schedule.Cron, list.Jobs[0].Schedule.At = "", at
	id := o.apply(list, service.ApplyOptions{}).Changes[0].After.ID
	o.apply(service.List{}, service.ApplyOptions{Prune: true})
	<-time.After(time.Until(time.Unix(at, 0)))
	o.revertToFirst(id, "comes back switched off")
	if j := o.named("once"); j.Enabled || j.Schedule.At != at {
		t.Errorf("enabled is %t, and the time is %d", j.Enabled, j.Schedule.At)
	}
}

// Nobody can edit a deleted job, so a refusal of what Thrift once accepted would be final.
func TestAnEditorRestoresWhatWasMadeOverThrift(t *testing.T) {
	o := newOffice(t, job.User{Name: "team"})
	const id = 70
	o.check(o.SaveJob(t.Context(), service.Trusted(o.user.User), id, func(j *job.Job) error {
		j.Name, j.URL, j.Group, j.Timeout = "site", "http://127.0.0.1:1/", job.StandardGroup, 30*86400
		return nil
	}))
	made := o.named("site")
	o.apply(service.List{}, service.ApplyOptions{Prune: true})
	o.user = withKey(t, o.Service, o.user, job.Key{Role: job.RoleEditor})
	o.revertToFirst(id, "requestTimeout")
	if j := o.named("site"); !j.Equal(made.Job) {
		t.Errorf("the job was %+v, and is %+v", made.Job, j.Job)
	}
}
