package filejobs

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"carillon/job"
	"carillon/testenv"
)

const (
	asNobody = "#!/bin/sh\n#:godoit user nobody\n"
	// stranger is the id of an account that is neither root nor nobody.
	stranger = 4711
)

// nobodysDir is a directory of root's that the account nobody can reach, as it cannot reach t.TempDir.
func nobodysDir(t *testing.T) (string, *account) {
	if os.Geteuid() != 0 {
		testenv.SkipBecause(t, "only root can run a script as another account")
	}
	nobody, err := findAccount("nobody")
	must(t, err)
	dir := tempDir(t)
	must(t, os.Chmod(filepath.Dir(dir), 0o755))
	return dir, nobody
}

func TestAScriptRunsAsTheAccountThatItNames(t *testing.T) {
	t.Setenv("ROOTS_SECRET", "hunter2")
	dir, nobody := nobodysDir(t)
	write(t, dir, rarely+"it.godoit", asNobody+`echo $(id -u) $(id -g) $(id -G) $HOME $USER $LOGNAME $CARILLON_JOB$ROOTS_SECRET >/dev/stderr`)
	for _, cfg := range []Config{{Include: []string{dir}}, configFor(t, dir)} {
		n := start(t, cfg)
		must(t, n.RunNow(n.job("it").ID))
		want := fmt.Sprintf("%d %d %s %s nobody nobody it\n", nobody.Uid, nobody.Gid, strings.Trim(fmt.Sprint(nobody.Groups), "[]"), nobody.home)
		equal(t, "output with executor "+cfg.Executor, string(n.result().Output.Body), want)
	}
}

func TestAFileThatSomebodyElseCouldSwapDoesNotRunAsTheAccount(t *testing.T) {
	top, nobody := nobodysDir(t)
	link := func(target, path string) { must(t, os.Remove(path)); must(t, os.Symlink(target, path)) }
	for i, c := range []struct {
		spoil func(dir, path string)
		want  string
	}{
		{func(_, _ string) {}, ""},
		{func(_, path string) { must(t, os.Chown(path, int(nobody.Uid), -1)) }, ""},
		{func(dir, _ string) { must(t, os.Chmod(dir, 0o777|os.ModeSticky)) }, ""},
		{func(dir, path string) { link(write(t, dir, "real/file", asNobody), path) }, ""},
		{func(_, path string) { must(t, os.Chown(path, stranger, -1)) }, "belongs to user 4711"},
		{func(dir, _ string) { must(t, os.Chown(dir, stranger, -1)) }, "belongs to user 4711"},
		{func(dir, _ string) { must(t, os.Chown(filepath.Dir(dir), stranger, -1)) }, "belongs to user 4711"},
		{func(_, path string) { must(t, os.Chmod(path, 0o775)) }, "chmod go-w"},
		{func(dir, _ string) { must(t, os.Chmod(dir, 0o775)) }, "chmod go-w"},
		{func(dir, path string) {
			link(write(t, dir, "real/file", asNobody), path)
			must(t, os.Lchown(path, stranger, -1))
		}, "belongs to user 4711"},
		{func(dir, path string) {
			link(write(t, dir, "real/file", asNobody), path)
			must(t, os.Chown(dir+"/real", stranger, -1))
		}, "real belongs to user 4711"},
		{func(dir, path string) {
			link(write(t, top, "elsewhere/file", asNobody), path)
			must(t, os.Chown(dir, stranger, -1))
		}, "jobs belongs to user 4711"},
		{func(_, path string) { must(t, os.Chmod(path, 0o700)) }, "keeps that account out"},
		{func(dir, _ string) { must(t, os.Chmod(dir, 0o750)) }, "keeps that account out"},
		{func(_, path string) { must(t, os.WriteFile(path, []byte(asNobody+"#:godoit user no-such"), 0o755)) }, "no such account"},
	} {
		dir := filepath.Join(top, fmt.Sprint(i), "jobs")
		c.spoil(dir, write(t, dir, rarely+"it.godoit", asNobody))
		f := named(t, Scan(Config{Include: []string{dir}}), "it")
		equal(t, fmt.Sprint("case ", i, ": enabled, with errors ", f.Errors), f.Enabled, c.want == "")
		contains(t, strings.Join(f.Errors, "\n"), c.want)
	}
}

func TestTheFileIsJudgedAgainAsItStarts(t *testing.T) {
	dir, _ := nobodysDir(t)
	for want, c := range map[string]struct {
		scanned string
		spoil   func(path string) error
	}{
		"belongs to user 4711": {asNobody, func(path string) error { return os.Chown(path, stranger, -1) }},
		"has changed":          {"#!/bin/sh\n", func(path string) error { return os.WriteFile(path, []byte(asNobody+"echo ran"), 0o755) }},
	} {
		own := filepath.Join(dir, want)
		path := write(t, own, rarely+"it.godoit", c.scanned+"echo ran")
		n := start(t, Config{Include: []string{own}})
		stale := n.newCall(job.Task{Job: n.job("it")})
		stale.script = n.scripts[n.job("it").ID]
		must(t, c.spoil(path))
		result, output := stale.execute()
		equal(t, "refused, with no output", result.Outcome == job.Refused && output == nil, true)
		contains(t, result.Text, want)
	}
}

func TestCarillonsOwnAccountNeedsNoSwitchAndAnyOtherNeedsRoot(t *testing.T) {
	me, err := user.Current()
	must(t, err)
	own, err := findAccount(me.Username)
	equal(t, "own account", own == nil && err == nil, true)

	others := slices.DeleteFunc([]string{"nobody", "root"}, func(name string) bool { return name == me.Username })
	_, err = findAccount(others[0])
	equal(t, fmt.Sprint("another account gives ", err), err == nil, os.Geteuid() == 0)
}
