package integration

import (
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/apache/thrift/lib/go/thrift"

	"carillon/job"
	"carillon/protocol/chronos"
	"carillon/web/api"
)

// everythingShown waits until the jobs have failed and alerted. It then returns all that the node shows, by place.
// The node must have a secret, a destination and a timer that are named s. The timer must be bound to fail.
func (n *node) everythingShown(echo *target, ids []job.ID) map[string]string {
	t, shown := n.t, map[string]string{}
	folder := must(n.api().CreateFolder(t.Context(), "f"))(t)
	n.cli("calendar", "set", "s", "--day", "2030-12-25")
	var document struct {
		Paths map[string]struct{ Get *struct{} }
	}
	check(t, json.Unmarshal([]byte(n.get("/openapi.json", nil)), &document))
	eventually(t, "alerts to fail", func() bool {
		return !slices.ContainsFunc(must(n.api().Channels(t.Context()))(t), func(c api.Channel) bool { return c.Problem == "" })
	})
	var timerRuns api.History
	eventually(t, "the timer to fail", func() bool {
		timerRuns = must(n.api().TimerHistory(t.Context(), "s", api.HistoryQuery{}))(t)
		return len(timerRuns.History) > 0
	})

	for _, id := range ids {
		past := time.Now().Add(-time.Minute).UTC().Format(time.RFC3339)
		n.cli("job", "run", fmt.Sprint(id), "--from", past, "--to", past)
		handle := must(n.api().StartTest(t.Context(), api.TestRequest{JobID: id}))(t)
		eventually(t, "a test run", func() bool {
			shown["/test-runs/{handle}"] += n.get("/test-runs/"+handle, nil)
			return must(n.api().TestRun(t.Context(), handle))(t).Done
		})
		fill := strings.NewReplacer("{jobId}", fmt.Sprint(id), "{identifier}", n.firstRun(id).Identifier, "{handle}", handle,
			"{name}/history/{identifier}", "s/history/"+timerRuns.History[0].Identifier,
			"{folderId}", fmt.Sprint(folder), "{name}", "s", "{userId}", "1", "{node}", n.name, "/export", "/export?secrets=true")
		for path, methods := range document.Paths {
			if methods.Get != nil && path != "/backup" {
				shown[path] += n.get(fill.Replace(path), nil)
			}
		}
		n.readOverThrift(id, shown)
	}
	for _, channel := range must(n.api().Channels(t.Context()))(t) {
		shown["a test alert's error"] += fmt.Sprint(n.api().TestChannel(t.Context(), channel.ChannelID))
	}
	shown["the console"], shown["/metrics"] = n.crawlConsole(), n.get("/metrics", nil)
	for _, a := range echo.at("") {
		if a.header.Get("Content-Type") == "application/json" {
			shown["the alerts as received"] += a.body
		}
	}
	for _, file := range must(filepath.Glob(filepath.Join(n.dir, "history", "*", "*")))(t) {
		data, _ := os.ReadFile(file) // SQLite's side files come and go.
		shown["the history files"] += string(data)
	}
	shown["the log"] = n.output.String()
	return shown
}

// get fetches a page that must be there, with a console session or else with the administrator's key.
func (n *node) get(path string, session *http.Cookie) string {
	n.t.Helper()
	request := must(http.NewRequestWithContext(n.t.Context(), http.MethodGet, "http://"+n.httpAddr+path, nil))(n.t)
	if session != nil {
		request.AddCookie(session)
	} else {
		request.Header.Set("Authorization", "Bearer "+n.key)
	}
	response, err := http.DefaultClient.Do(request)
	check(n.t, err)
	defer response.Body.Close()
	body := string(must(io.ReadAll(response.Body))(n.t))
	if response.StatusCode != http.StatusOK {
		n.t.Fatalf("GET %s: %s %.300s", path, response.Status, body)
	}
	return body
}

var (
	consoleLink = regexp.MustCompile(`href="(/ui/[^"?#]*)([^"#]*)`)
	runInLink   = regexp.MustCompile(`/runs/.*`)
)

// crawlConsole returns every page that links lead to. It takes one run of each job, as more keep coming.
func (n *node) crawlConsole() string {
	var all strings.Builder
	session, seen := n.signIn(), map[string]bool{}
	for queue := []string{"/ui/"}; len(queue) > 0; queue = queue[1:] {
		page := n.get(queue[0], session)
		all.WriteString(page)
		for _, link := range consoleLink.FindAllStringSubmatch(page, -1) {
			if kind := runInLink.ReplaceAllString(link[1], "/runs"); !seen[kind] {
				seen[kind], queue = true, append(queue, html.UnescapeString(link[1]+link[2]))
			}
		}
	}
	return all.String()
}

// readOverThrift adds what each of Thrift's reads shows of a job.
func (n *node) readOverThrift(id job.ID, shown map[string]string) {
	t, ctx, user := n.t, n.t.Context(), int64(job.FirstAdmin)
	socket := thrift.NewTSocketConf(n.thriftAddr, nil)
	check(t, socket.Open())
	defer socket.Close()
	wire := thrift.NewTBinaryProtocolConf(thrift.NewTBufferedTransport(socket, 4096), nil)
	client := chronos.NewChronosNodeClient(thrift.NewTStandardClient(wire, wire))
	note := func(place string, answer thrift.TStruct) {
		shown["Thrift's "+place] += must(thrift.NewTSerializer().WriteString(ctx, answer))(t)
	}

	identifier := &chronos.JobIdentifier{JobId: int64(id), UserId: user}
	details := must(client.GetJobDetails(ctx, identifier))(t)
	for _, j := range append(must(client.GetJobsForUser(ctx, user))(t), details) {
		note("jobs", j)
	}
	for _, entry := range must(client.GetJobLog(ctx, identifier, 10))(t) {
		day := time.Unix(entry.DatePlanned, 0).UTC()
		note("history", entry)
		note("history", must(client.GetJobLogDetails(ctx, user, int16(day.Day()), int16(day.Month()-1), entry.JobLogId))(t))
	}
	for _, entry := range must(client.GetNotifications(ctx, user, 100))(t) {
		note("alerts", entry)
	}
	handle := must(client.SubmitJobTestRun(ctx, details, ""))(t)
	eventually(t, "a test run over Thrift", func() bool {
		status := must(client.GetJobTestRunStatus(ctx, handle))(t)
		note("test runs", status)
		return status.State == chronos.TestRunState_DONE
	})
}
