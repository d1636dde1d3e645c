package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// runFilesCommand runs "files" with args on a directory of job files. Those with crlf in their name have
// such a #! line, and the rest are empty.
func runFilesCommand(t *testing.T, names []string, args ...string) (string, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	contents := map[string]string{"godoit.conf": "include = ['.']\njobExecutorScript = '/bin/sh'\n"}
	for _, name := range names {
		contents[name] = ""
		if strings.Contains(name, "crlf") {
			contents[name] = "#!/bin/sh\r\n"
		}
	}
	for name, content := range contents {
		if err := os.WriteFile(name, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	var out bytes.Buffer
	command := filesCommand()
	command.SilenceUsage = true
	command.SetOut(&out)
	command.SetErr(new(bytes.Buffer))
	command.SetArgs(append(args, "--config", "godoit.conf"))
	err := command.Execute()
	if logs, _ := filepath.Glob("*.log"); len(logs) > 0 {
		t.Errorf("a scan wrote %v", logs)
	}
	return out.String(), err
}

func TestFilesListShowsNextRunsAndErrorsAsPlainText(t *testing.T) {
	out, err := runFilesCommand(t, []string{"0 30 2 x x x nightly.godoit", "a\x1b[2J\n\tb.godoit"}, "list")
	if err != nil {
		t.Fatal(err)
	}
	if !regexp.MustCompile(`nightly +0 30 2 \* \* \* +UTC .*T02:30:00Z`).MatchString(out) ||
		!strings.Contains(out, `error: a\x1b[2J\n\tb.godoit: Missing cronspec`) || strings.ContainsAny(out, "\x1b\t") {
		t.Errorf("got:\n%q", out)
	}
}

func TestFilesListPrintsOnlyJSONWhenAsked(t *testing.T) {
	out, err := runFilesCommand(t, []string{"bare.godoit"}, "list", "--json")
	if err != nil || !json.Valid([]byte(out)) || !strings.Contains(out, `"errors":["Missing cronspec"]`) {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestFilesCheckFailsOnErrorsButNotOnWarnings(t *testing.T) {
	if out, err := runFilesCommand(t, []string{"@.godoit"}, "check"); err == nil || !strings.Contains(out, "Missing cronspec") {
		t.Errorf("with an error: got %q, %v", out, err)
	}
	if out, err := runFilesCommand(t, []string{".hidden.godoit"}, "check"); err != nil || !strings.Contains(out, "warning: ") {
		t.Errorf("with a warning: got %q, %v", out, err)
	}
}

func TestFilesCheckFailsOnAFaultyFirstLineDespiteAnExecutor(t *testing.T) {
	if out, err := runFilesCommand(t, []string{"0 0 0 x x x crlf.godoit"}, "check"); err == nil || !strings.Contains(out, "cannot be started") {
		t.Errorf("got %q, %v", out, err)
	}
}
