package integration

import (
	"bufio"
	"errors"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"carillon/job"
	"carillon/web/api"
)

// addCheckIn makes one that alerts, and returns its ping path.
func (n *node) addCheckIn(name string, edit func(*api.JobDetails)) (job.ID, string) {
	n.t.Helper()
	j := api.NewJob()
	j.Kind, j.Name, j.Enabled = job.CheckIn.String(), name, true
	j.Notification.OnFailure, j.Notification.OnSuccess, j.Notification.OnMissed = true, true, true
	edit(&j)
	id := must(n.api().CreateJob(n.t.Context(), j))(n.t)
	return id, must(n.api().Job(n.t.Context(), id))(n.t).PingPath
}

func daily(j *api.JobDetails) { j.Period = 24 * 60 * 60 }

// awaitEntry waits for the job's entry with the given text, and returns it with its output.
func (n *node) awaitEntry(id job.ID, text string) api.HistoryItem {
	n.t.Helper()
	var entries []api.HistoryItem
	at := -1
	eventually(n.t, "the entry "+text, func() bool {
		entries = n.wholeHistory(id)
		at = slices.IndexFunc(entries, func(e api.HistoryItem) bool { return strings.HasPrefix(e.StatusText, text) })
		return at >= 0
	})
	return must(n.api().HistoryItem(n.t.Context(), id, entries[at].Identifier))(n.t)
}

func TestPingsOnACluster(t *testing.T) {
	t.Parallel()
	ctx, nodes, target := t.Context(), startCluster(t, 3), newTarget(t)
	first := nodes[0]
	wantStatus := func(n *node, path, body string, want int) {
		t.Helper()
		if got := callBack(ctx, n.httpAddr, path, body); got != want {
			t.Fatalf("%s on %s gave %d, want %d", path, n.name, got, want)
		}
	}

	before := first.metrics()
	for i := range 30 {
		wantStatus(nodes[i%3], job.PingPrefix+job.NewPingID(), "", http.StatusNotFound)
	}
	if after := first.metrics(); after["carillon_raft_last_index"] > before["carillon_raft_last_index"]+10 {
		t.Errorf("30 unknown pings took the log from %v to %v", before["carillon_raft_last_index"], after["carillon_raft_last_index"])
	}

	// A new check-in is known on every node at once.
	j := api.NewJob()
	j.Kind, j.Enabled, j.Period, j.Own.PingID = job.CheckIn.String(), true, 3600, job.NewPingID()
	id, path := must(first.api().CreateJob(ctx, j))(t), job.PingPrefix+j.Own.PingID
	wantStatus(nodes[1], path+"/start", "", http.StatusOK)
	wantStatus(nodes[2], path+"/3", strings.Repeat("x", job.MaxPingBody+1), http.StatusOK)
	if entry := first.awaitEntry(id, "exit status 3"); len(*entry.Body) != job.MaxPingBody || !entry.Truncated || entry.ExitCode != 3 {
		t.Errorf("the entry has %d bytes, and is %+v", len(*entry.Body), entry.Result)
	}

	must(first.api().CreateChannel(ctx, job.Webhook, target.url("/hook")))(t)
	_, silent := first.addCheckIn("backup", func(j *api.JobDetails) { j.Period, j.Own.Grace = 1, 1 })
	target.awaitMore(t, "/hook", 1)
	if summary := target.letters(t)[0].Alerts[0].Summary; summary != `Check-in "backup" is late: no ping came` {
		t.Errorf("the alert says %q", summary)
	}

	eventually(t, "a loop to be limited", func() bool {
		return slices.ContainsFunc(make([]int, 100), func(int) bool {
			return callBack(ctx, first.httpAddr, path+"/log", "") == http.StatusTooManyRequests
		})
	})
	wantStatus(first, path, "", http.StatusOK)
	wantStatus(first, silent+"/log", "", http.StatusOK)

	nodes[1].kill()
	nodes[2].kill()
	wantStatus(first, path, "", http.StatusServiceUnavailable)
	if strings.Contains(first.output.String(), j.Own.PingID) {
		t.Error("the ping id is in the log")
	}
}

func TestExecIsOutOfTheCommandsWay(t *testing.T) {
	t.Parallel()
	n := newNode(t, "a").start()
	id, path := n.addCheckIn("backup", daily)
	url := "http://" + n.httpAddr + path
	wantExit := func(err error, want int) {
		t.Helper()
		if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != want {
			t.Errorf("it ended with %v, want the status %d", err, want)
		}
	}

	out, err := n.try("exec", "backup", "--report-for", "1m", "--", "sh", "-c", "echo done; exit 3")
	wantExit(err, 3)
	if entry := n.awaitEntry(id, "exit status 3"); out != "done\n" || *entry.Body != out {
		t.Errorf("it printed %q, and reported %q", out, *entry.Body)
	}
	_, err = n.try("exec", url, "--report-for", "1m", "--", "no-such-program")
	wantExit(err, 127)
	n.awaitEntry(id, "exit status 127")

	cmd := exec.Command(n.binary, "exec", url, "--report-for", "1m", "--", "cat")
	cmd.Env = cleanEnv()
	in, echo := must(cmd.StdinPipe())(t), must(cmd.StdoutPipe())(t)
	check(t, cmd.Start())
	must(in.Write([]byte("hello\n")))(t)
	if line := must(bufio.NewReader(echo).ReadString('\n'))(t); line != "hello\n" {
		t.Errorf("the command echoed %q", line)
	}
	eventually(t, "the start", func() bool { return must(n.api().Job(t.Context(), id))(t).Running == 1 })
	check(t, cmd.Process.Signal(syscall.SIGTERM))
	wantExit(cmd.Wait(), 143)
	n.awaitEntry(id, "exit status 143")

	n.kill()
	for _, name := range []string{"backup", url} {
		out := n.cli("exec", name, "--report-for", "10ms", "--", "echo", "ran")
		if !strings.HasPrefix(out, "ran\ncarillon: the run was not reported") || strings.Contains(out, path) {
			t.Errorf("with the node down it printed %q", out)
		}
	}
}
