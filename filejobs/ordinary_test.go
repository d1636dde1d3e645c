package filejobs

import (
	"fmt"
	"os"
	"testing"
	"time"

	"carillon/job"
)

const tellAll = `echo "$CARILLON_JOB $CARILLON_JOB_ID $CARILLON_PLANNED $CARILLON_ATTEMPT $CARILLON_TRIGGER"`

func TestAScriptIsToldWhichAttemptAtWhichFiringItIs(t *testing.T) {
	t.Setenv("CARILLON_PLANNED", "inherited")
	dir := tempDir(t)
	write(t, dir, everySecond+"sync box.godoit", tellAll)
	n := start(t, configFor(t, dir))
	f := n.result()
	equal(t, "ordinary", string(f.Output.Body), fmt.Sprintf("sync box %d %d 0 schedule\n", f.Job.ID, f.Planned))

	dir = tempDir(t)
	write(t, dir, rarely+"it.godoit", "#:godoit scope cluster\n"+tellAll)
	n = start(t, configFor(t, dir))
	w := &follower{results: n.results, asked: make(chan time.Time, 1)}
	n.Prepare([]job.Task{{Job: n.job("it"), Planned: 86400, Attempt: 2, Trigger: job.Replay}})[0].Start(w)
	equal(t, "cluster-scoped", string(n.result().Output.Body), fmt.Sprintf("it %d 86400 2 replay\n", n.job("it").ID))
}

func TestTheDaemonRetriesUntilASuccessOrTheLastAttempt(t *testing.T) {
	t.Parallel()
	for command, want := range map[string]string{
		`[ $CARILLON_ATTEMPT = 1 ]`: "[0 failed, retried; 1 ok]",
		"exit 3":                    "[0 failed, retried; 1 failed, retried; 2 failed]",
	} {
		n := runScript(t, "#:godoit retries 2\n#:godoit backoff 1s\n"+command)
		first := n.result()
		got := "[" + attemptWords(first)
		for f := first; f.Retried; {
			equal(t, "what is unfinished", f.Unfinished, first.Planned)
			f = n.result()
			equal(t, "the firing", []int64{f.Planned, int64(f.Trigger)}, []int64{first.Planned, int64(job.Manual)})
			got += "; " + attemptWords(f)
		}
		equal(t, command, got+"]", want)
		equal(t, "left over", n.UnderWay(), nil)
	}
}

func attemptWords(f Finished) string {
	words := fmt.Sprint(f.Attempt, " ", f.Result.Outcome)
	if f.Result.Outcome == job.Ran {
		words = fmt.Sprint(f.Attempt, map[bool]string{true: " ok", false: " failed"}[f.Result.Succeeded()])
	}
	if f.Retried {
		words += ", retried"
	}
	if f.Result.Interrupted {
		words += " by a shutdown"
	}
	return words
}

func TestARetryThatCannotStartStillHasAResult(t *testing.T) {
	t.Parallel()
	const failing = "#:godoit retries 1\n#:godoit backoff 1h\nexit 1"
	n := runScript(t, failing)
	equal(t, "first", attemptWords(n.result()), "0 failed, retried")
	equal(t, "running while it waits", len(n.Running()), 0)
	equal(t, "cancelled", n.Cancel(n.job("it").ID), 1)
	equal(t, "after a cancel", attemptWords(n.result()), "1 cancelled")

	n = runScript(t, failing)
	n.result()
	n.halt()
	equal(t, "after a shutdown", attemptWords(n.result()), "1 cancelled by a shutdown")

	dir := tempDir(t)
	path := write(t, dir, rarely+"it.godoit", "")
	n = start(t, configFor(t, dir))
	gone := n.newOrdinaryRun(n.scripts[n.job("it").ID], job.Task{Job: n.job("it"), Attempt: 1})
	must(t, os.Remove(path))
	n.await()
	gone.startAfter(0)
	equal(t, "without its file", attemptWords(n.result()), "1 skipped")
}

func TestWaitingRetriesAreBoundedAndAreNoOverlap(t *testing.T) {
	t.Parallel()
	n := runScript(t, "#:godoit retries 1\n#:godoit backoff 1h\n#:godoit overlap skip\nexit 1")
	for range maxWaitingRetries {
		equal(t, "result", attemptWords(n.result()), "0 failed, retried")
		must(t, n.RunNow(n.job("it").ID))
	}
	last := n.result()
	equal(t, "one too many", attemptWords(last), "0 failed")
	contains(t, last.Result.Text, "exit status 1", "not retried")
}
