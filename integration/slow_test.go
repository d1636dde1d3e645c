package integration

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"carillon/job"
	"carillon/web/api"
	"carillon/web/client"
)

func TestEveryKindOfHungRunIsToldOnceThroughAChangeOfLeader(t *testing.T) {
	t.Parallel()
	c, target := startScriptCluster(t), newTarget(t)
	members, n := slices.Clone(c.nodes), c.nodes[2]
	agent, web := c.withAgent(api.AgentKey{})
	must(n.api().CreateChannel(t.Context(), job.Webhook, target.URL+"/hook"))(t)
	release := make(chan struct{})
	hung := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-release:
		case <-r.Context().Done():
		}
	}))
	defer hung.Close()
	defer close(release)

	// Each script hangs once, and ends with a failure when its file appears.
	const header = "#:godoit alert-slow 1s\n#:godoit overlap skip\n"
	const hang = "mkdir $MARKS/$CARILLON_JOB || exit 0\nwhile [ -d $MARKS -a ! -e $MARKS/go ]; do sleep 0.2; done; exit 1"
	c.deploy("x x x x x x ordinary", header+hang, 2)
	c.deploy("x x x x x x shared", header+"#:godoit scope cluster\n"+hang, 2)
	c.deploy("x x x x x x remote", header+hang, web)
	agent.launch()
	slow := func(title string) func(*api.JobDetails) {
		return func(j *api.JobDetails) { j.Title, j.Notification.Slow = title, 1 }
	}
	must(n.api().Run(t.Context(), n.addJob(hung.URL, "@yearly", slow("request"))))(t)
	must(n.api().Run(t.Context(), n.addJob(target.URL+"/quick", "@yearly", slow("quick"))))(t)
	must(n.api().Run(t.Context(), n.addJob(target.URL+"/late?to=%carillon:callback%", "@yearly", slow("awaited"),
		func(j *api.JobDetails) { j.Own.AwaitResult = 600 })))(t)
	const pingID = "0f0f0f0f-1111-4222-8333-444444444444"
	n.cli("job", "add", "--checkin", "--title", "pinged", "--period", "1h", "--alert-slow", "1s", "--ping-id", pingID)
	wantSame(n, "the answer to a start", callBack(t.Context(), n.httpAddr, "/ping/"+pingID+"/start", ""), http.StatusOK)

	want := map[string]int{"ordinary": 1, "shared": 1, "remote": 1, "request": 1, "awaited": 1, "pinged": 1}
	eventually(t, "a letter about each run that is still going", func() bool {
		heard := map[string]int{}
		for _, letter := range target.letters(t) {
			for _, a := range letter.Alerts {
				if a.Event == "slow" && a.Run.Outcome == "running" && strings.HasSuffix(a.Summary, "longer than 1s") {
					heard[a.Job.Title] = 1
				}
			}
		}
		return maps.Equal(heard, want)
	})

	if leader := leaderOf(members...); leader != n { // The scripts run on n, and would end with it.
		leader.kill()
	}
	night := api.HistoryQuery{Limit: 1000, Problems: true, AllUsers: true, Since: time.Now().Unix()}
	check(t, os.WriteFile(filepath.Join(c.marks, "go"), nil, 0o600))
	eventually(t, "the scripts to fail in a span that began after them", func() bool {
		page, _ := n.api().History(t.Context(), 0, night) // There may be no leader just now.
		return len(slices.DeleteFunc(page.History, func(item api.HistoryItem) bool { return item.ExitCode != 1 })) == 3
	})
	told := map[string]int{}
	for _, a := range must(n.api().Alerts(t.Context(), 1000))(t) {
		if a.Event == "slow" {
			told[a.Title]++
		}
	}
	if !maps.Equal(told, want) {
		t.Errorf("the slow alerts are %v, want %v", told, want)
	}

	n.cli("user", "add", "ann")
	ann := n.api().WithKey(regexp.MustCompile(`crl_\S+`).FindString(n.cli("key", "add", "--user", "ann")))
	if _, err := ann.History(t.Context(), 0, night); !client.Is(err, api.Forbidden) {
		t.Errorf("a user who asked for everyone's history got %v", err)
	}
}
