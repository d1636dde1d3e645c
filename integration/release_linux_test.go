package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"carillon/config"
	"carillon/testenv"
	"carillon/web/api"
	"carillon/web/client"
)

var releaseOnce = sync.OnceValues(func() (string, error) {
	dist := filepath.Join(scratch, "dist")
	cmd := exec.Command("../packaging/release", "1.2.3")
	cmd.Env = append(os.Environ(), "DIST="+dist)
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("packaging/release: %w\n%s", err, out)
	}
	return dist, nil
})

func needsGitCheckout(t testing.TB) {
	t.Helper()
	testenv.Need(t, "git")
	if err := exec.Command("git", "rev-parse", "HEAD").Run(); err != nil {
		testenv.SkipBecause(t, "this test needs a git checkout: "+err.Error())
	}
}

// released is the path of the release's file with that ending.
func released(t testing.TB, ending string) string {
	t.Helper()
	needsGitCheckout(t)
	files := must(filepath.Glob(must(releaseOnce())(t) + "/carillon_1.2.3*" + ending))(t)
	if len(files) != 1 {
		t.Fatalf("the release has these %s files: %v", ending, files)
	}
	return files[0]
}

func wantInText(t testing.TB, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			t.Errorf("nothing matches %q in:\n%s", pattern, text)
		}
	}
}

// firesAJob adds a job through c, and waits for its requests.
func firesAJob(t testing.TB, c *client.Client, target *target) {
	t.Helper()
	j := api.NewJob()
	j.URL, j.Enabled, j.Schedule.Cron = target.url("/job"), true, everySecond
	must(c.CreateJob(t.Context(), j))(t)
	target.awaitMore(t, "/job", 2)
}

func TestTarballHoldsAWorkingBinary(t *testing.T) {
	dir := t.TempDir()
	output(t, exec.Command("tar", "-xzf", released(t, ".tar.gz"), "--strip-components=1", "-C", dir))
	wantInText(t, output(t, exec.Command(filepath.Join(dir, "carillon"), "version")), `^carillon 1\.2\.3\S* \([0-9a-f]{12}\)`,
		`commands and snapshots +\d`, `peer messages +\d`, `data folder +\d`, `backups +\d`, `history +\d`)
	sums := exec.Command("sha256sum", "--check", released(t, ".sha256"))
	sums.Dir = filepath.Dir(sums.Args[2])
	output(t, sums)
}

func TestInstalledFromTheRPMItFiresAJob(t *testing.T) {
	testenv.Need(t, "rpm")
	m, rpm := newMachine(t), released(t, ".rpm")
	m.installSystemctl()
	// The host need not be one that rpm manages, so it has no dependencies to find.
	const install = `rpm --dbpath /run/rpm --nodeps --replacepkgs --upgrade "$1"`
	m.sh(install+` && echo 'allow-targets = "127.0.0.1"' >>/etc/carillon/carillon.toml && `+install, rpm)
	wantInText(t, m.sh(`stat -c '%n %a %U:%G' /var/lib/carillon /etc/carillon/*`),
		`^/var/lib/carillon 700 carillon:carillon$`, `carillon.toml 640 root:carillon$`)
	m.sh("systemctl restart carillon")
	firesAJob(t, m.api(awaitAdminKey(t, "/var/lib/carillon", m)), m.target("127.0.0.1"))
}

func TestInstalledFromTheDebItFiresAJob(t *testing.T) {
	testenv.Need(t, "dpkg")
	m, deb := newMachine(t), released(t, ".deb")
	m.installSystemctl()
	m.sh(`dpkg --install "$1"`, deb)
	wantInText(t, m.sh(`stat -c '%n %a %U:%G' /var/lib/carillon /etc/carillon/* /usr/share/bash-completion/completions/carillon`),
		`^/var/lib/carillon 700 carillon:carillon$`, `carillon.toml 640 root:carillon$`, `completions/carillon 644`)
	t.Run("systemd accepts the unit", func(t *testing.T) {
		testenv.Need(t, "systemd-analyze")
		complaints := output(t, m.command("systemd-analyze", "verify", "--man=no", "carillon.service"))
		if strings.Contains(complaints, "carillon") {
			t.Errorf("systemd-analyze: %s", complaints)
		}
	})

	m.sh(`echo 'allow-targets = "127.0.0.1"' >>/etc/carillon/carillon.toml
		printf '#!/bin/sh\n#:godoit cronspec * * * * * *\nid -un >>ran-as\n' >/etc/carillon/jobs/who.godoit
		chmod 755 /etc/carillon/jobs/who.godoit
		systemctl restart carillon`)
	target := m.target("127.0.0.1")
	firesAJob(t, m.api(awaitAdminKey(t, "/var/lib/carillon", m)), target)
	eventually(t, "the script to run as the unit's user", func() bool {
		text, _ := os.ReadFile(m.path("/var/lib/carillon/ran-as"))
		return strings.HasPrefix(string(text), "carillon\n")
	})

	// Root's command line finds the node's key, and leaves a script that the node's user can read.
	wantInText(t, m.sh(`echo '@yearly true' | carillon import crontab - --tz UTC --scripts-dir /etc/carillon/jobs
		stat -c '%a %U' /etc/carillon/jobs/true-*`), "^700 carillon$")

	// The job can fire after a second install only if that kept both the edited file and the data.
	m.sh(`dpkg --install "$1" && systemctl stop carillon`, deb)
	wantInText(t, m.sh("cat /var/log/carillon.log"), "^exited with 0$")
	m.sh("systemctl restart carillon")
	target.awaitMore(t, "/job", 2)
	m.sh("systemctl stop carillon && dpkg --purge carillon && test ! -e /usr/bin/carillon && test -s /var/lib/carillon/node.json")
}

func TestInstalledFromACloneItFiresAJob(t *testing.T) {
	needsGitCheckout(t)
	clone, bin := t.TempDir(), t.TempDir()
	output(t, exec.Command("git", "clone", "--quiet", "--depth=1", "file://"+must(filepath.Abs(".."))(t), clone))
	install := exec.Command("go", "install", "-buildvcs=true", "./cmd/carillon")
	install.Dir, install.Env = clone, append(os.Environ(), "GOBIN="+bin)
	output(t, install)
	commit := output(t, exec.Command("git", "-C", clone, "rev-parse", "--short=12", "HEAD"))
	check(t, os.RemoveAll(clone))

	n := newNode(t, "a")
	n.binary = filepath.Join(bin, "carillon")
	wantInText(t, n.cli("version"), commit)
	firesAJob(t, n.start().api(), newTarget(t))
}

func TestABuildWithoutCgoFails(t *testing.T) {
	cmd := exec.Command("go", "build", "carillon/history")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), "CGO_ENABLED=1") {
		t.Errorf("got %v, want a failure that names the remedy:\n%s", err, out)
	}
}

func TestEachCommentedSettingInThePackagedFileLoads(t *testing.T) {
	text := must(os.ReadFile("../packaging/carillon.toml"))(t)
	file := filepath.Join(t.TempDir(), "carillon.toml")
	check(t, os.WriteFile(file, regexp.MustCompile(`(?m)^#([a-z-]+ = )`).ReplaceAll(text, []byte("$1")), 0o600))
	if settings := must(config.LoadFile(file))(t); settings.BootstrapExpect != 3 {
		t.Errorf("the comment marks were not taken off: %+v", settings)
	}
}
