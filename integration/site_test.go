package integration

import (
	"net"
	"slices"
	"strings"
	"testing"

	"carillon/job"
	"carillon/notify/smtptest"
	"carillon/protocol"
	"carillon/protocol/chronos"
	"carillon/protocol/mastertest"
	"carillon/web/api"
)

// addSiteJob saves a job over Thrift under the site's own ids, and then has it fire every second, which
// Thrift cannot express.
func addSiteJob(t *testing.T, n *node, user job.UserID, id job.ID, group job.GroupID, url string) {
	t.Helper()
	site := must(protocol.Dial(t.Context(), n.thriftAddr))(t)
	defer site.Close()
	j := job.NewChronos()
	j.User, j.ID, j.Group, j.Title, j.URL = user, id, group, "Nachtlauf", url
	check(t, site.Save(t.Context(), j))
	check(t, n.api().As(user).PatchJob(t.Context(), id, api.Patch[api.JobDetails](`{"schedule": {"cron": "* * * * * *"}}`)))
}

func TestAClusterServesASite(t *testing.T) {
	t.Parallel()
	master := mastertest.Start(t, mastertest.Site{
		Groups: []*chronos.UserGroup{{UserGroupId: 4, Title: "Strict", RequestTimeout: 5, RequestMaxSize: 4096, MaxFailures: 1}},
		Users:  []*chronos.UserDetails{{UserId: 7, Email: "seven@example.com", Language: "de"}},
		Phrases: map[string]map[string]string{
			"en": {"notify.failure.mail.subject": "Failed: $title", "notify.failure.mail.text": "It failed."},
			"de": {
				"notify.failure.mail.subject": "Fehler: $title", "notify.failure.mail.text": "$projectName, $logoURL",
				"notify.disable.mail.subject": "Aus: $title", "notify.disable.mail.text": "Abgeschaltet.",
			},
		},
	})
	mail, target := smtptest.Start(t, smtptest.Options{}), newTarget(t)
	n := newNode(t, "a", "--master-addr", master.Addr, "--master-node-id", "9", "--smtp-addr", mail.Addr, "--mail-from", "cron@example.com",
		"--site-name", "Weckdienst", "--site-logo-url", "https://example.com/logo.png").start()
	eventually(t, "the site's group", func() bool {
		return slices.ContainsFunc(must(n.api().Groups(t.Context()))(t), func(g api.Group) bool { return g.Title == "Strict" })
	})

	addSiteJob(t, n, 7, 70, 4, target.url("/job")+"&status=500")
	got := mail.Next(t)
	if got.To != "seven@example.com" || !strings.HasPrefix(got.Subject, "Fehler: Nachtlauf") || !strings.Contains(got.Text, "Weckdienst, https://example.com/logo.png") {
		t.Errorf("got mail to %s, %q:\n%s", got.To, got.Subject, got.Text)
	}
	eventually(t, "the job to be disabled", func() bool { return !must(n.api().As(7).Job(t.Context(), 70))(t).Enabled })
	runs := len(target.at("/job"))
	if runs > 10 {
		t.Errorf("disabled after %d failures, where its group allows 1 and the default is 15", runs)
	}
	eventually(t, "statistics of every run", func() bool {
		reported := 0
		for _, report := range master.Reports() {
			if report.NodeID == 9 {
				reported += int(report.Jobs)
			}
		}
		return reported == len(target.at("/job"))
	})

	if own := n.addJob(target.url("/own"), "@yearly"); own < 1<<32 {
		t.Errorf("the node handed out job id %d, which the site may pick later", own)
	}
}

func TestAMasterThatNeverAnswersDelaysNoFiring(t *testing.T) {
	t.Parallel()
	// Connections wait in its backlog, so each call takes its whole timeout of 5 s.
	silent := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer silent.Close()
	mail, target := smtptest.Start(t, smtptest.Options{}), newTarget(t)
	n := newNode(t, "a", "--master-addr", silent.Addr().String(), "--smtp-addr", mail.Addr, "--mail-from", "cron@example.com").start()
	addSiteJob(t, n, 7, 70, 1, target.url("/job")+"&status=500")
	target.awaitMore(t, "/job", 8)

	// Behind calls that follow one another, most firings would be seconds late. Load only delays a few.
	arrivals := target.at("/job")
	if late := slices.DeleteFunc(slices.Clone(arrivals), func(a arrival) bool { return a.at.Unix() < a.planned+2 }); len(late) > len(arrivals)/2 {
		t.Errorf("%d of %d firings were over 2 s late", len(late), len(arrivals))
	}
	n.stop()
}
