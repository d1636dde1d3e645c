package api_test

import (
	"testing"

	"carillon/job"
	"carillon/web/api"
)

func TestABadJobIsRefusedByItsMemberAndNeverQuoted(t *testing.T) {
	for text, want := range map[string]string{
		`{"title":5}`:                              "title: needs a string",
		`{"SCHEDULE":{"Hours":[1,"hush"]}}`:        "schedule.hours: needs a number",
		`{"schedule":{"hours":7}}`:                 "schedule.hours: needs an array",
		`{"schedule":[]}`:                          "schedule: needs an object",
		`{"retry":{"count":1.5}}`:                  "retry.count: 1.5 is out of range, or not a whole number",
		`{"requestMethod":256}`:                    "requestMethod: 256 is out of range, or not a whole number",
		`{"extendedData":{"headers":{"hush":1}}}`:  "extendedData.headers: needs a string",
		`{"extendedData":{"headers":["hush"]}}`:    "extendedData.headers: needs an object",
		`{"after":[true]}`:                         "after: needs a string",
		`{"overlap":"often"}`:                      `overlap: is "often"; it must be allow or skip`,
		`{"auth":{"user":"al","passwort":"hush"}}`: "auth.passwort: there is no such member; /openapi.json lists them",
		`{"auth":{"password":"\hush"}}`:            "body: is not JSON: invalid character, at byte 22",
		`{"title":"t"`:                             "body: is not JSON: unexpected end of JSON input, at byte 12",
		`{"title":"t"} x`:                          "body: is not JSON: invalid character, at byte 15",
	} {
		_, listed := api.Listed([]byte(text))
		_, edited := api.Edit(new(job.New()), []byte(text), true)
		for _, err := range []error{listed, job.First(edited, api.CheckMembers[api.JobDetails]([]byte(text)))} {
			if !job.Is(err, job.CodeInvalid) || err.Error() != want {
				t.Errorf("%s: got %v, want %s", text, err, want)
			}
		}
	}
}

func TestOneListedJobLeavesNothingToTheNext(t *testing.T) {
	full := `{"title":"t","after":["a"],"channels":["c"],"schedule":{"hours":[1]},"extendedData":{"headers":{"A":"1"}},"retry":{"count":2}}`
	first, err := api.Listed([]byte(full))
	second, _ := api.Listed([]byte(`{"extendedData":{"headers":null},"schedule":{"hours":null}}`))
	if err != nil || len(first.Headers) != 1 || first.Retry.Count != 2 || !second.Equal(new(job.New())) {
		t.Errorf("got %+v, %v and then %+v", first, err, second)
	}
}
