package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"carillon/job"
	"carillon/job/schedule"
	"carillon/protocol"
	"carillon/web/api"
)

// chronosJobAt is a job as a chronos client saves it. It fires on 29 February.
func chronosJobAt(t *testing.T, user job.UserID, id job.ID, url string) job.Job {
	j := job.NewChronos()
	j.User, j.ID, j.URL = user, id, url
	j.Schedule.Sets = must(schedule.Compile(schedule.Spec{Cron: "5 4 29 2 *", Zone: "UTC"}))(t).Sets()
	return j
}

// tryImport runs an import that must leave something behind.
func tryImport(t *testing.T, n *node, args ...string) string {
	t.Helper()
	out, err := n.try(append([]string{"import"}, args...)...)
	if err == nil {
		t.Fatalf("the import claims to be complete:\n%s", out)
	}
	return out
}

func wantParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func TestSwitchingOverFromChronos(t *testing.T) {
	t.Parallel()
	source, n := newNode(t, "source").start(), newNode(t, "a").start()
	old, fresh := must(protocol.Dial(t.Context(), source.thriftAddr))(t), must(protocol.Dial(t.Context(), n.thriftAddr))(t)
	defer old.Close()
	defer fresh.Close()

	full := chronosJobAt(t, 7, 70, " HTTPS://ann:hunter2@127.0.0.1:1/a?token=hunter2")
	full.Title, full.Method, full.Body, full.Headers = " Größe ", job.Post, "a=1\r\n", []job.Header{{Name: "Accept"}, {Name: "X-A", Value: " 1"}}
	full.Auth, full.Group, full.Folder, full.Type, full.Timeout = job.Auth{User: "u", Password: "p", Enable: true}, 3, 12, job.Monitoring, 9
	full.Schedule.ExpiresAt, full.SaveResponses, full.RedirectSuccess = 20990101000000, true, true
	full.Notify = job.Notify{FailureCount: 3, CertWarning: 60, OnCertExpiry: true}
	off, dormant := chronosJobAt(t, 7, 71, "not a URL"), chronosJobAt(t, 9, 90, "http://127.0.0.1:1/")
	off.Enabled, dormant.Enabled = false, false
	jobs := []job.Job{full, off, dormant}
	for _, j := range jobs {
		check(t, old.Save(t.Context(), j))
	}
	importing := func(flags ...string) string {
		return n.cli(append([]string{"import", "chronos", source.thriftAddr}, flags...)...)
	}

	out := importing("--dry-run")
	wantParts(t, out, "Would create 2 ", "certificates of 1 HTTPS job", "job 70 of user 7", "groups [3] are unknown")
	if ids := must(fresh.JobIDs(t.Context(), 7))(t); len(ids) > 0 || strings.Contains(out, "hunter2") {
		t.Errorf("a dry run stored %v, or showed a secret:\n%s", ids, out)
	}
	wantParts(t, importing("--user", "9, 8-9", "--dry-run"), "Would create 1 ", "leaves out 1 user")

	wantParts(t, importing("--user", "1-20", "--paused"), "Created 3 ", "enables the 1 ")
	if users := must(fresh.Users(t.Context()))(t); len(users) > 0 {
		t.Errorf("users %v have enabled jobs after a paused import", users)
	}
	wantParts(t, importing("--user", "1-20"), "updated 1; 2 unchanged")
	for _, j := range jobs {
		if got := must(fresh.Job(t.Context(), j.User, j.ID))(t); !reflect.DeepEqual(got, must(old.Job(t.Context(), j.User, j.ID))(t)) {
			t.Errorf("got  %+v\nwant %+v", got, j)
		}
	}
	wantParts(t, importing("--user", "1-20"), "updated 0; 3 unchanged")

	verifies := func(id job.ID) bool { return !must(n.api().As(7).Job(t.Context(), id))(t).Own.SkipVerify }
	before := verifies(70)
	importing("--skip-tls-verify")
	if !before || verifies(70) || !verifies(71) {
		t.Errorf("the HTTPS job verifies: %v, then %v; the other: %v", before, verifies(70), verifies(71))
	}
}

func TestAnImportNamesWhatItLeavesAndTakesTheRest(t *testing.T) {
	t.Parallel()
	source, n := newNode(t, "source").start(), newNode(t, "a").start()
	var many []api.JobDetails
	for id := range job.ID(2500) {
		many = append(many, api.DetailsOf(new(chronosJobAt(t, job.UserID(2+id%40), 1+id, "http://127.0.0.1:1/"))))
	}
	must(source.api().Import(t.Context(), many, false))(t)
	taken := many[1200]
	taken.UserID = 999
	must(n.api().Import(t.Context(), []api.JobDetails{taken}, false))(t)
	old := must(protocol.Dial(t.Context(), source.thriftAddr))(t)
	defer old.Close()
	binaryBody := chronosJobAt(t, 2, 9000, "http://127.0.0.1:1/")
	binaryBody.Body = "\xff"
	check(t, old.Save(t.Context(), binaryBody))

	wantParts(t, tryImport(t, n, "chronos", source.thriftAddr), "2501 of 2501", "Created 2499 ", "2 left behind",
		"job 1201 of user 2: jobId: job 1201 is here already", "job 9000 of user 2: its body is not UTF-8")
	for flags, want := range map[string]string{
		"--user 5-1": "upwards", "--user ann": "neither", "--user 1-9223372036854775807": "more than", "--connections 0": "from 1 to",
	} {
		wantParts(t, tryImport(t, n, append([]string{"chronos", source.thriftAddr}, strings.Fields(flags)...)...), want)
	}
	source.stop()
	wantParts(t, tryImport(t, n, "chronos", source.thriftAddr), "no chronos node answers")
}

func TestSwitchingOverFromACrontab(t *testing.T) {
	t.Parallel()
	dir, target := t.TempDir(), newTarget(t)
	scripts, file, proof := filepath.Join(dir, "jobs"), filepath.Join(dir, "crontab"), filepath.Join(dir, "proof")
	check(t, os.WriteFile(file, fmt.Appendf(nil, "GREETING=it's me\r\n"+
		"5 4 29 2 * curl -fsS -u ann:hunter2 -d a=1 http://shop.test/hook >/dev/null\r\n"+
		"5 4 29 2 * echo \"$GREETING\" >%s\r\n"+
		"@reboot \x1b[2J\r\n@\x1b[2J x\r\n", proof), 0o600))
	n := newNode(t, "a", "--include", scripts).start()
	importing := func(flags ...string) string {
		return tryImport(t, n, append([]string{"crontab", file, "--tz", "Asia/Tokyo", "--scripts-dir", scripts}, flags...)...)
	}
	state := func() (jobs []api.Job, files []string) {
		return must(n.api().Jobs(t.Context(), api.JobQuery{}))(t).Jobs, must(filepath.Glob(scripts + "/*"))(t)
	}

	out := importing("--dry-run")
	wantParts(t, out, "line 2: job ", "line 3: script ", "line 4: left behind", "@reboot has no schedule", "Would create 2 ", "2 left behind")
	if jobs, files := state(); len(jobs)+len(files) > 0 || strings.Contains(out, "hunter2") || strings.Contains(out, "\x1b") {
		t.Errorf("a dry run made %v and %v, or printed what it must not:\n%q", jobs, files, out)
	}
	importing("--paused")
	if jobs, files := state(); len(jobs) != 1 || jobs[0].Enabled || len(files) != 1 || !strings.Contains(files[0], "/--") {
		t.Fatalf("after a paused import: %v and %v", jobs, files)
	}
	wantParts(t, importing(), "Created 0 and updated 2;")
	wantParts(t, importing(), "2 unchanged")
	jobs, files := state()
	if len(jobs) != 1 || !jobs[0].Enabled || jobs[0].Schedule.Timezone != "Asia/Tokyo" || len(files) != 1 || must(os.Stat(files[0]))(t).Mode() != 0o700 {
		t.Fatalf("after the switch: %v and %v", jobs, files)
	}
	n.cli("job", "edit", jobs[0].Name, "--url", target.URL+"/hook")
	n.cli("job", "run", "--wait", jobs[0].Name)
	if got := target.at("/hook"); len(got) != 1 || got[0].body != "a=1" || got[0].header.Get("Authorization") == "" {
		t.Errorf("the target got %+v", got)
	}
	settings := filepath.Join(dir, "carillon.toml")
	check(t, os.WriteFile(settings, fmt.Appendf(nil, "include = [%q]", scripts), 0o600))
	n.cli("files", "check", "--config", settings)

	// With an edited schedule, the node runs it now. An import then keeps the edit unless told otherwise.
	edited := strings.Replace(string(must(os.ReadFile(files[0]))(t)), "0 5 4 29 2 *", everySecond, 1)
	check(t, os.WriteFile(files[0], []byte(edited), 0o700))
	eventually(t, "the script to run", func() bool {
		text, _ := os.ReadFile(proof)
		return string(text) == "it's me\n"
	})
	wantParts(t, importing("--paused"), "--overwrite replaces it")
	if _, after := state(); !slices.Equal(after, files) || string(must(os.ReadFile(files[0]))(t)) != edited {
		t.Errorf("the edited script was touched: %v", after)
	}
	importing("--overwrite")
	wantParts(t, string(must(os.ReadFile(files[0]))(t)), "0 5 4 29 2 *")
	wantParts(t, tryImport(t, n, "crontab", file, "--tz", "UTC", "--dry-run"), "--scripts-dir")

	wantParts(t, importing("--tz", "Europe/Berlin"), "Created 2 ", "fires the same line in Asia/Tokyo")
	if jobs, files := state(); len(jobs) != 2 || len(files) != 2 {
		t.Errorf("after an import under another zone: %v and %v", jobs, files)
	}
	wantParts(t, tryImport(t, n, "crontab", "/etc/cron.d/any", "--tz", "UTC"), "--system")
}
