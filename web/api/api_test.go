package api_test

import (
	"encoding/json"
	"testing"

	"carillon/job"
	"carillon/web/api"
)

func TestUnavailableAndUncertainCanBeToldApart(t *testing.T) {
	nothing, maybe := api.ErrorOf(job.Errorf(job.CodeUnavailable, "")), api.ErrorOf(job.Errorf(job.CodeUncertain, ""))
	if nothing.GetStatus() != 503 || maybe.GetStatus() != 503 || nothing.Code != "unavailable" || maybe.Code != "uncertain" {
		t.Errorf("got %+v and %+v", nothing, maybe)
	}
}

func TestPatchHoldsOnlyTheChanges(t *testing.T) {
	before := api.NewJob()
	after := before
	after.Title, after.Own.Retry.Count, after.Own.SkipVerify, after.Schedule.Hours = "t", 2, true, api.Set{1}
	if got, want := string(api.PatchOf(&before, &after)), `{"title":"t","schedule":{"hours":[1]},"verifyTls":false,"retry":{"count":2}}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// Whatever a patch makes of a job, showing the job and sending it back must change nothing.
func FuzzEdit(f *testing.F) {
	f.Add(`{"url":" u ","schedule":{"cron":"@every 7s"},"extendedData":{"headers":{" a":"b\n"},"body":" "}}`)
	f.Add(`{"schedule":{"minutes":[5,-1],"hours":[],"at":4102444800,"timezone":"Asia/Tokyo"},"overlap":"skip","retry":null}`)
	f.Add(`{"extendedData":{"headers":[]},"requestMethod":300}`)
	f.Fuzz(func(t *testing.T, patch string) {
		j := job.New()
		_, err := api.Edit(&j, []byte(patch), false)
		if err = job.First(err, j.Validate()); err != nil {
			if e := job.AsError(err); e.Code != job.CodeInvalid || e.Field == "" {
				t.Fatalf("the error names no field: %v", err)
			}
			return
		}
		again := j
		shown, err := json.Marshal(api.DetailsOf(&j))
		if err == nil {
			_, err = api.Edit(&again, shown, false)
		}
		if err != nil || !again.Equal(&j) {
			t.Fatalf("%+v became %+v: %v", j, again, err)
		}
	})
}
