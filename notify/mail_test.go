package notify

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/wneessen/go-mail"

	"carillon/job"
	"carillon/notify/smtptest"
)

const noon = 1_800_014_400 // 2027-01-15 12:00:00 UTC.

func failure(title string) job.Alert {
	return job.Alert{ID: 9, Event: job.EventFailure, Time: noon, Title: title, Streak: 3, Run: job.Run{
		ID: 77, Job: job.Ref{ID: 42}, Planned: noon,
		Result: job.Result{
			Started: noon*1000 + 5, URL: "https://example.com/cron?token=hunter2",
			Status: job.FailedHTTP, HTTPStatus: 503, Text: "Service Unavailable",
		},
	}}
}

func letterTo(kind job.ChannelKind, target string, alerts ...job.Alert) job.Letter {
	return job.Letter{ID: "letter-1", Channel: job.Channel{ID: 1, User: 7, Kind: kind, Target: target}, Alerts: alerts}
}

func mailLetter(alerts ...job.Alert) job.Letter {
	return letterTo(job.Mail, "ops@example.com", alerts...)
}

func newSender(t *testing.T, cfg Config) *Sender {
	t.Helper()
	cfg.SMTP.From = "Carillon <cron@example.org>"
	s, err := New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// deliver sends the letter through a real server, and returns what arrived.
func deliver(t *testing.T, cfg Config, letter job.Letter) smtptest.Mail {
	t.Helper()
	server := smtptest.Start(t, smtptest.Options{})
	cfg.SMTP.Addr = server.Addr
	if err := newSender(t, cfg).Send(t.Context(), letter); err != nil {
		t.Fatal(err)
	}
	return server.Next(t)
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

func lacks(t *testing.T, text string, unwanted ...string) {
	t.Helper()
	for _, bad := range unwanted {
		if strings.Contains(text, bad) {
			t.Errorf("%q must not be in:\n%s", bad, text)
		}
	}
}

func TestTLSAndLogin(t *testing.T) {
	const password = "s3cret-word"
	start, implicit := smtptest.Options{StartTLS: true}, smtptest.Options{ImplicitTLS: true}
	for _, c := range []struct {
		name, mode, password string
		server               smtptest.Options
		trusted, wantTLS     bool
		wantErr              string
	}{
		{"starttls", TLSStart, password, start, true, true, ""},
		{"implicit", " TLS", password, implicit, true, true, ""},
		{"none", TLSNone, password, start, false, false, ""},
		{"auto upgrades on loopback", "", password, start, false, true, ""},
		{"auto takes plain text on loopback", TLSAuto, password, smtptest.Options{}, false, false, ""},
		{"starttls not offered", TLSStart, password, smtptest.Options{}, true, false, "STARTTLS"},
		{"starttls untrusted", TLSStart, password, start, false, false, "certificate"},
		{"implicit untrusted", TLSImplicit, password, implicit, false, false, "certificate"},
		{"wrong password", TLSStart, "wrong-word", start, true, false, "535"},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.server.User, c.server.Password = "cron", password
			server := smtptest.Start(t, c.server)
			cfg := SMTP{Addr: server.Addr, TLS: c.mode, User: "cron", Password: c.password}
			if c.trusted {
				cfg.RootCAs = server.RootCAs
			}
			err := newSender(t, Config{SMTP: cfg}).Send(t.Context(), mailLetter(failure("a")))
			if (err != nil) != (c.wantErr != "") || errors.Is(err, ErrPermanent) {
				t.Fatalf("got %v, want %q and a chance to try again", err, c.wantErr)
			}
			if err != nil {
				contains(t, err.Error(), c.wantErr)
				lacks(t, err.Error(), c.password)
			} else if got := server.Next(t); got.TLS != c.wantTLS {
				t.Errorf("TLS was %v", got.TLS)
			}
		})
	}
}

func TestAutoInsistsOnVerifiedTLSOffLoopback(t *testing.T) {
	for addr, implicit := range map[string]bool{"mail.example.com:465": true, "mail.example.com:587": false} {
		r := newSender(t, Config{SMTP: SMTP{Addr: addr}}).relay
		if r.implicit != implicit || (r.policy == mail.TLSMandatory) == implicit || r.tlsConfig.InsecureSkipVerify {
			t.Errorf("%s: %+v", addr, r)
		}
	}
}

func TestBadConfigurationIsNamed(t *testing.T) {
	for want, cfg := range map[string]Config{
		"host:port":    {SMTP: SMTP{Addr: "mail.example.com", From: "a@b.c"}},
		"from":         {SMTP: SMTP{Addr: "m:25"}},
		"sender":       {SMTP: SMTP{Addr: "m:25", From: "a@b.c", Sender: "%s"}},
		"none of":      {SMTP: SMTP{Addr: "m:25", From: "a@b.c", TLS: "ssl"}},
		"in the clear": {SMTP: SMTP{Addr: "m:25", From: "a@b.c", TLS: "none", User: "u"}},
		"public-url":   {PublicURL: "cron.example.com"},
	} {
		if _, err := New(cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOnlyAFinalRefusalIsPermanent(t *testing.T) {
	for code, want := range map[int]bool{550: true, 451: false} {
		server := smtptest.Start(t, smtptest.Options{Refuse: func(string) int { return code }})
		err := newSender(t, Config{SMTP: SMTP{Addr: server.Addr}}).Send(t.Context(), mailLetter(failure("a")))
		if err == nil || errors.Is(err, ErrPermanent) != want {
			t.Errorf("%d: got %v", code, err)
		}
	}
	if err := newSender(t, Config{}).Send(t.Context(), mailLetter(failure("a"))); err == nil || errors.Is(err, ErrPermanent) {
		t.Errorf("without a server: %v", err)
	}
}

func TestTheGreetingIsAFullNameOrAnAddress(t *testing.T) {
	for _, c := range []struct{ hostname, local, want string }{
		{"cron-1.example.org", "127.0.0.1", "cron-1.example.org"},
		{"cron-1", "::ffff:127.0.0.1", "[127.0.0.1]"},
		{"cron_1.example.org", "fe80::1%lo", "[IPv6:fe80::1]"},
		{"10.0.0.1", "127.0.0.1", "[127.0.0.1]"},
	} {
		if got := greeting(c.hostname, netip.MustParseAddr(c.local)); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestCancellingFreesASilentServer(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	sender, sent := newSender(t, Config{SMTP: SMTP{Addr: listener.Addr().String()}}), make(chan error)
	go func() { sent <- sender.Send(ctx, mailLetter(failure("a"))) }()
	conn, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	cancel()
	if err := <-sent; err == nil || errors.Is(err, ErrPermanent) {
		t.Errorf("got %v", err)
	}
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the connection was not closed: %v", err)
	}
}

func TestOneAlert(t *testing.T) {
	cfg := Config{PublicURL: "https://cron.example.org/", SMTP: SMTP{Sender: "bounce+%s@example.org", VERPSecret: "k"}}
	letter := mailLetter(failure("Nächtlich"))
	got := deliver(t, cfg, letter)
	if got.Subject != `[Carillon] Job "Nächtlich" failed 3 times in a row` || got.To != "ops@example.com" ||
		got.From != "bounce+notify-42.0-867c44c4809f41d0@example.org" || got.Header.Get("Auto-Submitted") != "auto-generated" {
		t.Errorf("got %+v", got)
	}
	for _, part := range []string{got.Text, got.HTML} {
		contains(t, part, "https://example.com/cron", "HTTP 503 Service Unavailable", "2027-01-15 12:00:00 UTC",
			"https://cron.example.org/ui/jobs/42")
		lacks(t, part, "hunter2")
	}
	id := got.Header.Get("Message-ID")
	if again := deliver(t, cfg, letter).Header.Get("Message-ID"); again != id {
		t.Errorf("a repeat has id %s, not %s", again, id)
	}
	if letter.ID = "other"; deliver(t, cfg, letter).Header.Get("Message-ID") == id {
		t.Error("two letters share an id")
	}
}

func TestDigest(t *testing.T) {
	script := job.Alert{Event: job.EventFailure, Streak: 1, Run: job.Run{
		Job: job.Ref{ID: -5}, Result: job.Result{URL: "/srv/what?.godoit", Status: job.FailedOther, ExitCode: 3},
	}}
	missed := job.Alert{Event: job.EventMissed, Title: "b", Run: job.Run{
		Job: job.Ref{ID: 2}, Count: 4, First: noon - 180, Planned: noon, Result: job.Result{Outcome: job.Missed},
	}}
	letter := mailLetter(script, missed)
	letter.More = map[job.Event]int{job.EventFailure: 9997, job.EventRecovery: 1}
	got := deliver(t, Config{}, letter)
	contains(t, got.Subject, "10000 alerts: 9998 failures, 1 recovery, 1 missed")
	contains(t, got.Text, "Script \"/srv/what?.godoit\" failed\n", "File: /srv/what?.godoit", "Result: exit code 3",
		`Job "b" missed 4 firings`, "11:57:00 UTC to 2027", "And 9998 more: 9997 failures, 1 recovery.")
}

func TestUsersTextStaysText(t *testing.T) {
	a := failure("=?utf-8?q?=0A?= x\r\nBcc: b@example.com\r\n<script>")
	a.Run.Text = "<img src=x>\n.\n"
	got := deliver(t, Config{}, mailLetter(a))
	if got.Header.Get("Bcc") != "" {
		t.Error("a title made a header")
	}
	lacks(t, got.Subject, "\n")
	lacks(t, got.Text, "\nBcc")
	lacks(t, got.HTML, "<script", "<img")
	contains(t, got.HTML, "&lt;script&gt;", "&lt;img src=x&gt;")
}
