package filejobs

import (
	"testing"
	"time"

	"carillon/job"
)

// follower is a job.Watcher that sends its result to a node's results.
type follower struct {
	results chan Finished
	asked   chan time.Time
	deny    bool
}

func (f *follower) Permit() bool {
	f.asked <- time.Now()
	return !f.deny
}

func (f *follower) Done(r job.Result, output *job.Response) {
	f.results <- Finished{Result: r, Output: output}
}

func (n *node) call(j *job.Job, at time.Time, deny bool) (job.Call, *follower) {
	f := &follower{results: n.results, asked: make(chan time.Time, 1), deny: deny}
	c := n.Prepare([]job.Task{{Job: j, Planned: at.Unix(), At: at}})[0]
	c.Start(f)
	return c, f
}

// clusterNode has one cluster-scoped job, "it", that is due every second and counts its runs in a file.
func clusterNode(t *testing.T) (n *node, runs string) {
	dir := tempDir(t)
	write(t, dir, everySecond+"it.godoit", "#:godoit scope cluster\necho ran | tee -a "+dir+"/runs")
	return start(t, configFor(t, dir)), dir + "/runs"
}

func TestClusterJobRunsOnlyWhenCalledAndNotEarly(t *testing.T) {
	n, runs := clusterNode(t)
	equal(t, "run now is refused", job.Is(n.RunNow(n.job("it").ID), job.CodeInvalid), true)
	at := time.Now().Add(1200 * time.Millisecond)
	c, w := n.call(n.job("it"), at, false)
	f := n.result()
	equal(t, "result", f.Result.Succeeded() && string(f.Output.Body) == "ran\n", true)
	equal(t, "asked early", (<-w.asked).Before(at), false)
	equal(t, "withdrawn once begun", c.Withdraw(), false)
	equal(t, "runs", read(runs), "ran\n")
}

func TestWithdrawnOrForbiddenCallLeavesNoTrace(t *testing.T) {
	n, runs := clusterNode(t)
	equal(t, "withdrawn before Start", n.Prepare([]job.Task{{Job: n.job("it")}})[0].Withdraw(), true)
	c, _ := n.call(n.job("it"), time.Now().Add(time.Hour), false)
	equal(t, "withdrawn while waiting", c.Withdraw(), true)
	_, w := n.call(n.job("it"), time.Now(), true)
	<-w.asked
	n.halt()
	equal(t, "results", len(n.results), 0)
	equal(t, "runs", read(runs), "")
}

func TestCancelAndShutdownEndAWaitingCall(t *testing.T) {
	n, runs := clusterNode(t)
	c, _ := n.call(n.job("it"), time.Now().Add(time.Hour), false)
	c.Cancel()
	n.call(n.job("it"), time.Now().Add(time.Hour), false)
	n.halt()
	n.call(n.job("it"), time.Now(), false)
	for range 3 {
		equal(t, "outcome", n.result().Result.Outcome, job.Cancelled)
	}
	equal(t, "runs", read(runs), "")
}

func TestCallRunsNothingButAScannedFile(t *testing.T) {
	n, _ := clusterNode(t)
	other := *n.job("it")
	other.URL = write(t, tempDir(t), "other", "echo other")
	n.call(&other, time.Now(), false)
	equal(t, "output", string(n.result().Output.Body), "ran\n")
	other.ID--
	n.call(&other, time.Now(), false)
	equal(t, "outcome", n.result().Result.Outcome, job.Missed)
}
