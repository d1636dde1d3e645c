package service_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"carillon/job"
	"carillon/service"
)

func listOf(jobs ...job.Job) (list service.List) {
	for _, j := range jobs {
		list.Jobs = append(list.Jobs, job.Listed{Job: j})
	}
	return list
}

// inSet lists jobs as a file does that leaves out enabled.
func inSet(set, title string, names ...string) (list service.List) {
	for _, name := range names {
		j := job.Usual()
		j.Name, j.Set, j.Title, j.URL, j.Schedule.Cron = name, set, title, "http://127.0.0.1:1/", "0 0 29 2 *"
		list.Jobs = append(list.Jobs, job.Listed{Job: j, KeepPause: true})
	}
	return list
}

func (o *office) apply(list service.List, opts service.ApplyOptions) service.Applied {
	o.t.Helper()
	applied, err := o.Apply(o.t.Context(), o.user, list, opts)
	o.check(err)
	return applied
}

func (o *office) named(name string) service.Job {
	o.t.Helper()
	page, err := o.Jobs(o.t.Context(), o.user, service.JobQuery{Name: name})
	if o.check(err); len(page.Jobs) == 0 {
		o.t.Fatalf("there is no job %s", name)
	}
	return page.Jobs[0]
}

// A prune comes before the puts, so its report of progress falls between the plan and their commit.
func TestAPauseDuringAnApplyStays(t *testing.T) {
	o := newOffice(t, job.User{Name: "team"})
	o.apply(inSet("", "old", "gone", "left", "forced", "timed", "resumed"), service.ApplyOptions{})
	o.check(o.SetEnabled(t.Context(), o.user, false, o.named("resumed").ID))
	until := time.Now().Unix() + 3600
	incident := once(func() {
		o.check(o.SetEnabled(t.Context(), o.user, false, o.named("left").ID, o.named("forced").ID))
		o.check(o.SetEnabled(t.Context(), o.user, true, o.named("resumed").ID))
		o.check(errorOf(o.PauseUntil(t.Context(), o.user, until, o.named("timed").ID)))
	})
	list := inSet("", "new", "left", "forced", "timed", "resumed")
	list.Jobs[1].KeepPause = false
	applied := o.apply(list, service.ApplyOptions{Prune: true, Progress: func(int, int) { incident() }})
	for name, paused := range map[string]bool{"left": true, "forced": true, "timed": true, "resumed": false} {
		if j := o.named(name); j.Paused() != paused || j.Title != "new" {
			t.Errorf("%s has the title %s, and paused is %t", name, j.Title, j.Paused())
		}
	}
	if len(applied.Paused) != 3 {
		t.Errorf("the answer names %d paused jobs", len(applied.Paused))
	}
}

func TestTwoAppliesAtOnceKeepToTheirSets(t *testing.T) {
	for _, c := range []struct {
		name string
		list service.List
	}{
		{"overwrite", inSet("a", "from a", "shared")},
		{"prune", inSet("a", "", "step")}, // It is deleted late, once the step has ceased to wait for it.
	} {
		t.Run(c.name, func(t *testing.T) {
			o := newOffice(t, job.User{Name: "team"})
			start := inSet("a", "", "gone", "shared", "step")
			start.Jobs[2].Schedule.Cron, start.Jobs[2].After = "", []string{"shared"}
			o.apply(start, service.ApplyOptions{})
			rival := once(func() { o.apply(inSet("b", "from b", "shared"), service.ApplyOptions{TakeOver: true}) })
			_, err := o.Apply(t.Context(), o.user, c.list, service.ApplyOptions{Prune: true, Progress: func(int, int) { rival() }})
			if !job.Is(err, job.CodeConflict) || !strings.Contains(err.Error(), "some of the changes are stored") {
				t.Errorf("the apply gave %v", err)
			}
			if j := o.named("shared"); j.Set != "b" || j.Title != "from b" {
				t.Errorf("the job is in the set %s, with the title %q", j.Set, j.Title)
			}
		})
	}
}

func TestOnlyAnApplyChangesASet(t *testing.T) {
	o := newOffice(t, job.User{Name: "team"})
	o.apply(inSet("billing", "", "a"), service.ApplyOptions{})
	stored := *o.named("a").Job
	leave := func(j *job.Job) error { j.Set, j.Title = "", j.Title+"!"; return nil }
	o.check(o.UpdateJob(t.Context(), o.user, stored.ID, leave))
	o.check(o.SaveJob(t.Context(), service.Trusted(o.user.User), stored.ID, leave))
	create(t, o.Service, o.user, func(j *job.Job) { *j = stored; j.Name = "clone" })
	if got := fmt.Sprintf("%s %s, clone: %s", o.named("a").Title, o.named("a").Set, o.named("clone").Set); got != "!! billing, clone: " {
		t.Errorf("got %q", got)
	}
}

func TestOnlyAnOwnerComparesAndSetsWhatHasSecrets(t *testing.T) {
	o := newOffice(t, job.User{Name: "team"})
	with := func(secret string) service.List {
		list := inSet("", "", "a")
		list.Jobs[0].Destination, list.Jobs[0].Channels = "shop", []string{"hook"}
		list.Destinations = []job.Destination{{
			Name: "shop", Hosts: job.Hosts{"127.0.0.1"}, Proxy: "http://" + secret + "@127.0.0.1:1",
			OAuth2: job.OAuth2{TokenURL: "http://127.0.0.1:1/", ClientID: "cron", ClientSecret: secret},
		}}
		list.Channels = []job.Channel{{Name: "hook", Kind: job.Webhook, Target: "http://127.0.0.1:1/" + secret}}
		return list
	}
	o.apply(with("right"), service.ApplyOptions{})
	editor, viewer := withKey(t, o.Service, o.user, job.Key{Role: job.RoleEditor}), withKey(t, o.Service, o.user, job.Key{ReadOnly: true})
	answer := func(c service.Caller, list service.List) string {
		var warnings service.Warnings
		applied, err := o.Apply(t.Context(), c.WarnedIn(&warnings), list, service.ApplyOptions{DryRun: true})
		return fmt.Sprint(err, applied.Uncompared, len(applied.Revised.Destinations)+len(applied.Revised.Channels), warnings)
	}
	for _, c := range []service.Caller{editor, viewer} {
		if right, wrong := answer(c, with("right")), answer(c, with("wrong")); right != wrong || !strings.HasPrefix(right, "<nil> true 0") {
			t.Errorf("a right guess gives %s, and a wrong one %s", right, wrong)
		}
		asUser := func(guess string) service.List {
			list := with("right")
			list.Destinations[0].Proxy = "http://" + guess + ":HIDDEN@127.0.0.1:1"
			return list
		}
		if right, wrong := answer(c, asUser("right")), answer(c, asUser("wrong")); right != wrong {
			t.Errorf("a right guess at the proxy's token gives %s, and a wrong one %s", right, wrong)
		}
	}
	// A real call that went through would leave a new secret unstored.
	for _, guess := range []string{"right", "wrong"} {
		destination, channel := with(guess), with(guess)
		destination.Channels, channel.Destinations = nil, nil
		for _, list := range []service.List{destination, channel} {
			if _, err := o.Apply(t.Context(), editor, list, service.ApplyOptions{}); !job.Is(err, job.CodeForbidden) {
				t.Errorf("an editor's real call with the %s secret gives %v", guess, err)
			}
		}
	}
	if got := answer(o.user, with("right")); !strings.HasPrefix(got, "<nil> false 0") {
		t.Errorf("after the guesses, the owner gets %s", got)
	}

	exported := with("")
	var err error
	exported.Things, err = o.Things(t.Context(), editor, true)
	o.check(err)
	if got := answer(editor, exported); !strings.HasPrefix(got, "<nil> false 0") || strings.Contains(fmt.Sprint(exported), "right") {
		t.Errorf("the editor's export is %v, and gives %s", exported.Things, got)
	}
	o.check(errorOf(o.Apply(t.Context(), editor, exported, service.ApplyOptions{})))
	exported.Calendars, exported.Channels[0].OnlyNamed = []job.Calendar{{Name: "new"}}, true
	_, err = o.Apply(t.Context(), editor, exported, service.ApplyOptions{})
	if calendars, _ := o.Calendars(t.Context(), editor); !job.Is(err, job.CodeForbidden) || len(calendars) > 0 {
		t.Errorf("a changed channel gives %v, and leaves the calendars %v", err, calendars)
	}
}

// Whichever of two calls loses, and at whichever command, its error says what to do.
func TestTheLoserOfTwoEqualAppliesIsToldToSendItAgain(t *testing.T) {
	o := newOffice(t, job.User{Name: "team"})
	for round := range 5 {
		errs := make(chan error, 2)
		for range cap(errs) {
			list := inSet("", "", fmt.Sprint("job", round))
			list.Jobs[0].FolderTitle = fmt.Sprint("folder", round)
			go func() { errs <- errorOf(o.Apply(t.Context(), o.user, list, service.ApplyOptions{})) }()
		}
		for range cap(errs) {
			if err := <-errs; err != nil && !strings.Contains(err.Error(), "send the list again") {
				t.Errorf("the apply gave %v", err)
			}
		}
	}
}
