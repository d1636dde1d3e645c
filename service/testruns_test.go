package service_test

import (
	"strings"
	"testing"

	"carillon/job"
	"carillon/service/servicetest"
)

func TestATestRunThatNamesWhatIsMissingIsRefused(t *testing.T) {
	n := servicetest.Start(t)
	for want, edit := range map[string]func(*job.Job){
		"there is no destination named shop": func(j *job.Job) { j.Destination = "shop" },
		"there is no secret named token":     func(j *job.Job) { j.URL += "?t=%secret:token%" },
	} {
		j := job.New()
		j.URL = "http://127.0.0.1:1/"
		edit(&j)
		if _, err := n.Service.StartTest(t.Context(), n.Admin(t), j, ""); !job.Is(err, job.CodeInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
