package web_test

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"time"

	"carillon/node"
	"carillon/notify"
	"carillon/web"
	"carillon/web/api"
)

func TestWhatATimerUsesIsKeptUntilItHasFired(t *testing.T) {
	t.Parallel()
	s, in := newSite(t, web.Config{}), newInbox(t)
	s.ok("PUT /secrets/token", `{"secret":{"value":"old","hosts":["127.0.0.1"]}}`)
	s.ok("PUT /destinations/shop", `{"destination":{"concurrency":1}}`)
	s.ok("PUT /calendars/holidays", `{"calendar":{"days":["2090-01-01"]}}`)
	channel := must(s.admin.AddChannel(t.Context(), api.Channel{Kind: "webhook", Target: s.target, Name: "ops"}))
	const uses = `"url":%q,"headers":{"X-Token":"%%secret:token%%"},"destination":"shop","except":["holidays"],"channels":["ops"]`
	s.setTimer("a", `"in":3600,`+uses, in.url)
	s.holds(s.ok("GET /secrets/token", ""), `{"secret":{"usedBy":{"jobs":0,"timers":1}}}`)
	s.holds(s.ok("GET /destinations/shop", ""), `{"destination":{"jobs":0,"timers":1}}`)
	s.holds(s.ok("GET /calendars/holidays", ""), `{"calendar":{"jobs":0,"timers":1}}`)
	things := []string{"/secrets/token", "/destinations/shop", "/calendars/holidays", fmt.Sprint("/channels/", channel)}
	for _, path := range things {
		s.says(s.send(s.node.AdminKey, "DELETE "+path, "").body, `"conflict"`, "1 timer")
	}

	s.ok("PUT /secrets/token", `{"secret":{"value":"new"}}`)
	s.setTimer("a", `"in":0,`+uses, in.url)
	if sent := in.next().Header.Get("X-Token"); sent != "new" {
		t.Errorf("the timer sent %q", sent)
	}
	s.awaitTimer(s.admin, "a", "gone")
	for _, path := range things {
		s.ok("DELETE "+path, "")
	}
}

func TestAChangeNamesTheTimersThatItStrandsOrSilences(t *testing.T) {
	t.Parallel()
	s := newSite(t, web.Config{})
	s.ok("PUT /secrets/token", `{"secret":{"value":"classified","hosts":["127.0.0.1","127.0.0.2"]}}`)
	s.ok("PUT /destinations/shop", `{"destination":{}}`)
	channel := must(s.admin.AddChannel(t.Context(), api.Channel{Kind: "webhook", Target: s.target, Name: "ops"}))
	for _, name := range []string{"a", "b", "c"} {
		s.setTimer(name, `"in":3600,"url":%q,"destination":"shop"`, s.target+"/?t=%secret:token%")
	}
	const stranded = "the timer a and 2 more can no longer be sent"
	s.says(s.ok("POST /jobs/apply", `{"dryRun":true,"jobs":[],"destinations":[{"name":"shop","hosts":["127.0.0.2"]}]}`), "for the timer a and 2 more: ")
	s.says(s.ok("PATCH /destinations/shop", `{"destination":{"hosts":["127.0.0.2"]}}`), stranded)
	s.ok("PUT /destinations/shop", `{"destination":{}}`)
	s.says(s.ok("PUT /secrets/token", `{"secret":{"hosts":["127.0.0.2"]}}`), stranded)
	s.says(s.ok(fmt.Sprint("PATCH /channels/", channel), `{"channel":{"onlyNamed":true}}`), "the failures of the timer a and 2 more reach no channel")
}

func TestATimerOnAnExcludedDayIsSkippedAndOnRecord(t *testing.T) {
	t.Parallel()
	s, in, now := newSite(t, web.Config{}), newInbox(t), time.Now().Unix()
	s.ok("PUT /calendars/freeze", fmt.Sprintf(`{"calendar":{"spans":[{"from":%d,"to":%d}]}}`, now-60, now+3600))
	s.setTimer("a", `"in":0,"url":%q,"except":["freeze"]`, in.url)
	s.awaitTimer(s.admin, "a", "gone")
	s.says(s.ok("GET /history", ""), `"skipped"`, "freeze")
	if len(in.requests) > 0 {
		t.Error("the timer was sent")
	}
}

func TestATimerWaitsForItsLateResultAndAlertsWithItsName(t *testing.T) {
	t.Parallel()
	const name, path = "it's 17/a", "it%27s%2017%2Fa"
	s := newSite(t, web.Config{}, func(c *node.Config) { c.Notify.PublicURL = "https://cron.example.com" })
	in, hook := newInbox(t), newInbox(t)
	must(s.admin.CreateChannel(t.Context(), "webhook", hook.url))
	s.setTimer(path, `"in":0,"url":%q,"awaitResult":3600,"headers":{"X-Callback":"%%carillon:callback%%"},"retry":{"count":0}`, in.url)
	bringResult := func(suffix string) notify.PayloadAlert {
		t.Helper()
		callback := must(url.Parse(in.next().Header.Get("X-Callback"))).Path
		if timer := s.awaitTimer(s.admin, name, "awaiting"); timer.AwaitedUntil <= time.Now().Unix() {
			t.Errorf("it is awaited until %d", timer.AwaitedUntil)
		}
		if got := s.send("", "POST "+callback+suffix, "the output"); got.status != http.StatusOK {
			t.Fatalf("the callback got %d %s", got.status, got.body)
		}
		return decode[notify.Payload](hook.next().body).Alerts[0]
	}

	alert := bringResult("/3")
	if j := alert.Job; alert.Summary != `Timer "it's 17/a" has failed for good` || j.Timer != name ||
		j.Link != "https://cron.example.com/ui/timers/"+path || j.Resend != `carillon timer resend "it's 17/a"` {
		t.Errorf("the alert is %+v", alert)
	}
	s.says(s.awaitTimer(s.admin, name, "failed").Failure.StatusText, "exit status 3")
	s.ok("POST /timers/"+path+"/resend", "")
	if alert = bringResult(""); alert.Summary != `Timer "it's 17/a" was sent again, and has succeeded` || alert.Job.Resend != "" {
		t.Errorf("the second alert is %+v", alert)
	}
	s.awaitTimer(s.admin, name, "gone")
}
