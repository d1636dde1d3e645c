package job

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestValidateNamesTheField(t *testing.T) {
	long := func(n int) string { return strings.Repeat("x", n) }
	for _, c := range []struct {
		field string // Empty if the job is valid.
		edit  func(*Job)
	}{
		{"", func(*Job) {}},
		{"", func(j *Job) { j.Title, j.Body = strings.Repeat("ä", MaxTitle), long(MaxBody) }},
		{"", func(j *Job) { j.URL = "not a URL" }},
		{"", func(j *Job) { j.SigningSecret = "whsec_" + base64.StdEncoding.EncodeToString(make([]byte, 24)) }},
		{"title", func(j *Job) { j.Title = long(MaxTitle + 1) }},
		{"name", func(j *Job) { j.Name = "\xff" }},
		{"url", func(j *Job) { j.URL = "a\x00" }},
		{"auth.password", func(j *Job) { j.Auth.Password = long(MaxLogin + 1) }},
		{"extendedData.body", func(j *Job) { j.Body = long(MaxBody + 1) }},
		{"extendedData.headers", func(j *Job) { j.Headers = make([]Header, MaxHeaders+1) }},
		{"extendedData.headers", func(j *Job) { j.Headers = slices.Repeat([]Header{{"A", long(MaxBody)}}, 3) }},
		{"type", func(j *Job) { j.Type = Monitoring + 1 }},
		{"requestMethod", func(j *Job) { j.Method = Patch + 1 }},
		{"retry.count", func(j *Job) { j.Retry.Count = MaxRetries + 1 }},
		{"retry.backoff", func(j *Job) { j.Retry.Backoff = 0 }},
		{"catchUp", func(j *Job) { j.CatchUp = -1 }},
		{"spread", func(j *Job) { j.Spread = MaxSpread + 1 }},
		{"success.statusCodes", func(j *Job) { j.Success.Codes = "299-200" }},
		{"success.statusCodes", func(j *Job) { j.Success.Codes = "200," }},
		{"signingSecret", func(j *Job) { j.SigningSecret = "whsec_c2hvcnQ=" }},
		{"schedule.cron", func(j *Job) { j.Schedule.Cron = "0 0 30 2 *" }},
		{"schedule.timezone", func(j *Job) { j.Schedule.Zone = "Europe/Atlantis" }},
	} {
		j := New()
		c.edit(&j)
		err := j.Validate()
		if (err == nil) != (c.field == "") || err != nil && (!Is(err, CodeInvalid) || AsError(err).Field != c.field) {
			t.Errorf("want an error for %q, got %v", c.field, err)
		}
	}
}

func TestTidyLeavesSharedHeadersAlone(t *testing.T) {
	shared := []Header{{"B", "1"}, {"A", "2"}}
	j := Job{Headers: shared, Body: " \n"}
	j.Tidy()
	if j.Headers[0].Name != "A" || shared[0].Name != "B" || j.Body != "" || j.Notify.FailureCount != 1 {
		t.Errorf("got %+v from %v", j, shared)
	}
}

func TestAccepts(t *testing.T) {
	for _, c := range []struct {
		job  Job
		want []int
	}{
		{Job{}, []int{200, 299}},
		{Job{RedirectSuccess: true}, []int{200, 299, 301, 308}},
		{Job{Success: Success{Codes: "404, 300 - 304"}}, []int{300, 301, 304, 404}},
		{Job{Success: Success{Codes: "404"}, RedirectSuccess: true}, []int{301, 308, 404}},
	} {
		got := slices.DeleteFunc([]int{0, 199, 200, 299, 300, 301, 304, 308, 404, 500},
			func(status int) bool { return !c.job.Accepts(status) })
		if !slices.Equal(got, c.want) {
			t.Errorf("%+v accepts %v, want %v", c.job.Success, got, c.want)
		}
	}
}

func TestRetryWaitDoublesUpToItsLimit(t *testing.T) {
	for attempt, want := range map[int32]time.Duration{0: 10 * time.Second, 2: 40 * time.Second, MaxRetries: time.Hour} {
		if got := (Retry{Backoff: 10}).Wait(attempt); got != want {
			t.Errorf("after attempt %d: got %v, want %v", attempt, got, want)
		}
	}
}
