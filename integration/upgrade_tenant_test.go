package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"time"

	"carillon/job"
	"carillon/protocol"
)

// tenant is a user who has made every kind of write and then keeps still. So whatever a node tells of
// that user later must be what was told at first.
type tenant struct {
	name                         string
	key, readOnlyKey, revokedKey string
	user, group                  int64
	waitingJob                   int64 // Its retry is an hour away.
	siteID                       int64 // Of both a Thrift client's job and its user, who is not registered.
	catalog                      catalog
	past                         past
}

// catalog is what the API tells of a tenant, as far as a backup holds it too.
type catalog struct {
	Users    []userV1
	Groups   []groupV1
	Keys     []keyV1
	Folders  []folderV1
	Channels []channelV1
	Jobs     []jobV1
	SiteJobs []jobV1
}

// past is the rest: what has run, and what waits to.
type past struct {
	Runs    []runV1
	Alerts  []alertV1
	Waiting []attemptV1
}

// everySetting is a job with no setting at its default. It takes a folder's id.
const everySetting = `{"name": "rich", "title": "Every setting", "url": "http://127.0.0.1/rich", "enabled": true,
	"saveResponses": true, "redirectSuccess": true, "requestMethod": 1, "requestTimeout": 20, "folderId": %d,
	"schedule": {"timezone": "Europe/Berlin", "expiresAt": 20991231235959,
		"minutes": [30], "hours": [2], "mdays": [29], "months": [2], "wdays": [-1]},
	"auth": {"enable": true, "user": "someone", "password": "test password"},
	"notification": {"onFailure": true, "onFailureCount": 3, "onSuccess": true, "onDisable": true,
		"onSslCertExpiry": true, "onSslCertExpirySeconds": 86400, "onMissed": true},
	"extendedData": {"headers": {"X-Test": "yes"}, "body": "a=1"},
	"overlap": "skip", "delivery": "at-least-once", "catchUp": 120, "spread": 15, "retry": {"count": 2, "backoff": 7},
	"success": {"statusCodes": "200-299,404", "bodyContains": "hello", "bodyLacks": "error"},
	"signingSecret": "whsec_dGVzdCBzZWNyZXQgb2YgMjQgYnl0ZXMh", "verifyTls": false, "connectAhead": false}`

// newTenant makes all its writes through the node.
func newTenant(n *node, number int, target *target) *tenant {
	n.t.Helper()
	te := &tenant{name: fmt.Sprint("tenant-", number), siteID: int64(number) * 100_000}
	te.makeAccount(n.asAdmin())
	rich := te.makeJobs(caller{n, te.key})
	te.makeRuns(caller{n, te.key}, target)
	te.makeSiteJob(n)

	te.catalog = te.readCatalog(n)
	c := te.catalog
	counts := []int{len(c.Users), len(c.Groups), len(c.Keys), len(c.Folders), len(c.Channels), len(c.Jobs), len(c.SiteJobs)}
	hasRich := slices.ContainsFunc(c.Jobs, func(j jobV1) bool { return reflect.DeepEqual(j.settingsV1, rich) })
	if !hasRich || !slices.Equal(counts, []int{1, 1, 2, 1, 1, 7, 1}) {
		n.t.Fatalf("%s does not have what was written: %+v", te.name, c)
	}
	return te
}

func (te *tenant) makeAccount(admin caller) {
	te.group = admin.do("PUT /groups", fmt.Sprintf(`{"group": {"title": %q, "maxTimeout": 90, "defaultTimeout": 25,
		"maxSize": 9000, "maxFailures": 9, "priority": 2, "truncate": true}}`, te.name)).GroupID
	admin.do(fmt.Sprint("PATCH /groups/", te.group), `{"group": {"maxJobs": 50}}`)
	admin.do(fmt.Sprint("DELETE /groups/", admin.do("PUT /groups", `{"group": {"title": "spare"}}`).GroupID), "")

	te.user = admin.do("PUT /users", `{"user": {"name": "unnamed"}}`).UserID
	spare := admin.do("PUT /users", `{"user": {"name": "spare"}}`).UserID
	for _, user := range []int64{te.user, spare} {
		admin.do(fmt.Sprint("PUT /jobs?user=", user), `{"job": {"url": "http://127.0.0.1/first"}}`)
	}
	// These two also move and delete the users' jobs.
	admin.do(fmt.Sprint("PATCH /users/", te.user), fmt.Sprintf(`{"user": {"name": %q, "groupId": %d}}`, te.name, te.group))
	admin.do(fmt.Sprint("DELETE /users/", spare), "")

	te.key = admin.do(fmt.Sprint("PUT /keys?user=", te.user), `{"key": {"title": "full"}}`).Secret
	self := caller{admin.node, te.key}
	te.readOnlyKey = self.do("PUT /keys", `{"key": {"title": "look", "readOnly": true, "from": ["127.0.0.0/8"]}}`).Secret
	revoked := self.do("PUT /keys", `{"key": {"title": "revoked"}}`)
	self.do(fmt.Sprint("DELETE /keys/", revoked.KeyID), "")
	te.revokedKey = revoked.Secret
}

// makeJobs returns the settings that it gave to the job that has them all.
func (te *tenant) makeJobs(self caller) (rich settingsV1) {
	folder := self.do("PUT /folders", `{"folder": {"title": "untitled"}}`).FolderID
	self.do(fmt.Sprint("PATCH /folders/", folder), `{"folder": {"title": "Nächtlich"}}`)
	settings := fmt.Sprintf(everySetting, folder)
	check(self.node.t, json.Unmarshal([]byte(settings), &rich))
	ids := fmt.Sprintf(`{"jobIds": [%d]}`, self.do("PUT /jobs", `{"job": `+settings+`}`).JobID)
	self.do("POST /jobs/pause", ids)
	self.do("POST /jobs/resume", ids)

	self.do("POST /jobs/apply", `{"jobs": [{"name": "applied", "url": "http://127.0.0.1/", "schedule": {"cron": "30 2 * * MON#2"}}]}`)
	spareFolder := self.do("PUT /folders", `{"folder": {"title": "spare"}}`).FolderID
	spare := self.do("PUT /jobs", `{"job": {"url": "http://127.0.0.1/spare"}}`).JobID
	self.do(fmt.Sprint("PATCH /jobs/", spare), fmt.Sprintf(`{"job": {"folderId": %d}}`, spareFolder))
	self.do(fmt.Sprint("DELETE /folders/", spareFolder), "")
	self.do(fmt.Sprint("DELETE /jobs/", spare), "")
	return rich
}

// makeRuns leaves a manual run, one that failed with its retry, an alert that was sent, a retry
// that waits and one that was cancelled.
func (te *tenant) makeRuns(self caller, target *target) {
	t := self.node.t
	hook := fmt.Sprint("/hook/", te.user)
	self.do("PUT /channels", fmt.Sprintf(`{"channel": {"kind": "webhook", "target": %q}}`, target.URL+hook))
	spare := self.do("PUT /channels", `{"channel": {"kind": "webhook", "target": "http://127.0.0.1/spare"}}`).ChannelID
	self.do(fmt.Sprint("DELETE /channels/", spare), "")

	manual := self.do("PUT /jobs", fmt.Sprintf(`{"job": {"url": %q, "saveResponses": true}}`, target.URL)).JobID
	self.do(fmt.Sprintf("POST /jobs/%d/run", manual), "")
	// Only a job that is switched on raises alerts. With no schedule it still runs only by hand.
	failOnce := func(backoff int) int64 {
		id := self.do("PUT /jobs", fmt.Sprintf(`{"job": {"url": %q, "saveResponses": true, "retry": {"count": 1, "backoff": %d},
			"enabled": true, "notification": {"onFailure": %t}}}`, target.URL+"?status=500", backoff, backoff == 1)).JobID
		self.do(fmt.Sprintf("POST /jobs/%d/run", id), "")
		return id
	}
	failOnce(1)
	hour := int(time.Hour.Seconds())
	cancelled := failOnce(hour)
	te.waitingJob = failOnce(hour)
	eventually(t, "a retry to cancel", func() bool { return len(self.get(fmt.Sprintf("/jobs/%d/history", cancelled)).History) == 1 })
	self.do(fmt.Sprintf("POST /jobs/%d/cancel", cancelled), "{}")
	eventually(t, "the webhook of "+te.name, func() bool { return len(target.at(hook)) > 0 })
	eventually(t, "the runs and the alert of "+te.name, func() bool {
		te.past = te.readPast(self.node)
		unsaved := slices.ContainsFunc(te.past.Runs, func(r runV1) bool { return r.Outcome == "ran" && r.Body != "hello" })
		return len(te.past.Runs) == 6 && !unsaved && len(te.past.Alerts) == 1 && len(te.past.Waiting) == 1
	})
}

func (te *tenant) makeSiteJob(n *node) {
	site := must(protocol.Dial(n.t.Context(), n.thriftAddr))(n.t)
	defer site.Close()
	j := job.NewChronos()
	j.User, j.ID, j.Title, j.URL = job.UserID(te.siteID), job.ID(te.siteID), "Nachtlauf", "http://127.0.0.1/site"
	check(n.t, site.Save(n.t.Context(), j))
}

// readCatalog also tries each of the tenant's keys.
func (te *tenant) readCatalog(n *node) catalog {
	n.t.Helper()
	self, viewer := caller{n, te.key}, caller{n, te.readOnlyKey}
	if status, _ := (caller{n, te.revokedKey}).send("GET /me", ""); status != http.StatusUnauthorized {
		n.t.Errorf("%s answers %d to the revoked key of %s", n.name, status, te.name)
	}
	return catalog{
		Users:  slices.DeleteFunc(n.asAdmin().get("/users").Users, func(u userV1) bool { return u.UserID != te.user }),
		Groups: slices.DeleteFunc(n.asAdmin().get("/groups").Groups, func(g groupV1) bool { return g.GroupID != te.group }),
		Keys:   self.get("/keys").Keys, Folders: viewer.get("/folders").Folders, Channels: self.get("/channels").Channels,
		Jobs:     self.get("/jobs/export?secrets=true").Jobs,
		SiteJobs: n.asAdmin().get(fmt.Sprint("/jobs/export?user=", te.siteID)).Jobs,
	}
}

func (te *tenant) readPast(n *node) past {
	n.t.Helper()
	self := caller{n, te.key}
	return past{
		Runs: self.runs("/history"), Alerts: self.get("/alerts").Alerts,
		Waiting: self.get(fmt.Sprintf("/jobs/%d/attempts", te.waitingJob)).Attempts,
	}
}

// runs reads a short history, with the saved responses.
func (c caller) runs(path string) []runV1 {
	c.node.t.Helper()
	runs := c.get(path + "?allDays=true").History
	for i, run := range runs {
		runs[i] = c.get(fmt.Sprintf("/jobs/%d/history/%s", run.JobID, run.Identifier)).JobHistoryDetails
	}
	return runs
}
