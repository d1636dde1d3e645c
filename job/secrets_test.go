package job

import (
	"fmt"
	"strings"
	"testing"
)

func secretiveJob() *Job {
	return &Job{
		URL:           "https://al:s3cret@example.com/p?day=1&api_key=s3cret#top",
		Body:          `{"user": "al", "password": "s3\"cret"}`,
		Auth:          Auth{User: "al", Password: "s3cret"},
		SigningSecret: "whsec_s3cret",
		Headers:       []Header{{"Accept", "text/plain"}, {"Authorization", "Bearer s3cret"}, {"X-Api-Key", "s3cret"}},
	}
}

func TestSecretsAreHiddenAndComeBack(t *testing.T) {
	stored := secretiveJob()
	shown := stored.WithoutSecrets()
	if text := fmt.Sprint(shown); strings.Contains(text, "s3") || !strings.Contains(text, "example.com/p?day=1&") || !strings.Contains(text, "text/plain") {
		t.Errorf("shown: %s", text)
	}
	if err := shown.RestoreSecrets(stored); err != nil || !shown.Equal(secretiveJob()) {
		t.Errorf("restored: %+v, error %v", shown, err)
	}
}

func TestHiddenIsNeverStoredInPlaceOfASecret(t *testing.T) {
	edited := secretiveJob().WithoutSecrets()
	edited.URL = strings.Replace(edited.URL, "day=1", "day=2", 1)
	if err := edited.RestoreSecrets(secretiveJob()); err == nil || AsError(err).Field != "url" {
		t.Errorf("an edited URL gave %v", err)
	}
	if secretiveJob().WithoutSecrets().RestoreSecrets(&Job{}) == nil {
		t.Error("a new job took hidden secrets")
	}
}
