package web_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"carillon/node"
	"carillon/web"
	"carillon/web/api"
	"carillon/web/client"
)

// awaitTimer waits for a timer's state, which is "gone" once it has deleted itself.
func (s *site) awaitTimer(c *client.Client, name, state string) (t api.Timer) {
	s.Helper()
	s.await(name+" to be "+state, func() bool {
		answer, err := c.Timer(s.Context(), name)
		t = answer.Timer
		return t.State == state || state == "gone" && client.Is(err, api.NotFound)
	})
	return t
}

// received is one request to an inbox.
type received struct {
	*http.Request
	body string
}

// inbox is a target that hands over the requests that it gets.
type inbox struct {
	testing.TB
	url      string
	requests chan received
}

func newInbox(t testing.TB) *inbox {
	in := &inbox{TB: t, requests: make(chan received, 100)}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		in.requests <- received{r, string(must(io.ReadAll(r.Body)))}
	}))
	t.Cleanup(server.Close)
	in.url = server.URL
	return in
}

func (in *inbox) next() (r received) {
	in.Helper()
	select {
	case r = <-in.requests:
	case <-time.After(time.Minute):
		in.Fatal("no request came")
	}
	return r
}

func (s *site) setTimer(name, members string, args ...any) string {
	s.Helper()
	return s.ok("PUT /timers/"+name, `{"timer":{`+fmt.Sprintf(members, args...)+`}}`)
}

func (s *site) says(got string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			s.Errorf("%q is missing in %s", part, got)
		}
	}
}

func (s *site) metrics() string {
	page := httptest.NewRecorder()
	s.node.Metrics().ServeHTTP(page, httptest.NewRequestWithContext(s.Context(), http.MethodGet, "/metrics", nil))
	return page.Body.String()
}

func TestATimerFiresOnceHoweverOftenItIsSet(t *testing.T) {
	t.Parallel()
	s, in, at := newSite(t, web.Config{}), newInbox(t), time.Now().Unix()-60
	set := func() string { return s.setTimer("order%2F17", `"at":%d,"url":%q,"body":"17"`, at, in.url) }
	var calls sync.WaitGroup
	for range 8 {
		calls.Go(func() { set() })
	}
	calls.Wait()
	if r := in.next(); r.Method != http.MethodPost || r.body != "17" || r.Header.Get("Idempotency-Key") == "" {
		t.Errorf("got %s %q with %v", r.Method, r.body, r.Header)
	}
	s.awaitTimer(s.admin, "order/17", "gone")
	s.holds(set(), `{"timer":{"name":"order/17","change":"fired"}}`)

	s.holds(s.setTimer("order%2F17", `"in":0,"url":%q`, in.url+"/anew"), `{"timer":{"change":"created"}}`)
	if r := in.next(); r.Method != http.MethodGet || r.URL.Path != "/anew" {
		t.Errorf("the second request is %s %s", r.Method, r.URL)
	}
}

func TestBadTimersAreRefusedAndAListIsAllOrNone(t *testing.T) {
	t.Parallel()
	s := newSite(t, web.Config{})
	for members, field := range map[string]string{
		`"title":"no time"`: "at", `"in":1,"at":1`: "in", `"in":-1`: "in", `"at":"tomorrow"`: "at", `"at":3600`: "at",
		`"in":1,"name":"other"`: "name", `"in":1,"schedule":{"cron":"@daily"}`: "schedule", `"in":1,"after":["a"]`: "after",
		`"in":1,"destination":"none"`: "destination", `"in":1,"except":["none"]`: "except", `"in":1,"channels":["none"]`: "channels",
		`"in":1,"body":"a","extendedData":{"body":"b"}`: "body", fmt.Sprint(`"at":`, time.Now().UnixMilli()): "at",
	} {
		s.refused("PUT /timers/a", `{"timer":{"url":"http://127.0.0.1:1/",`+members+`}}`, 400, field)
	}
	good := `{"name":"a","in":3600,"url":"http://127.0.0.1:1/"}`
	for _, second := range []string{good, `{"name":"b","in":3600}`} {
		s.holds(s.send(s.node.AdminKey, "POST /timers", `{"timers":[`+good+`,`+second+`]}`).body, `{"code":"invalid","kind":"timer","index":1}`)
	}
	s.holds(s.ok("GET /timers", ""), `{"total":0}`)
}

func TestTimersPastAGroupsNumberGet429(t *testing.T) {
	t.Parallel()
	s, timer := newSite(t, web.Config{}), `{"timer":{"in":3600,"url":"http://127.0.0.1:1/"}}`
	s.refused("PUT /groups", `{"group":{"title":"small","maxTimers":-1}}`, 400, "maxTimers")
	group := must(s.admin.CreateGroup(t.Context(), []byte(`{"title":"small","maxJobs":1}`)))
	as := fmt.Sprint("?user=", must(s.admin.CreateUser(t.Context(), api.User{Name: "ann", GroupID: group})))
	s.ok("PUT /timers/a"+as, timer)
	s.refused("PUT /timers/b"+as, timer, http.StatusTooManyRequests, "")
	s.ok(fmt.Sprint("PATCH /groups/", group), `{"group":{"maxTimers":2}}`)
	s.ok("PUT /timers/b"+as, timer)
	s.refused("PUT /timers/c"+as, timer, http.StatusTooManyRequests, "")
	s.holds(s.ok("PUT /timers/b"+as, strings.Replace(timer, "3600", "7200", 1)), `{"timer":{"change":"moved"}}`)
}

func TestTimersPastTheirMemoryGet429AndLeaveRoomForOthers(t *testing.T) {
	t.Parallel()
	s := newSite(t, web.Config{}, func(c *node.Config) { c.TimerMemory = 1 << 20 })
	timer, taken := fmt.Sprintf(`{"timer":{"in":3600,"url":"http://127.0.0.1:1/","body":%q}}`, strings.Repeat("x", 50_000)), 0
	for ; taken < 30; taken++ {
		if got := s.send(s.node.AdminKey, fmt.Sprint("PUT /timers/t", taken), timer); got.status != http.StatusOK {
			s.holds(got.body, `{"code":"limit"}`)
			s.says(got.body, "timer-memory of 1 MiB")
			break
		}
	}
	s.holds(s.ok("GET /timers?limit=1", ""), `{"total":18}`) // They fill seven eighths.
	s.says(s.metrics(), "carillon_timers_limit_bytes 1.048576e+06\n", "carillon_timers_bytes 90")
	s.ok(fmt.Sprint("PUT /timers/hers?user=", must(s.admin.CreateUser(t.Context(), api.User{Name: "ann"}))), timer)
	s.ok("DELETE /timers/t0", "")
	s.ok("DELETE /timers/t1", "")
	s.ok("PUT /timers/another", timer)
}

func TestMetricsCountWaitingFailedAndOverdueTimers(t *testing.T) {
	t.Parallel()
	s := newSite(t, web.Config{})
	s.setTimer("later", `"in":3600,"url":%q`, s.target)
	s.setTimer("bad", `"in":0,"url":%q,"retry":{"count":0}`, s.target+"/fail")
	s.awaitTimer(s.admin, "bad", "failed")
	const noneOverdue = "carillon_timers_overdue_seconds 0\n"
	s.says(s.metrics(), "carillon_timers_waiting 1\n", "carillon_timers_failed 1\n", "carillon_jobs 0\n", noneOverdue)

	s.ok("POST /cluster/pause", "")
	s.says(s.setTimer("held", `"in":0,"url":%q`, s.target), "the cluster is paused")
	s.await("the timer to be overdue", func() bool { return !strings.Contains(s.metrics(), noneOverdue) })
	s.ok("POST /cluster/resume", "")
	s.awaitTimer(s.admin, "held", "gone")
	s.says(s.metrics(), "carillon_timers_waiting 1\n", noneOverdue)
}

func TestAKeysTimersShareOneEntryOfTheAuditEachHour(t *testing.T) {
	t.Parallel()
	s, hour := newSite(t, web.Config{}), time.Now().Unix()/3600
	for i := range 5 {
		s.setTimer(fmt.Sprint("t", i), `"in":3600,"url":%q,"body":"classified"`, s.target)
	}
	all := s.ok("GET /changes?subject=timer", "")
	most := 1 + int(time.Now().Unix()/3600-hour)
	if n := len(decode[api.ChangeList](all).Changes); n < 1 || n > most || strings.Contains(all, "classified") {
		t.Errorf("the audit is %s", all)
	}
}
