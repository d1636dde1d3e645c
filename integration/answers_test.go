package integration

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"carillon/job"
	"carillon/web/api"
)

// lateFatal serves a compressed page that reports an error long after what is kept of it.
func lateFatal(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		page := gzip.NewWriter(w)
		defer page.Close()
		for i := range 30_000 {
			fmt.Fprintln(page, "step", i)
		}
		_, _ = io.WriteString(page, "Fatal error")
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func rejectFatal(j *api.JobDetails) { j.Own.Success.BodyLacks = "Fatal" }

// firstRun waits for a run of the job, and returns it with what was kept of its answer.
func (n *node) firstRun(id job.ID) api.HistoryItem {
	n.t.Helper()
	var runs []api.HistoryItem
	eventually(n.t, "a run", func() bool {
		runs = n.history(id)
		return len(runs) > 0
	})
	return must(n.api().HistoryItem(n.t.Context(), id, runs[len(runs)-1].Identifier))(n.t)
}

func TestAFailureLateInALongAnswerIsSeenAndItsStartKept(t *testing.T) {
	t.Parallel()
	n := newNode(t, "a").start()
	id := n.addJob(lateFatal(t), everySecond, rejectFatal)
	run := n.firstRun(id)
	if run.StatusText != `the body contains "Fatal"` || !strings.HasPrefix(*run.Body, "step 0\n") || len(*run.Body) != 4<<10 ||
		!run.Truncated || run.BytesReceived < 4<<10 {
		t.Errorf("got %+v, with %d bytes: %.20q", run, len(*run.Body), *run.Body)
	}
	for _, args := range [][]string{{"job", "history", run.Identifier}, {"job", "test", fmt.Sprint(id)}} {
		out, err := n.try(args...)
		if shown := fmt.Sprint(out, err); !strings.Contains(shown, run.CutNote()) || !strings.Contains(shown, "step 1\n") {
			t.Errorf("%v does not show the start and say that it was cut: %.300s", args, shown)
		}
	}
}

func TestACutAnswerSavedDuringAnUpgradeIsReadableAfterGoingBack(t *testing.T) {
	t.Parallel()
	n, released := newNode(t, "a"), releasedBinary(t)
	restart := func(program string) {
		n.stop()
		n.binary = program
		n.start()
	}
	n.binary = released
	n.start()
	restart(binary(t))
	id := n.addJob(lateFatal(t), everySecond, rejectFatal)
	n.firstRun(id)
	restart(released)
	if run := n.firstRun(id); !strings.HasPrefix(*run.Body, "step 0\n") {
		t.Errorf("got %+v, with the body %.20q", run, *run.Body)
	}
}
