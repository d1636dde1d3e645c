package web_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"carillon/web"
	"carillon/web/api"
)

// addVaried makes more jobs than a walk reads at once, with their URLs in no order.
func (s *site) addVaried(n int) {
	jobs := make([]string, n)
	for i := range jobs {
		more := []string{`"enabled":true`, `"verifyTls":false,"retry":{"count":2}`, `"extendedData":{"headers":{"A":"b"}}`}[i%3]
		jobs[i] = fmt.Sprintf(`{"name":"n%d","url":"%s/%d","schedule":{"cron":"%d 0 29 2 *"},%s}`, i, s.target, i*37%n, i%60, more)
	}
	s.ok("POST /jobs/apply", `{"jobs":[`+strings.Join(jobs, ",")+`]}`)
}

func TestALongListHasEachJobOnceInUpstreamsOrder(t *testing.T) {
	s := newSite(t, web.Config{})
	s.addVaried(200)
	var want []api.Job
	for q := (api.JobQuery{Limit: 64}); q.After != 0 || want == nil; {
		page := must(s.admin.Jobs(t.Context(), q))
		want, q.After = append(want, page.Jobs...), page.Next
	}
	rank := map[bool]int{false: 1}
	slices.SortFunc(want, func(a, b api.Job) int { return cmp.Or(rank[a.Enabled]-rank[b.Enabled], strings.Compare(a.URL, b.URL)) })
	got := must(s.admin.Jobs(t.Context(), api.JobQuery{})).Jobs
	if len(got) != 200 || !slices.EqualFunc(got, want, func(a, b api.Job) bool { return a.JobID == b.JobID && a.Name == b.Name }) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestABriefExportSaysWhatAFullOneDoes(t *testing.T) {
	s := newSite(t, web.Config{})
	s.addVaried(100)
	full := s.ok("GET /jobs/export?secrets=true", "")
	want := must(json.Marshal(decode[api.JobDetailsList](full).Jobs))
	if got := must(json.Marshal(must(s.admin.Export(t.Context(), api.JobQuery{}, true)).Jobs)); string(got) != string(want) {
		t.Errorf("got %s, want %s", got, want)
	}
	brief := s.ok("GET /jobs/export?secrets=true&brief=true", "")
	if len(brief) > len(full)/2 {
		t.Errorf("it has %d bytes, and the full one %d", len(brief), len(full))
	}
	s.holds(s.ok("POST /jobs/apply", brief), `{"unchanged":100}`)
}
