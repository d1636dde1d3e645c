package integration

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"carillon/job"
	"carillon/notify"
	"carillon/notify/smtptest"
	"carillon/web/api"
	"carillon/web/client"
)

func mailFlags(addr string) []string {
	return []string{"--smtp-addr", addr, "--mail-from", "carillon@example.com"}
}

func alertOnAll(j *api.JobDetails) {
	j.Notification.OnFailure, j.Notification.OnSuccess, j.Notification.OnDisable = true, true, true
}

// letters decodes the webhooks that have arrived at /hook.
func (target *target) letters(t *testing.T) (letters []notify.Payload) {
	for _, a := range target.at("/hook") {
		var letter notify.Payload
		check(t, json.Unmarshal([]byte(a.body), &letter))
		letters = append(letters, letter)
	}
	return letters
}

func TestFailuresOfJobsAndScriptsAreMailed(t *testing.T) {
	t.Parallel()
	server, target, scripts := smtptest.Start(t, smtptest.Options{}), newTarget(t), t.TempDir()
	n := newNode(t, "a", append(mailFlags(server.Addr), "--include", scripts)...).start()
	channel := must(n.api().CreateChannel(t.Context(), job.Mail, "ops@example.com"))(t)
	wantMail := func(text string) {
		t.Helper()
		if mail := server.Next(t); !strings.Contains(strings.ToLower(mail.Subject), text) {
			t.Errorf("the subject %q lacks %q", mail.Subject, text)
		}
	}
	check(t, n.api().TestChannel(t.Context(), channel))
	wantMail("test")
	n.addJob(target.url("/")+"&status=503", everySecond, alertOnAll, func(j *api.JobDetails) { j.Title = "nightly export" })
	wantMail("nightly export")
	check(t, os.WriteFile(filepath.Join(scripts, "x x x x x x rotate logs.godoit"), []byte("#!/bin/sh\nexit 1\n"), 0o755))
	wantMail("rotate logs")
}

func TestAnOutageOfManyJobsSendsFewLettersPastADeadMailServer(t *testing.T) {
	t.Parallel()
	silent, target := must(net.Listen("tcp", "127.0.0.1:0"))(t), newTarget(t)
	defer silent.Close()
	n := newNode(t, "a", mailFlags(silent.Addr().String())...).start()
	must(n.api().CreateChannel(t.Context(), job.Mail, "ops@example.com"))(t)
	must(n.api().CreateChannel(t.Context(), job.Webhook, target.URL+"/hook"))(t)
	jobs := make([]api.JobDetails, 500)
	for i := range jobs {
		j := api.NewJob()
		j.Name, j.URL, j.Enabled, j.Schedule.Cron = fmt.Sprint("j", i), target.URL+"/down?status=500", true, "@every 5s"
		alertOnAll(&j)
		jobs[i] = j
	}
	must(n.api().Apply(t.Context(), jobs, client.ApplyOptions{}))(t)
	eventually(t, "all the failures to be told", func() bool {
		told := 0
		for _, letter := range target.letters(t) {
			told += len(letter.Alerts) + letter.More["failure"]
		}
		return told == len(jobs)
	})
	if letters := len(target.at("/hook")); letters > 4 {
		t.Errorf("%d failures made %d letters", len(jobs), letters)
	}
	target.awaitMore(t, "/down", len(jobs))
}

func TestAnAlertOutlivesTheLeaderThatTriedToSendIt(t *testing.T) {
	t.Parallel()
	nodes, target := startCluster(t, 3), newTarget(t)
	must(nodes[1].api().CreateChannel(t.Context(), job.Webhook, target.URL+"/hook?status=503"))(t)
	nodes[1].addJob(target.url("/")+"&status=500", everySecond, alertOnAll)
	target.awaitMore(t, "/hook", 1)
	status := must(nodes[1].api().Cluster(t.Context()))(t)
	for _, m := range status.Members {
		if m.ID == status.Leader {
			nodes[m.Name[0]-'a'].kill()
		}
	}
	target.awaitMore(t, "/hook", 1)
	letters := target.letters(t)
	if first, last := letters[0], letters[len(letters)-1]; last.ID != first.ID || last.Alerts[0].Event != "failure" {
		t.Errorf("the new leader sent %+v after %+v", last, first)
	}
}
