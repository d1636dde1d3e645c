package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"carillon/job"
	"carillon/web/api"
	"carillon/web/client"
)

const yearly = "#:godoit cronspec 0 0 0 29 2 *\n"

func TestAnOwnerSeesRunsAndHearsOfAScriptButCannotChangeIt(t *testing.T) {
	t.Parallel()
	ctx, dir, adminsHook, ownersHook := t.Context(), t.TempDir(), newTarget(t), newTarget(t)
	for name, owner := range map[string]string{"report": "payments", "other": "search"} {
		text := "#!/bin/sh\n" + yearly + "#:godoit owner " + owner + "\necho attempt $CARILLON_ATTEMPT; exit 3\n"
		check(t, os.WriteFile(filepath.Join(dir, name+".godoit"), []byte(text), 0o755))
	}
	n := newNode(t, "a", "--include", dir, "--script-owners", "payments").start()
	admin := n.api()
	must(admin.CreateChannel(ctx, job.Webhook, adminsHook.URL+"/hook"))(t)
	eventually(t, "both owners to be doubted", func() bool {
		status := n.cli("files", "status")
		return strings.Contains(status, "no user is named 'payments'") && strings.Contains(status, "'search' is not among")
	})

	user := must(admin.CreateUser(ctx, api.User{Name: "payments"}))(t)
	owner := &node{t: t, binary: n.binary, httpAddr: n.httpAddr, key: must(admin.As(user).CreateKey(ctx, api.Key{}))(t).Secret}
	must(owner.api().CreateChannel(ctx, job.Webhook, ownersHook.URL+"/hook"))(t)
	owner.cli("job", "add", "--name", "own", "--cron", "@yearly", ownersHook.URL)
	page := must(owner.api().Jobs(ctx, api.JobQuery{Limit: 1}))(t)
	rest := must(owner.api().Jobs(ctx, api.JobQuery{After: page.Next}))(t)
	if page.Total != 2 || page.Jobs[0].Title != "report" || len(rest.Jobs) != 1 {
		t.Fatalf("the owner's jobs are %+v and %+v", page, rest)
	}
	id := page.Jobs[0].JobID

	if out, _ := owner.try("job", "run", "report", "--wait"); !strings.Contains(out, "attempt 0") {
		t.Errorf("the run gave: %s", out)
	}
	ownersHook.awaitAlert(t, "report", "failure")
	for _, change := range [][]string{{"rm"}, {"pause"}, {"edit", "--title", "mine"}} {
		if out, err := owner.try(slices.Concat([]string{"job"}, change, []string{"report"})...); err == nil || !strings.Contains(out, "only in its file") {
			t.Errorf("%s gave %v: %s", change, err, out)
		}
	}
	if out := owner.cli("export"); strings.Contains(out, "report") {
		t.Errorf("the export has the script:\n%s", out)
	}
	must(owner.api().Apply(ctx, []api.JobDetails{}, client.ApplyOptions{Prune: true}))(t)
	if left := must(owner.api().Jobs(ctx, api.JobQuery{}))(t).Jobs; len(left) != 1 || left[0].JobID != id {
		t.Errorf("a prune left %+v", left)
	}
	if len(adminsHook.letters(t)) > 0 {
		t.Error("the administrator was told too")
	}

	if out := n.cli("user", "rm", "payments"); !strings.Contains(out, "go back to the administrators") {
		t.Errorf("deleting the owner said: %s", out)
	}
	must(admin.Run(ctx, id))(t)
	adminsHook.awaitAlert(t, "report", "failure")
	eventually(t, "the runs under both owners", func() bool { return len(n.history(id)) == 2 })
	if first := must(admin.HistoryItem(ctx, id, n.history(id)[1].Identifier))(t); *first.Body != "attempt 0\n" {
		t.Errorf("the output from the owner's time is %q", *first.Body)
	}
}

func TestScriptsAreRetriedAndChainedWithOnePlannedTime(t *testing.T) {
	t.Parallel()
	c, target := startScriptCluster(t), newTarget(t)
	const note = "echo $CARILLON_JOB,$CARILLON_ATTEMPT,$CARILLON_TRIGGER,$CARILLON_PLANNED >>$MARKS/chain\n"
	c.deploy("transform", "#:godoit after export\n"+note, 1)
	c.awaitState(1, "transform", "error")
	c.deploy("export", yearly+"#:godoit scope cluster\n#:godoit retries 1\n#:godoit backoff 1s\n"+note+"[ $CARILLON_ATTEMPT = 1 ]", 0)
	c.deploy("clean up", "#:godoit after export transform\n#:godoit after-when failure\n"+note, 2)
	c.awaitState(1, "transform", "on")
	cleanUp := c.awaitState(2, "clean up", "on").JobID
	c.nodes[2].cli("job", "add", "--name", "upload", "--after", "transform", target.url("/upload"))

	export := c.file(0, "export").JobID
	must(c.nodes[2].api().Run(t.Context(), export))(t)
	target.awaitMore(t, "/upload", 1)
	eventually(t, "the clean-up to be skipped", func() bool { return len(c.nodes[2].history(cleanUp)) > 0 })
	planned := c.nodes[2].history(cleanUp)[0].DatePlanned
	want := fmt.Sprintf("export,0,manual,%d export,1,manual,%[1]d transform,0,after,%[1]d", planned)
	if got := strings.Join(c.lines("chain"), " "); got != want {
		t.Errorf("the scripts noted %q, want %q", got, want)
	}
}

func TestAShutdownBetweenAttemptsDoesNotSwallowTheFailure(t *testing.T) {
	t.Parallel()
	dir, target := t.TempDir(), newTarget(t)
	text := "#!/bin/sh\n" + yearly + "#:godoit retries 3\n#:godoit backoff 1h\nexit 1\n"
	check(t, os.WriteFile(filepath.Join(dir, "sync.godoit"), []byte(text), 0o755))
	n := newNode(t, "a", "--include", dir).start()
	must(n.api().CreateChannel(t.Context(), job.Webhook, target.URL+"/hook"))(t)
	eventually(t, "a run to start", func() bool { _, err := n.try("files", "run", "sync"); return err == nil })
	eventually(t, "the first failure", func() bool { return strings.Contains(n.cli("files", "history", "sync"), "exit") })
	if alerts := must(n.api().Alerts(t.Context(), 10))(t); len(alerts) > 0 {
		t.Errorf("the first attempt raised %+v", alerts)
	}
	n.stop()
	n.start()
	target.awaitAlert(t, "sync", "failure")
}
