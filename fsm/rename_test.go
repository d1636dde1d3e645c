package fsm

import (
	"testing"

	"carillon/job"
)

func TestAPassGoesOnThroughARename(t *testing.T) {
	r := newChainRig(t, "export", "left success export", "right success export", "upload success left right")
	rename := func(from, to string) { r.must(RenameJobs{User: 7, Renames: []Rename{{From: from, To: to}}}) }
	first := r.claim(r.ids["export"])
	rename("export", "dump")
	r.report(first, job.Result{Status: job.OK})
	r.run("left", job.OK)
	rename("right", "other") // The last step has a flight by now, which waits for that name.
	rename("left", "one")
	r.sweepAfter(5)
	r.run("right", job.OK)
	r.run("upload", job.OK)
	for _, name := range []string{"export", "left", "right", "upload"} {
		r.want(name, "ok")
	}
	r.wantIdle()
}

func TestARenameIsRefusedWhereItWouldBreakSomething(t *testing.T) {
	r := newChainRig(t, "a", "b", "both success a b")
	refused := func(why string, rename Rename) {
		t.Helper()
		if reply := r.send(r.command(RenameJobs{User: 7, Renames: []Rename{rename}})); reply.Err == nil || reply.Err.Code != job.CodeConflict {
			t.Errorf("%s, the answer is %v", why, reply.Err)
		}
	}
	refused("to a name in use", Rename{From: "a", To: "b"})
	refused("in another set", Rename{From: "a", To: "c", Set: "billing"})
	given := []Given{{Step: r.ids["both"], Name: "b", Verdict: job.Succeeded}}
	r.must(Replay{User: 7, Job: r.ids["a"], Parallel: 1, Times: []ReplayTime{{r.now - 2, given}, {r.now - 1, given}}})
	refused("during a replay that keeps the name", Rename{From: "b", To: "c"})
}
