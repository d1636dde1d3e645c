package node

import (
	"strings"
	"testing"
	"time"

	"carillon/fsm"
	"carillon/job"
)

const payments job.UserID = 7

// newOwnerRig has an administrator and the user payments, each with a channel.
func newOwnerRig(t *testing.T) *watchRig {
	r := newWatchRig(t)
	r.do(fsm.PutAdmin{Key: job.Key{Hash: [32]byte{1}}})
	r.do(fsm.PutUser{User: job.User{ID: payments, Name: "payments", Group: job.StandardGroup}, New: true})
	for _, user := range []job.UserID{job.FirstAdmin, payments} {
		r.do(fsm.PutChannel{Channel: job.Channel{User: user, Kind: job.Webhook, Target: "http://127.0.0.1/hook"}})
	}
	return r
}

func ownedScript(owner string, local bool) *job.Job {
	j := testScript("@daily", local)
	j.Title, j.OwnerName = "report", owner
	return j
}

// attempt reports a result of the ordinary script on node a.
func (r *watchRig) attempt(number int32, result job.Result, retried bool) {
	result.Started = r.now * 1000
	run := job.Run{Job: job.Ref{ID: theScript}, Planned: watchStart, Trigger: job.Manual, Attempt: number, Retried: retried, Result: result}
	r.do(fsm.Report{Node: "a", Runs: []job.Run{run}})
}

var failure = job.Result{Status: job.FailedOther, ExitCode: 1}

func (r *watchRig) wantOwner(want job.UserID, problem string) {
	r.t.Helper()
	r.Read(func(st *fsm.State) {
		if got, why := st.Job(theScript).Job.Owner, st.OwnerProblem(theScript); got != want || !strings.Contains(why, problem) {
			r.t.Errorf("the owner is %d, with the problem %q; want %d and %q", got, why, want, problem)
		}
	})
}

// wantMail wants so many alerts to wait for the administrator, and for payments.
func (r *watchRig) wantMail(admin, owner int) {
	r.t.Helper()
	pending := map[job.UserID]int{}
	r.Read(func(st *fsm.State) {
		for to, box := range st.ReadyMailboxes(1 << 60) { // By then all are.
			pending[to.User] += box.Pending()
		}
	})
	if pending[job.FirstAdmin] != admin || pending[payments] != owner {
		r.t.Errorf("the alerts that wait, by user, are %v; want %d and %d", pending, admin, owner)
	}
}

func TestAnOwnerGetsAScriptsRunsAndAlertsUntilTheyAreDeleted(t *testing.T) {
	r := newOwnerRig(t)
	r.hold("a", ownedScript("Payments", true), fsm.Copy{})
	r.attempt(0, failure, false)
	r.wantMail(0, 1)
	if r.runs[0].User != payments || r.alerts[0].Run.User != payments {
		t.Errorf("the run is user %d's, and the alert user %d's", r.runs[0].User, r.alerts[0].Run.User)
	}

	r.do(fsm.ChangeUserJobs{User: payments, Disable: true})
	r.do(fsm.DeleteUser{User: payments})
	r.wantOwner(0, "no user is named 'Payments'")
	r.attempt(0, failure, false)
	r.wantMail(1, 0)

	r.do(fsm.PutUser{User: job.User{ID: 8, Name: "payments", Group: job.StandardGroup}, New: true})
	r.wantOwner(8, "")
	r.attempt(0, failure, false)
	r.wantAlerts(job.EventFailure, job.EventFailure, job.EventFailure)
	r.wantMail(2, 0) // The new user has no channel.
}

func TestAnOutageIsToldAgainToTheNextOwner(t *testing.T) {
	r := newOwnerRig(t)
	r.hold("a", ownedScript("payments", true), fsm.Copy{Fault: "Missing cronspec"})
	r.pass(time.Minute)
	r.wantMail(0, 1)
	user := fsm.Get(r.Machine, func(st *fsm.State) job.User { u, _ := st.User(payments); return u })
	user.Name = "billing"
	r.do(fsm.PutUser{User: user})
	r.pass(time.Minute)
	r.wantMail(1, 1)
}

func TestEveryHostOfAScriptMustAllowItsOwner(t *testing.T) {
	r := newOwnerRig(t)
	r.hold("a", ownedScript("", false), fsm.Copy{})
	r.hold("b", ownedScript("payments", false), fsm.Copy{})
	r.wantOwner(0, "same owner")
	r.do(fsm.HoldScripts{Node: "a", Drop: []job.ID{theScript}})
	r.wantOwner(payments, "")
}

func TestOnlyTheLastAttemptOfAnOrdinaryScriptCounts(t *testing.T) {
	for name, c := range map[string]struct {
		then func(*watchRig)
		want []job.Event
	}{
		"success":  {func(r *watchRig) { r.attempt(1, job.Result{Status: job.OK}, false) }, nil},
		"failure":  {func(r *watchRig) { r.attempt(1, failure, false) }, []job.Event{job.EventFailure}},
		"cancel":   {func(r *watchRig) { r.attempt(1, job.Result{Outcome: job.Cancelled}, false) }, nil},
		"skipped":  {func(r *watchRig) { r.attempt(1, job.Result{Outcome: job.Skipped}, false) }, []job.Event{job.EventFailure}},
		"crash":    {func(r *watchRig) { r.hello("a", "a", 2) }, []job.Event{job.EventFailure}},
		"dead":     {func(r *watchRig) { r.down("a") }, []job.Event{job.EventFailure}},
		"deleted":  {func(r *watchRig) { r.do(fsm.HoldScripts{Node: "a", Drop: []job.ID{theScript}}) }, []job.Event{job.EventFailure}},
		"shutdown": {func(r *watchRig) { r.attempt(1, job.Result{Outcome: job.Cancelled, Interrupted: true}, false) }, []job.Event{job.EventMissed, job.EventFailure}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newWatchRig(t)
			r.hold("a", ownedScript("", true), fsm.Copy{})
			r.attempt(0, failure, true)
			r.pass(time.Minute)
			r.wantAlerts()
			c.then(r)
			r.pass(2 * time.Minute)
			r.wantAlerts(c.want...)
		})
	}
}

func stepScript(id job.ID, name string, after ...string) *job.Job {
	j := testScript("", false)
	j.ID, j.Title, j.After = id, name, after
	return j
}

func request(name string, after ...string) fsm.PutJobs {
	j := job.Usual()
	j.User, j.Name, j.After, j.URL = job.FirstAdmin, name, after, "http://127.0.0.1/"
	return fsm.PutJobs{Puts: []fsm.Put{{Job: &j}}}
}

func (r *watchRig) wantObstacle(id job.ID, want string) {
	r.t.Helper()
	got := fsm.Get(r.Machine, func(st *fsm.State) fsm.Obstacle { return st.Obstacle(id) })
	if got.None() != (want == "") || !strings.Contains(got.Why, want) {
		r.t.Errorf("the obstacle of %d is %q, want %q", id, got.Why, want)
	}
}

func TestAStepThatNamesNoJobIsBrokenUntilThatJobAppears(t *testing.T) {
	r := newOwnerRig(t)
	r.hold("a", stepScript(theScript, "upload", "export"), fsm.Copy{})
	r.wantObstacle(theScript, "no job")
	r.pass(time.Minute)
	r.wantAlerts(job.EventMissed)
	r.wantText("it comes after export")

	r.hold("b", stepScript(-2, "export"), fsm.Copy{})
	r.wantObstacle(theScript, "")
	r.pass(time.Minute)
	r.do(fsm.HoldScripts{Node: "b", Drop: []job.ID{-2}})
	r.pass(time.Minute)
	r.wantAlerts(job.EventMissed, job.EventMissed)

	r.do(request("export"))
	r.wantObstacle(theScript, "")
	owned := stepScript(theScript, "upload", "export")
	owned.OwnerName = "payments"
	r.hold("a", owned, fsm.Copy{})
	r.wantObstacle(theScript, "no job") // It is the administrator's.
}

func TestACycleOrAClashBreaksTheScriptsInIt(t *testing.T) {
	r := newOwnerRig(t)
	r.hold("a", stepScript(-1, "one", "two"), fsm.Copy{})
	r.hold("a", stepScript(-2, "two", "one"), fsm.Copy{})
	r.hold("a", stepScript(-3, "three", "two"), fsm.Copy{})
	r.wantObstacle(-1, "cycle: one after two after one")
	r.wantObstacle(-3, "")

	r.do(request("export"))
	r.hold("a", stepScript(-4, "export"), fsm.Copy{})
	r.wantObstacle(-4, "") // The two names meet in no chain.
	r.hold("a", stepScript(-2, "two", "export"), fsm.Copy{})
	r.wantObstacle(-1, "")
	r.wantObstacle(-2, "both a job and a script")
	r.wantObstacle(-4, "")
	for _, op := range []fsm.PutJobs{request("new", "export"), request("one")} {
		if err := fsm.Get(r.Machine, func(st *fsm.State) *job.Error { return st.CheckChains([]*job.Job{op.Puts[0].Job}, nil) }); err == nil {
			t.Errorf("%s would be stored", op.Puts[0].Job.Name)
		}
	}

	r.do(fsm.HoldScripts{Node: "a", Drop: []job.ID{-4}})
	r.do(request("new", "export"))
	r.hold("a", stepScript(-4, "export"), fsm.Copy{})
	r.wantObstacle(-4, "also named export")
}

func TestAJobThatWaitsForADeletedScriptAlertsOnce(t *testing.T) {
	r := newOwnerRig(t)
	drop := fsm.HoldScripts{Node: "a", Drop: []job.ID{theScript}}
	r.hold("a", stepScript(theScript, "export"), fsm.Copy{})
	r.do(request("upload", "export"))
	r.do(drop)
	r.pass(5 * time.Second)
	r.hold("a", stepScript(theScript, "export"), fsm.Copy{})
	r.pass(time.Minute)
	r.wantAlerts() // A deploy may take a file away for a moment.

	upload := fsm.SwitchJobs{User: job.FirstAdmin, IDs: []job.ID{job.OwnIDs + 1}}
	r.do(upload)
	r.do(drop)
	r.pass(time.Minute)
	r.wantAlerts()
	upload.On = true
	r.do(upload)
	r.pass(10 * time.Minute)
	r.wantAlerts(job.EventMissed)
	if a := r.alerts[0]; a.Title != "upload" || !strings.Contains(a.Run.Text, "after export") {
		t.Errorf("the alert is %+v", a)
	}
	r.hold("a", stepScript(theScript, "export"), fsm.Copy{})
	r.pass(time.Minute)
	r.Read(func(st *fsm.State) {
		for id := range st.StrandedSteps() {
			t.Errorf("job %d is still watched", id)
		}
	})
}
