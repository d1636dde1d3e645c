package integration

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"carillon/codec"
	"carillon/job"
	"carillon/web/api"
)

// slowTarget answers only once the test lets it. It hands over each request's Idempotency-Key.
func slowTarget(t *testing.T) (url string, keys chan string, answer chan struct{}) {
	keys, answer = make(chan string, 8), make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		keys <- r.Header.Get("Idempotency-Key")
		select {
		case <-answer:
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, keys, answer
}

func next[T any](t *testing.T, what string, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatalf("gave up waiting for %s", what)
	}
	return value
}

func longExport(j *api.JobDetails) {
	j.Name, j.RequestTimeout, j.Own.AtLeastOnce, j.Notification.OnFailure = "export", 3600, true, true
}

// runScriptUntil starts an ordinary script that goes on until the returned file is made.
func (n *node) runScriptUntil(dir string) (file string) {
	file = filepath.Join(n.t.TempDir(), "done")
	script := "#!/bin/sh\ntouch " + file + ".begun\nuntil [ -e " + file + " ]; do sleep 0.05; done\n"
	check(n.t, os.WriteFile(filepath.Join(dir, "0 0 0 29 2 x vacuum.godoit"), []byte(script), 0o755))
	eventually(n.t, "the script to be started", func() bool {
		_, err := n.try("files", "run", "vacuum")
		return err == nil
	})
	eventually(n.t, "the script to begin", func() bool {
		_, err := os.Stat(file + ".begun")
		return err == nil
	})
	return file
}

func TestAShutdownTellsOfTheRunsThatItBreaksOff(t *testing.T) {
	t.Parallel()
	url, keys, answer := slowTarget(t)
	hooks, scripts := newTarget(t), t.TempDir()
	n := newNode(t, "a", "--shutdown-wait", "1s", "--include", scripts).start()
	must(n.api().CreateChannel(t.Context(), job.Webhook, hooks.URL+"/hook"))(t)
	id := n.addJob(url, "@yearly", longExport)
	n.cli("job", "run", "export")
	first := next(t, "the first attempt", keys)
	n.runScriptUntil(scripts)

	n.stop()
	n.start()
	if again := next(t, "the second attempt", keys); again != first {
		t.Errorf("the attempts have the keys %q and %q", first, again)
	}
	close(answer)
	eventually(t, "both attempts to be in history", func() bool { return len(n.history(id)) == 2 })
	if h := n.history(id); h[0].Status != job.OK || h[1].Outcome != "cancelled" || !strings.Contains(h[1].StatusText, "shutdown") {
		t.Errorf("history is %+v", h)
	}
	for _, summary := range []string{`Job "export" was broken off by a shutdown`, `Script "vacuum" was broken off by a shutdown`} {
		eventually(t, "the alert "+summary, func() bool {
			return slices.ContainsFunc(hooks.at("/hook"), func(a arrival) bool {
				return strings.Contains(strings.ReplaceAll(a.body, `\"`, `"`), summary)
			})
		})
	}
	eventually(t, "the administrator's list to have both alerts", func() bool {
		listed := n.cli("alert", "history")
		return strings.Contains(listed, "export") && strings.Contains(listed, "vacuum")
	})
}

func TestADrainWaitsForTheRunsUnderWay(t *testing.T) {
	t.Parallel()
	url, keys, answer := slowTarget(t)
	scripts := t.TempDir()
	a := newNode(t, "a", "--include", scripts).start()
	id := a.addJob(url, "@yearly", longExport)
	a.cli("job", "run", "export")
	next(t, "the request", keys)
	scriptsEnd := a.runScriptUntil(scripts)
	b := newNode(t, "b").joining(a).start()
	awaitSettled(t, a, b)

	b.cliFails("would break them off", "cluster", "drain", "a", "--timeout", "1ms")
	close(answer)
	eventually(t, "the request's result", func() bool { return len(b.history(id)) == 1 })
	b.cliFails("would break them off", "cluster", "drain", "a", "--timeout", "1ms")
	b.cli("cluster", "drain", "a", "--wait=false")

	drained := make(chan error)
	go func() {
		_, err := b.try("cluster", "drain", "a")
		drained <- err
	}()
	check(t, os.WriteFile(scriptsEnd, nil, 0o600))
	check(t, next(t, "the drain", drained))
	if runs := must(b.api().NodeRuns(t.Context(), "a"))(t); len(runs.Runs) != 0 || runs.Problem != "" {
		t.Errorf("after the drain, the node has %+v", runs)
	}
}

// A node cannot know whether the log took a result whose answer it never got, so it keeps it all the same.
func TestAResultThatIsKeptOverARestartIsRecordedOnce(t *testing.T) {
	t.Parallel()
	n, now := newNode(t, "a").start(), time.Now()
	file := filepath.Join(n.dir, "unreported.v1")
	history := func() []api.HistoryItem {
		return must(n.api().As(job.System).History(t.Context(), 0, api.HistoryQuery{Limit: 10}))(t).History
	}
	var kept []job.Run
	for i := range int64(2) {
		result := job.Result{Started: now.UnixMilli() + i, Status: job.OK}
		kept = append(kept, job.Run{Job: job.Ref{ID: -7}, Planned: now.Unix(), Result: result})
		n.stop()
		check(t, os.WriteFile(file, codec.Encode(kept), 0o600))
		n.start()
		eventually(t, "the kept results to be reported", func() bool {
			_, err := os.Stat(file)
			return err != nil && len(history()) >= len(kept)
		})
	}
	if h := history(); len(h) != 2 {
		t.Errorf("two runs made the history %+v", h)
	}
}
