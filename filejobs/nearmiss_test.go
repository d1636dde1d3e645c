package filejobs

import (
	"strings"
	"testing"
)

func TestANearMissDisablesTheJob(t *testing.T) {
	for line, hint := range map[string]string{
		"#:godoit scpoe cluster":                           "did you mean 'scope'",
		"#:godoit scpoe clsuter":                           "did you mean 'scope'",
		"#:godoit scope: cluster":                          "did you mean 'scope'",
		"#:godoit scope=cluster":                           "Invalid parameter",
		"#:godoit scope clsuter":                           "use node or cluster",
		"#:godoit timout 5s":                               "did you mean 'timeout'",
		"#:godoit time out 5s":                             "did you mean 'timeout'",
		"#:godoit tz Asia/Tokyo":                           "did you mean 'timezone'",
		"#:godoit alert_after 3":                           "did you mean 'alert-after'",
		"#:godoit alert never":                             "did you mean 'alert-after'",
		"#:godoit overlapping skip":                        "did you mean 'overlap'",
		"#:godoit retry 3":                                 "did you mean 'retries'",
		"#:godoit retires 3":                               "did you mean 'retries'",
		"#:godoit max-retries 3":                           "did you mean 'retries'",
		"#:godoit back-off 5s":                             "did you mean 'backoff'",
		"#:godoit usr alice":                               "did you mean 'user'",
		"#:godoit username root":                           "did you mean 'user'",
		"#:godoit run-as root":                             "did you mean 'user'",
		"#:godoit aftre export":                            "did you mean 'after'",
		"#:godoit after_when always":                       "did you mean 'after-when'",
		"#:godoit after when always":                       "has no schedule",
		"#godoit user root":                                "write '#:godoit user root'",
		"#godoit retries 2":                                "write '#:godoit retries 2'",
		strings.Repeat("\n", 9) + "#:godoit user root":     "line 11 is too low",
		"#:godoit cron 0 0 4 * * *":                        "did you mean 'cronspec'",
		"#godoit scope cluster":                            "write '#:godoit scope cluster'",
		"# godoit: scope cluster":                          "write '#:godoit scope cluster'",
		"#:godiot scope cluster":                           "write '#:godoit scope cluster'",
		"#;godoit scpoe cluster":                           "write '#:godoit scope cluster'",
		"#:godoitscope cluster":                            "write '#:godoit scope cluster'",
		"#:godoit:scope=cluster":                           "write '#:godoit scope cluster'",
		"#:carillon scope cluster":                         "write '#:godoit scope cluster'",
		"//:godoit timeout 5s":                             "write '#:godoit timeout 5s'",
		strings.Repeat("\n", 9) + "#:godoit scope cluster": "line 11 is too low",
		strings.Repeat("\n", 9) + "#:godoit scpoe cluster": "line 11 is too low",
	} {
		f := parseText(t, "a", daily+line)
		equal(t, line+": enabled", f.Enabled, false)
		contains(t, strings.Join(f.Errors, "\n"), hint)
	}
}

func TestNotesThatGodoitIgnoredLeaveTheJobOn(t *testing.T) {
	for _, line := range []string{
		"#:godoit owner payments", "#:godoit description nightly backup", "#:godoit store s3",
		"#:godoit alert ops@example.com", "#:godoit time about an hour", "#:godoit zone dmz", "#:godoit env cluster",
		"#:godoit owner The Payments Team <pay@example.com>", "#:godoit owners payments", "#godoit owner payments",
		strings.Repeat("\n", 9) + "#:godoit owner payments", "#:godoit uses root", "#:godoit tier root", "#:godoit user-facing yes",
		"#:godoit account 4711", "#:godoit entries 3", "#:godoit retry by hand", "#:godoit when nightly", "#:godoit after-hours only",
		"# godoit user guide", "# godoit after midnight",
		"# godoit runs this each night", "# godoit timeout is left to the wrapper", "# the scope is the cluster",
		"##:godoit timeout 5s", "# #:godoit scope cluster", "## godoit timeout 5s", "# timeout 5s",
		"# godoit cronspec 0 0 4 * * *", "#godoit timeout 5s\n#:godoit timeout 9s", "echo godoit timeout 5s",
	} {
		equal(t, line, parseText(t, "a", daily+line).Errors, nil)
	}
}
