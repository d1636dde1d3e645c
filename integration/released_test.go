package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"carillon/testenv"
)

// releasedCommit is the release of format version 1, whose clusters must upgrade without stopping.
const releasedCommit = "f2dc6da6ad1401c0cb8d2e372118027fb7b72cfa"

var buildReleasedOnce = sync.OnceValues(func() (string, error) {
	const script = `mkdir "$2"; git -C .. archive "$1" | tar -x -C "$2"
		go -C "$2" build -buildvcs=false -ldflags=-w -o carillon ./cmd/carillon`
	dir := filepath.Join(scratch, "released")
	if out, err := exec.Command("sh", "-ec", script, "sh", releasedCommit, dir).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building commit %s: %w\n%s", releasedCommit, err, out)
	}
	return filepath.Join(dir, "carillon"), nil
})

// releasedBinary is the path of the program as it was at releasedCommit.
func releasedBinary(t testing.TB) string {
	t.Helper()
	testenv.Need(t, "git", "tar")
	if exec.Command("git", "cat-file", "-e", releasedCommit+"^{commit}").Run() != nil {
		testenv.SkipBecause(t, "the git history here lacks commit "+releasedCommit+"; a full clone has it")
	}
	return must(buildReleasedOnce())(t)
}

// caller calls a node's REST API in plain JSON. Package client grows with the program, and so may
// come to say what the released binary cannot understand.
type caller struct {
	node *node
	key  string
}

func (n *node) asAdmin() caller { return caller{n, n.key} }

// send makes a call such as "PUT /jobs", and returns the answer's status and body.
func (c caller) send(route, body string) (int, []byte) {
	t := c.node.t
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request := must(http.NewRequestWithContext(t.Context(), method, "http://"+c.node.httpAddr+path, strings.NewReader(body)))(t)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+c.key)
	response, err := (&http.Client{Timeout: patience, Transport: probe.Transport}).Do(request)
	check(t, err)
	defer response.Body.Close()
	return response.StatusCode, must(io.ReadAll(response.Body))(t)
}

// do is send for a call that must succeed.
func (c caller) do(route, body string) (answer answerV1) {
	t := c.node.t
	t.Helper()
	status, text := c.send(route, body)
	if status != http.StatusOK {
		t.Fatalf("%s %s on %s: %d %s", route, body, c.node.name, status, text)
	}
	check(t, json.Unmarshal(text, &answer))
	return answer
}

func (c caller) get(path string) answerV1 {
	c.node.t.Helper()
	return c.do("GET "+path, "")
}

// answerV1 has room for the answer to any call that the upgrade tests make. It and the types below
// hold only members that the released binary knows, so later ones take no part in a comparison.
type answerV1 struct {
	UserID, GroupID, KeyID, FolderID, ChannelID, JobID int64
	Secret                                             string

	Users             []userV1
	Groups            []groupV1
	Keys              []keyV1
	Folders           []folderV1
	Channels          []channelV1
	Jobs              []jobV1
	Attempts          []attemptV1
	Alerts            []alertV1
	History           []runV1
	JobHistoryDetails runV1
}

type userV1 struct {
	UserID, GroupID, Jobs int64
	Name                  string
	Admin                 bool
}

type groupV1 struct {
	GroupID, MaxTimeout, DefaultTimeout, MaxSize, MaxFailures, MaxJobs, Priority int64
	Title                                                                        string
	Truncate                                                                     bool
}

type keyV1 struct {
	KeyID, Created int64
	Title          string
	ReadOnly       bool
	From           []string
}

type folderV1 struct {
	FolderID int64
	Title    string
}

type channelV1 struct {
	ChannelID    int64
	Kind, Target string
}

type jobV1 struct {
	JobID, UserID, GroupID, Type, LastStatus, LastExecution, Failures int64
	settingsV1
}

type settingsV1 struct {
	Name, Title, URL, Overlap, Delivery, SigningSecret               string
	Enabled, SaveResponses, RedirectSuccess, VerifyTLS, ConnectAhead bool
	RequestMethod, RequestTimeout, FolderID, CatchUp, Spread         int64

	Schedule struct {
		Timezone, Cron                       string
		ExpiresAt, At                        int64
		Minutes, Hours, MDays, Months, WDays []int
	}
	Auth struct {
		Enable         bool
		User, Password string
	}
	Notification struct {
		OnFailure, OnSuccess, OnDisable, OnSSLCertExpiry, OnMissed bool
		OnFailureCount, OnSSLCertExpirySeconds                     int64
	}
	ExtendedData struct {
		Headers map[string]string
		Body    string
	}
	Retry   struct{ Count, Backoff int64 }
	Success struct{ StatusCodes, BodyContains, BodyLacks string }
}

type attemptV1 struct {
	JobLogID, DatePlanned, Due, Attempt int64
	Node                                string
	Manual                              bool
}

type alertV1 struct {
	AlertID, Date, Failures int64
	Event, Title            string
	Run                     runV1
}

type runV1 struct {
	JobID, JobLogID, Status, HTTPStatus, ExitCode, Attempt          int64
	Date, DatePlanned, FirstPlanned, Count, Jitter, Duration        int64
	Identifier, URL, Outcome, StatusText, Node, Headers, Body, Lost string
	Manual                                                          bool
	Stats                                                           struct{ NameLookup, Connect, AppConnect, PreTransfer, StartTransfer, Total int64 }
}
