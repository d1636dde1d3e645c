package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"carillon/job"
)

// killWhen kills the nodes as soon as the first one's answer to a GET of path holds the text. The returned
// channel is closed once it has. It polls without a pause, to strike in the middle of a change.
func killWhen(path, text string, nodes ...*node) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		for giveUp := time.Now().Add(patience); time.Now().Before(giveUp); {
			if _, body := nodes[0].asAdmin().send("GET "+path, ""); strings.Contains(string(body), text) {
				break
			}
		}
		for _, n := range nodes {
			n.kill()
		}
	}()
	return done
}

// The faults may also strike after a call has ended, and what it said must be true either way.
func TestBulkChangesThroughFaults(t *testing.T) {
	t.Parallel()
	const jobs = 10_000
	a := newNode(t, "a")
	a.binary = releasedBinary(t) // So that the cluster begins at format version 1.
	a.start().stop()
	a.binary = binary(t)
	a.start()
	nodes := []*node{a, newNode(t, "b").joining(a).start(), newNode(t, "c").joining(a).start()}
	awaitSettled(t, nodes...)

	admin := a.asAdmin()
	folder := admin.do("PUT /folders", `{"folder": {"title": "all"}}`).FolderID
	list, ids := make([]string, jobs), make([]job.ID, jobs)
	for i := range jobs {
		ids[i] = job.ID(i + 1)
		list[i] = fmt.Sprintf(`{"jobId": %d, "userId": %d, "folderId": %d, "enabled": true, "url": "http://127.0.0.1:1/",
			"schedule": {"cron": "0 0 29 2 *"}, "requestMethod": 1, "extendedData": {"body": %q}}`,
			ids[i], job.FirstAdmin, folder, strings.Repeat("x", 1000))
	}
	admin.do("POST /jobs/import", `{"jobs": [`+strings.Join(list, ",")+`]}`)
	all := fmt.Sprintf(`{"jobIds": %s}`, must(json.Marshal(ids))(t))

	switchThroughLostMajority := func(verb string, enabled bool) (status int, answer string, changed int) {
		killed := killWhen("/jobs?limit=1&enabled="+strconv.FormatBool(enabled), `"jobId"`, nodes[1:]...)
		status, body := admin.send("POST /jobs/"+verb, all)
		<-killed
		nodes[1].launch()
		nodes[2].launch()
		awaitSettled(t, nodes...)
		changed = len(admin.get("/jobs?enabled=" + strconv.FormatBool(enabled)).Jobs)
		t.Logf("%s: %d %s; %d jobs changed", verb, status, body, changed)
		return status, string(body), changed
	}
	status, answer, paused := switchThroughLostMajority("pause", false)
	said := 0
	if found := regexp.MustCompile(`(\d+) of the 10000 jobs are paused`).FindStringSubmatch(answer); found != nil {
		said = must(strconv.Atoi(found[1]))(t)
	} else if status == http.StatusOK {
		said = jobs
	}
	const onePart = 256 // The part that got no answer may have been stored.
	if paused < said || paused > said+onePart {
		t.Errorf("under version 1, %d jobs are paused, but the answer was %d %s", paused, status, answer)
	}
	admin.do("POST /jobs/pause", all)

	a.cli("cluster", "upgrade", "finish")
	if _, _, resumed := switchThroughLostMajority("resume", true); resumed != jobs {
		t.Errorf("%d of %d jobs were resumed", resumed, jobs)
	}

	inFolder := fmt.Sprintf("/jobs?folderId=%d", folder)
	if n := len(admin.get(inFolder).Jobs); n != jobs {
		t.Fatalf("the folder has %d jobs", n)
	}
	leader := leaderOf(nodes...)
	killed := killWhen("/folders", `"folders":[]`, leader)
	out, _ := leader.try("folder", "rm", "all") // It fails if its node dies first.
	<-killed
	t.Logf("folder rm: %s", out)
	survivor := nodes[0]
	if survivor == leader {
		survivor = nodes[1]
	}
	eventually(t, "the next leader to empty the folder", func() bool {
		status, body := survivor.asAdmin().send("GET "+inFolder+"&limit=1", "")
		return status == http.StatusOK && !strings.Contains(string(body), `"jobId"`)
	})
}
