package integration

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"carillon/job"
	"carillon/web/api"
)

// callBack posts a body to a callback's path on the node at addr, and returns the status, or 0 if there was none.
func callBack(ctx context.Context, addr, path, body string) int {
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+addr+path, strings.NewReader(body))
	request.Close = true
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0
	}
	defer answer.Body.Close()
	_, _ = io.Copy(io.Discard, answer.Body)
	return answer.StatusCode
}

func TestALateResultOutlivesARestartOfEveryNode(t *testing.T) {
	t.Parallel()
	ctx, nodes, target := t.Context(), startCluster(t, 3), newTarget(t)
	awaitSettled(t, nodes...)
	first := nodes[0]
	id := first.addJob(target.url("/export")+"&status=202", "@yearly", func(j *api.JobDetails) {
		settings := j.Settings()
		settings.Name, settings.AwaitResult, settings.Method, settings.Body = "export", 3600, job.Post, "done=%carillon:callback%"
		settings.Notify.OnFailure = true
		j.SetSettings(settings)
	})
	first.cli("job", "run", "export")
	eventually(t, "the run to await its result", func() bool {
		attempts := must(first.api().Attempts(ctx, id))(t)
		return len(attempts) == 1 && attempts[0].AwaitedUntil != 0
	})
	callback := must(url.Parse(must(url.ParseQuery(target.at("")[0].body))(t).Get("done")))(t)
	if sender := must(first.api().Attempts(ctx, id))(t)[0].Node; callback.Host != nodes[sender[len(sender)-1]-first.name[len(first.name)-1]].httpAddr {
		t.Errorf("the callback is %s, which is not on %s", callback, sender)
	}

	for _, n := range nodes {
		n.stop()
		n.start()
	}
	if entries := first.history(id); len(entries) > 0 {
		t.Fatalf("the run ended before its result came: %+v", entries)
	}
	forged := callback.Path[:len(job.PingPrefix)] + "A" + callback.Path[len(job.PingPrefix)+1:]
	if status := callBack(ctx, nodes[1].httpAddr, forged, ""); status != http.StatusNotFound {
		t.Errorf("a made-up callback got %d", status)
	}
	for i, suffix := range []string{"/start", "/3", "", "/fail"} { // Only the first result counts.
		if status := callBack(ctx, nodes[i%3].httpAddr, callback.Path+suffix, "disk full"+suffix); status != http.StatusOK {
			t.Errorf("the callback %q got %d", suffix, status)
		}
	}
	entry := first.firstRun(id)
	shown := must(nodes[2].api().HistoryItem(ctx, id, entry.Identifier))(t)
	if !entry.Ran() || entry.Succeeded() || entry.StatusText != "Accepted, then exit status 3" || shown.Body == nil || *shown.Body != "disk full/3" {
		t.Errorf("the run ended as %+v", shown)
	}
	if alerts := must(first.api().Alerts(ctx, 10))(t); len(alerts) != 1 || len(target.at("")) != 1 {
		t.Errorf("there were %d requests, and the alerts %+v", len(target.at("")), alerts)
	}
}
