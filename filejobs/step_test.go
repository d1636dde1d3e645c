package filejobs

import (
	"strings"
	"testing"

	"carillon/job"
)

func TestAStepNamesTheJobsBeforeIt(t *testing.T) {
	for header, want := range map[string]string{
		"#:godoit after export":                                   "after export",
		"#:godoit after a b,c , \"sync box\"\n#:godoit after a d": "after a, b, c, sync box, d",
		"#:godoit after-when Failure\n#:godoit after a":           "after a (failure)",
		"#:godoit after a\n#:godoit scope cluster":                "after a",
	} {
		f := parseText(t, "it", header)
		equal(t, header, f.When(), want)
		equal(t, header+": sound and cluster-scoped", f.Enabled && f.Cluster && f.Warnings == nil, true)
	}
}

func TestBadValuesOfTheNewerParametersAreErrors(t *testing.T) {
	for header, want := range map[string]string{
		daily + "#:godoit after a":                      "has no schedule",
		"#:godoit after a\n#:godoit scope node":         "cannot have 'scope node'",
		"#:godoit after it":                             "after itself",
		"#:godoit after \"a":                            "Invalid after",
		"#:godoit after a # the export":                 "Invalid after",
		"#:godoit after " + strings.Repeat("a", 129):    "the limit is 128",
		"#:godoit after a\n#:godoit after-when always,": "use success, failure or always",
		"#godoit after a":                               "write '#:godoit after a'",
		daily + "#:godoit after-when always":            "needs 'after'",
		daily + "#:godoit retries 11":                   "from 0 to 10",
		daily + "#:godoit retries -1":                   "from 0 to 10",
		daily + "#:godoit backoff 500ms":                "from 1s to 1h",
		daily + "#:godoit backoff 2h":                   "from 1s to 1h",
		daily + "#:godoit user ann:staff":               "one account",
	} {
		f := parseText(t, "it", header)
		equal(t, header+": enabled", f.Enabled, false)
		contains(t, strings.Join(f.Errors, "\n"), want)
	}
	contains(t, strings.Join(parseText(t, rarely+"it", "#:godoit after a").Errors, "\n"), "has no schedule")
}

func TestAllParametersFitIntoOneHeader(t *testing.T) {
	f := parseText(t, "it", "#!/bin/sh\n"+daily+"#:godoit "+strings.Join([]string{
		"timezone UTC", "timeout 5s", "overlap skip", "scope cluster", "alert-after 2", "retries 3", "backoff 1m", "owner ann", "user bob",
		"timeout 9s",
	}, "\n#:godoit "))
	equal(t, "errors", f.Errors, nil)
	equal(t, "read", []string{f.Owner, f.Account, f.Timeout.String()}, []string{"ann", "bob", "5s"})
	equal(t, "retry", f.Retry, job.Retry{Count: 3, Backoff: 60})
	contains(t, strings.Join(f.Warnings, "\n"), "Line 12 is ignored")
}

func TestOnlyAnOwnerThatTheMachineAllowsIsPassedOn(t *testing.T) {
	dir := tempDir(t)
	write(t, dir, rarely+"allowed.godoit", "#:godoit owner Payments")
	write(t, dir, rarely+"note.godoit", "#:godoit owner search")
	cfg := configFor(t, dir)
	cfg.Owners = []string{"payments"}
	n := start(t, cfg)
	n.await("allowed", "note")
	equal(t, "owners", []string{n.job("allowed").OwnerName, n.job("note").OwnerName}, []string{"Payments", ""})
	contains(t, strings.Join(named(t, n.Report(), "note").Warnings, "\n"), "'search' is not among this machine's script-owners")
}
