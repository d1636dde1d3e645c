package console_test

import (
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"carillon/job"
	"carillon/service"
)

const nowhere = "http://127.0.0.1:1/"

// timerEdit makes a timer that fires now, and only once.
func timerEdit(name string, edits ...func(*job.Job)) service.Edit {
	return func(j *job.Job) error {
		j.Name, j.URL, j.Schedule.At, j.Retry.Count, j.Notify = name, nowhere, time.Now().Unix(), 0, job.New().Notify
		for _, edit := range edits {
			edit(j)
		}
		return nil
	}
}

func tomorrow(j *job.Job) { j.Schedule.At += 86400 }

func (s *site) setTimers(owner service.Caller, edits ...service.Edit) {
	s.Helper()
	_, err := s.Service.SetTimers(s.Context(), owner, edits...)
	s.check(err)
}

func (s *site) awaitTimers(owner service.Caller, total, failed int) {
	s.Helper()
	eventually(s, fmt.Sprintf("%d timers, of which %d have failed", total, failed), func() bool {
		page, err := s.Service.Timers(s.Context(), owner, service.TimerQuery{Limit: 1})
		return err == nil && page.Total == total && page.Failed == failed
	})
}

// failTimer has the owner's only timer fail for good, and returns the path of its run's page.
func (s *site) failTimer(owner service.Caller, name string, edits ...func(*job.Job)) string {
	s.Helper()
	s.setTimers(owner, timerEdit(name, edits...))
	s.awaitTimers(owner, 1, 1)
	runs, err := s.Service.Runs(s.Context(), owner, service.RunQuery{Timer: name, Limit: 1})
	s.check(err)
	return fmt.Sprintf("%s/runs/%d/%d", timerPath(name), runs[0].Planned, runs[0].ID)
}

func timerPath(name string) string { return "/ui/timers/" + url.PathEscape(name) }

func TestBrowserSetsATimerSendsItAgainAndFindsItWhenItIsGone(t *testing.T) {
	t.Parallel()
	const name = "order/17 <b>?#%"
	s := startSite(t)
	var mended atomic.Bool
	target := s.target(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); !mended.Load() {
			http.Error(w, fmt.Sprintf("no %s of %s", r.Method, body), http.StatusBadGateway)
		}
	})
	b := s.tabWith(s.AdminKey)
	b.follow(`nav [href="/ui/timers"]`)
	b.expect("#timers", "No timer is set")
	b.fill("name", name)
	b.fill("url", target)
	b.fill("body", "hello")
	b.fill("at", "2020-01-01 09:00")
	b.follow("#set button")
	b.expect(".error", "has passed")
	b.fill("at", "3d")
	b.follow("#set button")
	b.expect("#summary", name, "Waiting", "POST")
	b.expect("#facts", "in 3 days", "hello")

	s.setTimers(s.admin, timerEdit(name, func(j *job.Job) { j.URL, j.Method, j.Body = target, job.Post, "again" }))
	b.expect("#summary", "Failed", "Send again")
	b.follow("#history .when a")
	b.expect("#answer", "no POST of again")
	b.open("/ui/")
	b.expect("#overview", "1 timer failed for good")
	b.open("/ui/problems")
	b.follow("#history a.name")
	b.expect("#meaning", "502")

	mended.Store(true)
	b.follow("[value=resend]")
	b.expect("#summary", "Gone")
	b.open("/ui/timers")
	b.fill("q", name)
	b.expect("#named", name)
	b.follow("#named a")
	b.expect("#history", "Succeeded", "Bad answer")
	b.follow(`#history [href*="show=problems"]`)
	if got := b.text("#history tbody"); strings.Contains(got, "Succeeded") || !strings.Contains(got, "Bad answer") {
		t.Errorf("its problems are %q", got)
	}
}

func TestBrowserSendsAllFailedTimersAgainAndCancelsOne(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	var calls atomic.Int32
	flaky := s.target(func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1) <= 2 {
			w.WriteHeader(http.StatusBadGateway)
		}
	})
	toFlaky := func(j *job.Job) { j.URL = flaky }
	s.setTimers(s.admin, timerEdit("a", toFlaky), timerEdit("b", toFlaky), timerEdit("later", tomorrow))
	s.awaitTimers(s.admin, 3, 2)
	b := s.tabWith(s.AdminKey)
	b.open("/ui/timers")
	b.follow("[value=resend]")
	b.expect("h1", "Send 2 failed timers again?")
	b.follow("[name=confirmed]")
	b.expect("#notice", "Sending 2 timers again")
	s.awaitTimers(s.admin, 1, 0)

	b.open(timerPath("later"))
	b.follow("[value=cancel]")
	b.follow("[name=confirmed]")
	b.expect("#timers", "No timer is set")
}

func TestMovingATimerKeepsWhatTheFormLacks(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	a, path := s.agentWith(s.AdminKey), timerPath("new")
	s.setTimers(s.admin, timerEdit("new", tomorrow, func(j *job.Job) {
		j.Method, j.Body, j.Headers = job.Put, "a\r\nb", []job.Header{{Name: "X-Token", Value: "kept"}}
	}))
	a.post(path, "do", "set", "at", "2030-01-31", "url", "ftp://x").expect(t, http.StatusUnprocessableEntity, "Write now, a length of time")
	a.post(path, "do", "set", "url", "ftp://x").expect(t, http.StatusUnprocessableEntity, `aria-invalid`)
	at := time.Now().UTC().AddDate(1, 0, 0).Truncate(time.Second)
	a.post(path, "do", "set", "at", at.Format(time.DateTime), "name", "other").expect(t, http.StatusSeeOther)
	a.get(path).expect(t, http.StatusOK, "The timer was moved")
	a.post("/ui/timers", "do", "set", "name", "new", "url", nowhere, "at", "now").expect(t, http.StatusConflict, "a timer named new already")
	a.post("/ui/timers", "do", "set", "name", "other", "url", nowhere).expect(t, http.StatusUnprocessableEntity, "rite now, a length of time")
	s.awaitTimers(s.admin, 1, 0)
	got, err := s.Service.Timer(t.Context(), s.admin, "new")
	if s.check(err); got.SetFor() != at.Unix() || got.Method != job.Put || got.Body != "a\r\nb" || len(got.Headers) != 1 || got.Retry.Count != 0 {
		t.Errorf("after a move the timer is %+v", got.Job)
	}

	a.post(path, "do", "cancel", "confirmed", "yes").expect(t, http.StatusSeeOther)
	a.post(path, "do", "set", "at", "now").expect(t, http.StatusNotFound, "There is no timer named")
	a.get(path).expect(t, http.StatusNotFound, "no run of one is on record")
}

func TestTimersComeInPagesAlsoTheFailedOnes(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	var edits []service.Edit
	for i := range 60 {
		edits = append(edits, timerEdit(fmt.Sprint("failed-", i)), timerEdit(fmt.Sprint("waiting-", i), tomorrow))
	}
	s.setTimers(s.admin, edits...)
	s.awaitTimers(s.admin, 120, 60)
	a, next := s.agentWith(s.AdminKey), regexp.MustCompile(`rel="next" href="([^"]+)"`)
	for first, waiting := range map[string]int{"/ui/timers": 60, "/ui/timers?state=failed": 0} {
		var all string
		for link := []string{"", first}; link != nil; {
			page := a.get(html.UnescapeString(link[1])).expect(t, http.StatusOK).body
			all, link = all+page, next.FindStringSubmatch(page)
		}
		if f, w := strings.Count(all, "<bdi>failed-"), strings.Count(all, "<bdi>waiting-"); f != 60 || w != waiting {
			t.Errorf("the pages of %s have %d failed timers and %d that wait", first, f, w)
		}
	}
}

func TestSummariesTellOfTimersThatFailedOrAreOverdue(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	a := s.agentWith(s.AdminKey)
	s.addJob(s.admin, "plain", nowhere)
	if _, overview, _ := strings.Cut(a.get("/ui/").body, "<main"); strings.Contains(strings.ToLower(overview), "timer") {
		t.Errorf("somebody without timers is told of them: %s", overview)
	}
	s.failTimer(s.admin, "broken")
	overview := a.get("/ui/").expect(t, http.StatusOK, "1 timer failed for good").body
	if strings.Contains(overview, "None of your") {
		t.Error("the overview says that all is well")
	}
	a.get("/ui/cluster").expect(t, http.StatusOK, "1 timer failed for good")

	s.setTimers(s.admin, timerEdit("again", func(j *job.Job) { j.Retry = job.NewTimer().Retry }))
	eventually(t, "the overview to tell of a retry", func() bool { return strings.Contains(a.get("/ui/").body, "1 timer to be tried again") })
	if page := a.get("/ui/timers?state=retrying").expect(t, http.StatusOK, "<bdi>again<").body; strings.Contains(page, "<bdi>broken<") {
		t.Error("a timer that has failed for good is among those that are retried")
	}

	// A destination takes only so many into its queue, and the rest stay unclaimed.
	_, err := s.Service.SetDestination(t.Context(), s.admin, "slow", func(d *job.Destination, _ bool) error {
		d.Concurrency = 1
		return nil
	})
	s.check(err)
	stuck := s.target(func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-r.Context().Done():
		case <-t.Context().Done():
		}
	})
	for batch := range 4 {
		edits := make([]service.Edit, service.MaxTimersAtOnce)
		for i := range edits {
			edits[i] = timerEdit(fmt.Sprint(batch, "-", i), func(j *job.Job) { j.URL, j.Destination = stuck, "slow" })
		}
		s.setTimers(s.admin, edits...)
	}
	eventually(t, "the overview to say so", func() bool { return strings.Contains(a.get("/ui/").body, "Timers are overdue") })
	a.get("/ui/").expect(t, http.StatusOK, "Timers wait for their destination")
	a.get("/ui/timers?state=late").expect(t, http.StatusOK, "Overdue", "<bdi>0-")
	a.get("/ui/cluster").expect(t, http.StatusOK, "imers are overdue")
}

func TestSomebodyWithOnlyTimersIsNotAskedForAFirstJob(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	a := s.agentWith(s.AdminKey)
	a.get("/ui/").expect(t, http.StatusOK, "first job")
	s.setTimers(s.admin, timerEdit("only", tomorrow))
	waiting := a.get("/ui/").expect(t, http.StatusOK, "The next timer").body
	a.post(timerPath("only"), "do", "cancel", "confirmed", "yes").expect(t, http.StatusSeeOther)
	if strings.Contains(waiting+a.get("/ui/").body, "first job") {
		t.Error("the overview asks for one")
	}
}

func TestASearchAmongManyTimersSaysWhereItStopped(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	for batch := range service.TimersSearched / service.MaxTimersAtOnce {
		edits := make([]service.Edit, service.MaxTimersAtOnce)
		for i := range edits {
			edits[i] = timerEdit(fmt.Sprint(batch, "-", i), tomorrow)
		}
		s.setTimers(s.admin, edits...)
	}
	s.setTimers(s.admin, timerEdit("The-Last", tomorrow))
	a := s.agentWith(s.AdminKey)
	first := a.get("/ui/timers?q=last").expect(t, http.StatusOK, "there may be more on the next", "None of these matches")
	next := regexp.MustCompile(`rel="next" href="([^"]+)"`).FindStringSubmatch(first.body)[1]
	if page := a.get(html.UnescapeString(next)).expect(t, http.StatusOK, "<bdi>The-Last<").body; strings.Contains(page, `rel="next"`) {
		t.Error("the last page leads on")
	}
	a.get("/ui/timers?q=The-Last").expect(t, http.StatusOK, `href="/ui/timers/The-Last"`)
}

func TestBrowserTimersOfAnyNameBearADoubleClickAndBack(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	b := s.tabWith(s.AdminKey)
	twice := func(selector string) {
		t.Helper()
		if status := b.load(script(`const e = document.querySelector(%s); e.click(); setTimeout(() => e.click())`, selector)); status != http.StatusOK {
			t.Fatalf("a double click on %s gives %d: %s", selector, status, b.text("main"))
		}
	}
	for _, name := range []string{"../a//b/.", "%2e%2e", `a\b+c&d=e;`, `"><img src=x onerror=alert(1)>`, "ü 時 🔔"} {
		var calls atomic.Int32
		b.open("/ui/timers")
		b.fill("name", name)
		b.fill("url", s.target(func(w http.ResponseWriter, _ *http.Request) {
			calls.Add(1)
			w.WriteHeader(http.StatusBadGateway)
		}))
		b.fill("at", "3d")
		twice("#set button")
		b.expect("h1", name)
		set, err := s.Service.Timer(t.Context(), s.admin, name)
		s.check(err)
		s.failTimer(s.admin, name, func(j *job.Job) { j.URL = set.URL })

		b.open(timerPath(name))
		twice("#resend")
		b.expect("#notice", "being sent again")
		s.awaitTimers(s.admin, 1, 1)
		if n := calls.Load(); n != 2 {
			t.Errorf("%s was sent %d times", name, n)
		}
		b.follow(`#history [href*="show=problems"]`)
		b.follow("#history .when a")
		b.expect(".trail", name)
		b.do(script("history.back()"))
		b.expect("h1", name)

		b.follow("#cancel")
		twice("[name=confirmed]")
		b.expect("#notice", "cancelled")
		b.fill("q", name)
		b.expect("#named", name)
		b.follow("#named a")
		b.expect("#summary", name, "Gone")
	}
}
