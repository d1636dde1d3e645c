package job

import (
	"fmt"
	"strings"
	"testing"
)

func secretiveJob() *Job {
	return &Job{
		URL:           "https://s3:s3cret@example.com/p?code=s3&at=%cjo:unixtime%#s3",
		Body:          `{"user": {"word": "s3\"cret"}, "on": true}`,
		Auth:          Auth{User: "s3", Password: "s3cret"},
		SigningSecret: "whsec_s3cret",
		Headers:       []Header{{"Accept", "text/plain"}, {"X-Vault", "s3cret"}, {"X-Vault", "s3cond"}},
	}
}

func TestSecretsAreHiddenAndComeBack(t *testing.T) {
	stored := secretiveJob()
	for shown, harmless := range map[*Job]bool{stored.WithoutSecrets(): true, stored.ForViewer(): false} {
		text := fmt.Sprint(shown)
		for part, want := range map[string]bool{"s3": false, "example.com/p?code=": true, "text/plain": harmless, "%cjo:": harmless, `"on": true`: harmless} {
			if strings.Contains(text, part) != want {
				t.Errorf("%q is shown: %t, in %s", part, !want, text)
			}
		}
		if err := shown.RestoreSecrets(stored); err != nil || !shown.Equal(secretiveJob()) {
			t.Errorf("restored: %+v, error %v", shown, err)
		}
	}
	if stored.WithoutSecrets().RestoreSecrets(&Job{}) == nil {
		t.Error("a new job took hidden secrets")
	}
}

func TestValuesAreHiddenByPlace(t *testing.T) {
	for stored, want := range map[*Job]string{
		{URL: "https://al:s3/cret@example.com/p"}:             "https://HIDDEN:HIDDEN@example.com/p",
		{URL: "https://al:s3?cr#et@example.com/p?key=s3"}:     "https://HIDDEN:HIDDEN@example.com/p?key=HIDDEN",
		{URL: "al@example.org:s3@cret@example.com"}:           "HIDDEN:HIDDEN@example.com",
		{URL: "https://s3cret:@example.com"}:                  "https://HIDDEN:@example.com",
		{URL: "https://example.com:8443/p?to=al@b.org&s3&a="}: "https://example.com:8443/p?to=HIDDEN&HIDDEN&a=",
		{URL: "example.com?c2VjcmV0cw==&c2VjcmV0c2VjcmU="}:    "example.com?HIDDEN&HIDDEN",
		{Body: "user[password]=s3&dry=true&note=a b\n"}:       "user[password]=HIDDEN&dry=true&note=HIDDEN",
		{Body: `[{"pin":1234, "t": %cjo:unixtime%}, "", 1]`}:  `[{"pin":"HIDDEN", "t": %cjo:unixtime%}, "", "HIDDEN"]`,
		{Body: `<login word="s3"/>`}:                          "HIDDEN",
		{Body: `{"cut": "s3`}:                                 "HIDDEN",
	} {
		shown := stored.WithoutSecrets()
		if got := shown.URL + shown.Body; got != want {
			t.Errorf("%s is shown as %s, want %s", stored.URL+stored.Body, got, want)
		}
		if err := shown.RestoreSecrets(stored); err != nil || !shown.Equal(stored) {
			t.Errorf("%s came back as %s, error %v", stored.URL+stored.Body, shown.URL+shown.Body, err)
		}
	}
}

func TestAnEditedOrOlderExportKeepsItsSecrets(t *testing.T) {
	const refused = ""
	for _, c := range []struct{ stored, given, want string }{
		{"http://u:p@a/x?a=1&b=2", "http://HIDDEN:HIDDEN@b/y?b=HIDDEN&c=3&a=HIDDEN", "http://u:p@b/y?b=2&c=3&a=1"},
		{"http://a/?a=1&b=2", "http://a/?a=HIDDEN", "http://a/?a=1"},
		{"http://a/?a=1&a=2", "http://a/?a=7&a=HIDDEN", "http://a/?a=7&a=2"},
		{"http://a/?a=1&a=2", "http://a/?a=HIDDEN", refused},
		{"http://a/?a=1", "http://a/?b=HIDDEN", refused},
		{"http://a/", "http://a/HIDDEN", "http://a/HIDDEN"},
		{`{"a":{"k":1},"k":"x\n"}`, `{"k": "HIDDEN", "new": 2, "a": {"k": "HIDDEN"}}`, `{"k": "x\n", "new": 2, "a": {"k": 1}}`},
		{`{"a":"x"}`, `{"a":"HIDDEN",}`, refused},
		{`{"a":"HIDDEN"}`, `{"a":"HIDDEN","b":1}`, `{"a":"HIDDEN","b":1}`},
		{"token=s3", "token=HIDDEN\n", refused},
		{"token=s3", "token=HIDDENx9", "token=HIDDENx9"},
		{"", "token=HIDDEN", refused},
		// As the first release exported them.
		{"http://al:s3@a/?day=1&key=s3", "http://al:HIDDEN@a/?day=1&key=HIDDEN", "http://al:s3@a/?day=1&key=s3"},
		{"http://al:s3@a/?to=/b?key=s3", "http://al:HIDDEN@a/?to=/b?key=HIDDEN", "http://al:s3@a/?to=/b?key=s3"},
		{`x({"token": "s3"})`, `x({"token": "HIDDEN"})`, `x({"token": "s3"})`},
	} {
		jobWith := func(text string) *Job {
			if strings.HasPrefix(c.stored, "http") {
				return &Job{URL: text}
			}
			return &Job{Body: text}
		}
		j := jobWith(c.given)
		if err := j.RestoreSecrets(jobWith(c.stored)); (err != nil) != (c.want == refused) || err == nil && !j.Equal(jobWith(c.want)) {
			t.Errorf("%q over %q gave %q, error %v", c.given, c.stored, j.URL+j.Body, err)
		}
	}
}

func TestAViewerSeesThatAURLWasShortened(t *testing.T) {
	got := Result{URL: ShortURL("https://example.com/?z=" + strings.Repeat("s", 600))}.ForViewer().URL
	if want := "https://example.com/?z=HIDDEN…#shortened-from-623-bytes"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
