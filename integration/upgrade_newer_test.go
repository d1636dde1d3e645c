package integration

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"carillon/job"
	"carillon/protocol"
	"carillon/web/api"
)

const (
	needsFinish = "`carillon cluster upgrade finish`"
	leapDay     = "0 0 29 2 *"
)

// newerCommands each need format version 2. They build on the job that addPlainJob makes.
func newerCommands(target *target) [][]string {
	return [][]string{
		{"job", "add", "--name", "nightly", "--checkin", "--period", "1d"},
		{"job", "add", "--name", "step", "--after", "plain", target.url("/step")},
		{"job", "add", "--name", "late", "--cron", leapDay, "--await-result", "1h", "--header", "X-Callback: %carillon:callback%", target.url("/late")},
		{"job", "run", "plain", "--planned", "2024-02-29 00:00", "--wait"},
		{"job", "run", "plain", "--from", "2016-01-01", "--to", "2020-12-31", "--wait"},
		{"calendar", "set", "holidays", "--day", "2030-01-01"},
		{"job", "pause", "plain", "--until", "+1h"},
		{"agent", "key", "add", "web"},
		{"audit"},
		{"member", "add", "admin", "colleague", "--role", "operator"},
		{"key", "add", "ci", "--role", "editor", "--expires", "90d"},
		{"alert", "add", "webhook", target.url("/chat"), "--name", "chat", "--only-named", "--template", "ntfy"},
		{"job", "edit", "plain", "--alert-slow", "20s"},
		{"timer", "set", "reminder", target.url("/reminder"), "--in", "30d", "--body", "order 17"},
		{"group", "add", "few timers", "--max-timers", "5"},
	}
}

func (n *node) addPlainJob(target *target) {
	n.cli("job", "add", "--name", "plain", "--cron", leapDay, target.url("/plain"))
	n.cli("user", "add", "colleague")
}

// wantStepToShowAsBroken deploys a script with `after` to a node of this release, and asks a node of the first about it.
func (r *rollout) wantStepToShowAsBroken(holder, viewer *node) {
	r.t.Helper()
	r.stepHolder = slices.Index(r.nodes, holder)
	r.deploy("pack", "#:godoit after plain\necho $CARILLON_TRIGGER >>$MARKS/pack", r.stepHolder)
	eventually(r.t, "the step's file to name what it needs", func() bool { return strings.Contains(viewer.cli("files", "status"), needsFinish) })
}

// wantNewerThingsRefused is for a cluster whose upgrade is not finished. What it leaves, the released binary must read.
func (r *rollout) wantNewerThingsRefused() {
	r.t.Helper()
	n := r.nodes[0]
	n.addPlainJob(r.target)
	for _, command := range newerCommands(r.target) {
		n.cliFails(needsFinish, command...)
	}
	agent := newAgent(r.t, "early", r.t.TempDir(), "crl_agent_none", n).launch()
	eventually(r.t, "an agent to be told what it needs", func() bool { return strings.Contains(agent.output.String(), needsFinish) })
	agent.stop()

	r.deploy("flaky", yearly+"#:godoit retries 1\n#:godoit backoff 1s\n[ $CARILLON_ATTEMPT = 1 ]", 0)
	flaky := r.file(0, "flaky").JobID
	n.cli("files", "run", "flaky")
	eventually(r.t, "a script's retry", func() bool { return len(n.history(flaky)) == 2 })
}

// wantNewerThingsToWork follows wantNewerThingsRefused, once the upgrade is finished.
func (r *rollout) wantNewerThingsToWork() {
	r.t.Helper()
	n := r.nodes[0]
	r.awaitState(r.stepHolder, "pack", "on")
	for _, command := range newerCommands(r.target) {
		n.cli(command...)
	}
	if steps, packs := len(r.target.at("/step")), r.lines("pack"); steps != 3 || len(packs) != 3 {
		r.t.Errorf("after three replays, one step ran %d times and the other noted %v", steps, packs)
	}
	n.cli("exec", "nightly", "--", "true")
	n.awaitSuccess("nightly")
	n.wantLateResult(n.startLate(r.target))
	n.wantChangesSinceTheUpgrade()
	n.cli("timer", "set", "reminder", r.target.url("/reminder"), "--in", "0")
	eventually(r.t, "the timer to fire", func() bool { return len(r.target.at("/reminder")) == 1 })
}

// wantChangesSinceTheUpgrade puts the job named plain back to what it was under version 1, which recorded nothing.
func (n *node) wantChangesSinceTheUpgrade() {
	n.t.Helper()
	n.cli("job", "edit", "plain", "--title", "a slip")
	ctx := n.t.Context()
	id := must(n.api().Jobs(ctx, api.JobQuery{Name: "plain"}))(n.t).Jobs[0].JobID
	log := must(n.api().Changes(ctx, api.ChangeQuery{JobID: id}))(n.t)
	if len(log.Gaps) != 1 || !strings.Contains(log.Gaps[0], "since the upgrade") {
		n.t.Errorf("the log of an older job has the gaps %q", log.Gaps)
	}
	n.cli("job", "revert", "plain", fmt.Sprint(log.Changes[len(log.Changes)-1].Previous))
	wantSame(n, "the title after a revert", must(n.api().Job(ctx, id))(n.t).Title, "")
	if audit := n.cli("audit", "--subject", "cluster"); !strings.Contains(audit, "to format version 2") {
		n.t.Errorf("the audit has no upgrade:\n%s", audit)
	}
}

func (n *node) awaitSuccess(name string) {
	n.t.Helper()
	eventually(n.t, "a success of "+name, func() bool { return strings.Contains(n.cli("job", "history", name), " ok") })
}

// startLate runs the job named late, and returns the path of its callback.
func (n *node) startLate(target *target) string {
	n.t.Helper()
	before := len(target.at("/late"))
	n.cli("job", "run", "late")
	eventually(n.t, "the request of late", func() bool { return len(target.at("/late")) > before })
	return must(url.Parse(target.at("/late")[before].header.Get("X-Callback")))(n.t).Path
}

func (n *node) wantLateResult(callback string) {
	n.t.Helper()
	if status := callBack(n.t.Context(), n.httpAddr, callback, ""); status != http.StatusOK {
		n.t.Errorf("the callback got %d", status)
	}
	n.awaitSuccess("late")
}

func TestChainsCheckInsAndAgentsOutliveThriftAndARestore(t *testing.T) {
	t.Parallel()
	ctx, n, target, files := t.Context(), newNode(t, "a").start(), newTarget(t), t.TempDir()
	n.addPlainJob(target)
	for _, command := range newerCommands(target) {
		n.cli(command...)
	}
	n.cli("job", "edit", "plain", "--except", "holidays")
	n.cli("exec", "nightly", "--", "true")
	n.wantLateResult(n.startLate(target))
	check(t, os.WriteFile(filepath.Join(files, "greet.godoit"), []byte("#!/bin/sh\n"+yearly+"#:godoit scope cluster\n"), 0o700))
	key := must(n.api().CreateAgentKey(ctx, api.AgentKey{Scripts: []string{"greet"}}))(t).Secret
	agent := newAgent(t, "greeter", files, key, n).launch()
	id := n.awaitAgent("greeter", "up").ID
	stored, timer := n.cli("export", "--secrets"), n.cli("timer", "show", "reminder", "--secrets")

	site := must(protocol.Dial(ctx, n.thriftAddr))(t)
	defer site.Close()
	listed := must(site.JobIDs(ctx, job.FirstAdmin))(t)
	wantSame(n, "the number of jobs over Thrift", len(listed), 4)
	for _, id := range listed {
		check(t, site.Save(ctx, must(site.Job(ctx, job.FirstAdmin, id))(t)))
		eventually(t, fmt.Sprint("a success in the log of job ", id), func() bool {
			return slices.ContainsFunc(must(site.Log(ctx, job.FirstAdmin, id, 10))(t), func(run job.Run) bool { return run.Succeeded() })
		})
	}
	wantSame(n, "the jobs that Thrift saved", n.cli("export", "--secrets"), stored)

	backup, restored := filepath.Join(t.TempDir(), "carillon.backup"), newNode(t, "restored")
	awaited := n.startLate(target)
	n.cli("backup", "save", backup)
	n.kill()
	restored.key, restored.httpAddr = n.key, n.httpAddr
	restored.cli("backup", "restore", backup, "--data-dir", restored.dir)
	restored.start().cli("cluster", "resume")
	wantSame(restored, "the restored jobs", restored.cli("export", "--secrets"), stored)
	wantSame(restored, "the restored timer", restored.cli("timer", "show", "reminder", "--secrets"), timer)
	eventually(t, "the awaited run to be unknown", func() bool { return strings.Contains(restored.cli("job", "history", "late"), "unknown") })
	wantSame(restored, "a callback from before", callBack(ctx, restored.httpAddr, awaited, ""), http.StatusOK)
	restored.wantLateResult(restored.startLate(target))
	restored.cli("exec", "nightly", "--", "true")
	restored.awaitSuccess("nightly")
	restored.cli("job", "run", "plain", "--wait")
	restored.awaitSuccess("step")
	restored.cli("files", "run", "greet", "--wait")
	wantSame(restored, "the agent's id", restored.awaitAgent("greeter", "up").ID, id)
	agent.stop()
}
