package integration

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"carillon/testenv"
)

// cronHost leaves cron nothing to run but what the test gives it, and makes a user to own that.
const cronHost = `
rm -rf /etc/crontab /etc/cron.d/* /var/spool/cron/crontabs/*
printf 'PATH="/opt/bin"\n# A comment\nSITE="a b"\n' >/etc/environment
echo LANG=C.UTF-8 >/etc/default/locale
install -m 755 "$1" /usr/local/sbin/carillon
useradd --create-home --home-dir /var/ann ann
cd /var/ann
printf '#!/bin/sh\necho "$LOGNAME in $PWD with $PATH"\n' >report
chmod +x report
install -d -o ann logs elsewhere jobs node`

// startAnnsNode gives the node a folder, variables and a umask that are unlike cron's.
const startAnnsNode = `cd /var/ann/node; umask 077
LOGNAME=node HOME=/nowhere LEAK=1 setpriv --reuid ann --regid ann --init-groups \
	carillon serve --data-dir data --include /var/ann/jobs >/var/log/carillon.log 2>&1 &`

var scriptInReport = regexp.MustCompile(`: script (\S+)`)

func TestAScriptDoesWhatDebiansCronDid(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "/usr/sbin/cron", "/usr/sbin/useradd")
	m := newMachine(t)
	m.logOnFailure("/var/log/carillon.log")
	m.sh(cronHost, binary(t))
	m.sh(startAnnsNode)
	key := awaitAdminKey(t, "/var/ann/node/data", m)
	carillon := func(args ...string) string { return m.sh(`CARILLON_KEY=`+key+` carillon "$@"`, args...) }

	// Cron starts @reboot lines at once, where any other would wait for the next minute.
	lines := 0
	for kind, flag := range map[string]string{"user": "--owner=ann", "system": "--system"} {
		text := string(must(os.ReadFile("testdata/import/" + kind + ".crontab"))(t))
		text = regexp.MustCompile(`(?m)^WHEN.*`).ReplaceAllStringFunc(text, func(line string) string {
			lines++
			return strings.Replace(line, "OUT", fmt.Sprint("logs/", lines), 1)
		})
		for file, when := range map[string]string{kind: "@reboot", kind + ".saved": "0 0 29 2 *"} {
			check(t, os.WriteFile(m.path("/run/"+file), []byte(strings.ReplaceAll(text, "WHEN", when)), 0o644))
		}
		report := carillon("import", "crontab", "/run/"+kind+".saved", flag, "--tz=UTC", "--scripts-dir=/var/ann/jobs")
		for _, script := range scriptInReport.FindAllStringSubmatch(report, -1) {
			eventually(t, "the node to see "+script[1], func() bool { return strings.Contains(carillon("files", "status"), script[1]) })
			carillon("files", "run", "--wait", script[1])
		}
	}
	logs := func() map[string]string {
		found := map[string]string{}
		for _, file := range must(filepath.Glob(m.path("/var/ann/logs/*")))(t) {
			found[filepath.Base(file)] = string(must(os.ReadFile(file))(t))
		}
		return found
	}
	byNode := logs()
	if len(byNode) != lines {
		t.Fatalf("%d lines left these files: %q", lines, byNode)
	}

	m.sh("rm /var/ann/logs/*; crontab -u ann /run/user; cp /run/system /etc/cron.d/system; cron")
	defer func() {
		for name, byCron := range logs() {
			if byCron != byNode[name] {
				t.Errorf("logs/%s:\ncron wrote %q\nthe script %q", name, byCron, byNode[name])
			}
		}
	}()
	eventually(t, "cron to write what the scripts wrote", func() bool { return maps.Equal(logs(), byNode) })
}
