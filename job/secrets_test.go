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

func TestAnyPasswordInAURLIsHidden(t *testing.T) {
	for url, want := range map[string]string{
		"https://al:s3/cret@example.com/p":          "https://al:HIDDEN@example.com/p",
		"https://al:s3?cr#et@example.com/p?key=s3":  "https://al:HIDDEN@example.com/p?key=HIDDEN",
		"https://al@example.org:s3cret@example.com": "https://al@example.org:HIDDEN@example.com",
		"al:s3@cret@example.com":                    "al:HIDDEN@example.com",
		"https://s3cret:@example.com":               "https://HIDDEN:@example.com",
		"https://s3cret@example.com":                "https://HIDDEN@example.com",
		"https://example.com:8443/p?to=al@b.org":    "https://example.com:8443/p?to=al@b.org",
	} {
		stored := &Job{URL: url}
		shown := stored.WithoutSecrets()
		if shown.URL != want {
			t.Errorf("%s is shown as %s, want %s", url, shown.URL, want)
		}
		if err := shown.RestoreSecrets(stored); err != nil || shown.URL != url {
			t.Errorf("%s came back as %s, error %v", url, shown.URL, err)
		}
	}
}

func TestHiddenIsRefusedOnlyWhereASecretWouldBeLost(t *testing.T) {
	for _, c := range []struct {
		stored, given string
		refused       bool
	}{
		{"token=s3cret", "token=HIDDEN\n", true},
		{"token=s3cret", "t=HIDDEN", true},
		{"", "token=HIDDEN\r\n", true},
		{"", `{"visibility": "HIDDEN"}`, false},
		{"token=s3cret", "token=HIDDENx9", false},
	} {
		j := Job{Body: c.given}
		if err := j.RestoreSecrets(&Job{Body: c.stored}); (err != nil) != c.refused || j.Body != c.given {
			t.Errorf("%q over %q gave %q, error %v", c.given, c.stored, j.Body, err)
		}
	}
}
