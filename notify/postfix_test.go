package notify

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"carillon/job"
	"carillon/testenv"
)

// The queue manager and the delivery agents are left out, so mail that is taken goes nowhere.
const postfixServices = `%s inet n - n - - smtpd
cleanup unix n - n - 0 cleanup
rewrite unix - - n - - trivial-rewrite
proxymap unix - - n - - proxymap
postlog unix-dgram n - n - 1 postlogd
`

const postfixSettings = `compatibility_level = 3.6
queue_directory = DIR/queue
data_directory = DIR/data
maillog_file = DIR/log
maillog_file_prefixes = DIR
myhostname = relay.example.org
mydestination = example.com
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
mynetworks = 127.0.0.0/8
smtpd_peername_lookup = no
smtpd_client_connection_count_limit = 0
smtpd_error_sleep_time = 0
in_flow_delay = 0
alias_maps =
local_recipient_maps = inline:{ops=ok}
smtpd_helo_required = yes
smtpd_helo_restrictions = reject_invalid_helo_hostname, reject_non_fqdn_helo_hostname
smtpd_sender_restrictions = check_sender_access inline:{
    {stranger@example.org = 553 5.7.1 not owned by user},
    {bad-greeting@example.org = 504 5.5.2 Helo command rejected: need fully-qualified hostname},
    {bad-host@example.org = REJECT} }, reject_unlisted_sender
smtpd_relay_restrictions = reject_unauth_destination
header_checks = regexp:{ {/^Subject:.*lottery/ REJECT} }
`

// startPostfix runs a private instance of Postfix on loopback, and returns its address and its folder.
func startPostfix(t *testing.T) (addr, dir string) {
	master := testenv.NeedOneOf(t, "/usr/lib/postfix/sbin/master", "/usr/libexec/postfix/master")
	if os.Geteuid() != 0 {
		testenv.SkipBecause(t, "Postfix must be started by root")
	}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir = t.TempDir()
	must(errors.Join(os.Chmod(filepath.Dir(dir), 0o755), os.Chmod(dir, 0o755))) // Its daemons run as the user postfix.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	addr = listener.Addr().String()
	must(listener.Close())
	// Postfix waits until its settings are some seconds old.
	for name, text := range map[string]string{"master.cf": fmt.Sprintf(postfixServices, addr), "main.cf": strings.ReplaceAll(postfixSettings, "DIR", dir)} {
		path := filepath.Join(dir, name)
		must(errors.Join(os.WriteFile(path, []byte(text), 0o644), os.Chtimes(path, time.Time{}, time.Now().Add(-time.Hour))))
	}
	must(exec.Command("install", "-d", "-o", "postfix", dir+"/data", dir+"/queue/private", dir+"/queue/public", dir+"/queue/incoming").Run())
	must(os.Mkdir(dir+"/queue/pid", 0o755))

	cmd := exec.Command(master, "-d", "-c", dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // As it stops, it signals its whole process group.
	must(cmd.Start())
	t.Cleanup(func() {
		_, _ = cmd.Process.Signal(syscall.SIGTERM), cmd.Wait() // It ends by the signal.
		if t.Failed() {
			log, _ := os.ReadFile(dir + "/log")
			t.Logf("Postfix's log:\n%s", log)
		}
	})
	for poll, limit := time.Tick(20*time.Millisecond), time.After(time.Minute); ; {
		if conn, err := net.Dial("tcp", addr); err == nil {
			must(conn.Close())
			return addr, dir
		}
		select {
		case <-poll:
		case <-limit:
			t.Fatal("Postfix did not start")
		}
	}
}

func TestOfPostfixsRefusalsOnlyThatOfTheRecipientIsFinal(t *testing.T) {
	addr, dir := startPostfix(t)
	for _, c := range []struct {
		from, to, title, refusal string
		final                    bool
	}{
		{"cron@example.org", "ops@example.com", "a", "", false},
		{"cron@example.org", "ops@example.com", "lottery", "", false},
		{"cron@example.org", "nobody@example.com", "a", "User unknown", true},
		{"cron@example.org", "ops@example.net", "a", "Relay access denied", false},
		{"stranger@example.org", "ops@example.com", "a", "553 ", false},
		{"bad-greeting@example.org", "ops@example.com", "a", "504 ", false},
		{"bad-host@example.org", "ops@example.com", "a", "554 ", false},
		{"nobody@example.com", "ops@example.com", "a", "Sender address rejected: User unknown", false},
	} {
		err := newSender(t, Config{SMTP: SMTP{Addr: addr, Sender: c.from}}).Send(t.Context(), letterTo(job.Mail, c.to, failure(c.title)))
		if (err != nil) != (c.refusal != "") || err != nil && !strings.Contains(err.Error(), c.refusal) || errors.Is(err, ErrPermanent) != c.final {
			t.Errorf("%+v: got %v, final %v", c, err, errors.Is(err, ErrPermanent))
		}
	}
	var queued []byte
	files, _ := filepath.Glob(dir + "/queue/incoming/*")
	for _, file := range files {
		content, _ := os.ReadFile(file)
		queued = append(queued, content...)
	}
	contains(t, string(queued), `Subject: [Carillon] Job "a" failed`, "Subject: [Carillon] Alerts: 1 failure")
}
