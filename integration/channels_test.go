package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"carillon/job"
	"carillon/notify/smtptest"
)

func TestAMailTestPassesOnlyIfEveryMemberCouldSendIt(t *testing.T) {
	t.Parallel()
	server := smtptest.Start(t, smtptest.Options{})
	leader := newNode(t, "a").start()
	follower := newNode(t, "b", mailFlags(server.Addr)...).joining(leader).start()
	channel := must(follower.api().CreateChannel(t.Context(), job.Mail, "ops@example.com"))(t)
	want := func(problem string) {
		t.Helper()
		if err := follower.api().TestChannel(t.Context(), channel); !strings.Contains(fmt.Sprint(err), problem) {
			t.Errorf("got %v, want %q", err, problem)
		}
	}
	want("by the leader: no mail server")

	follower.kill()
	leader.kill()
	leader.flags = mailFlags(server.Addr)
	leader.start()
	awaitSettled(t, leader, follower.start())
	check(t, follower.api().TestChannel(t.Context(), channel))

	third := newNode(t, "c").joining(leader).start()
	want("node c has no mail server")
	third.kill()
	want("node c is down")
}

func TestAWebhookIsLeftAloneForAsLongAsItAsks(t *testing.T) {
	t.Parallel()
	const asked = 7 * time.Second // Longer than the first pause would be.
	n, target := newNode(t, "a").start(), newTarget(t)
	busy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Retry-After", fmt.Sprint(asked.Seconds()))
		target.ServeHTTP(w, r)
	}))
	t.Cleanup(busy.Close)
	must(n.api().CreateChannel(t.Context(), job.Webhook, busy.URL+"/hook?status=429"))(t)
	n.addJob(target.url("/")+"&status=500", everySecond, alertOnAll)
	target.awaitMore(t, "/hook", 2)
	if tries := target.at("/hook"); tries[1].at.Sub(tries[0].at) < asked {
		t.Errorf("the second attempt came after %v", tries[1].at.Sub(tries[0].at))
	}
}

func TestAdministratorsHearThatANodeDropsHistory(t *testing.T) {
	t.Parallel()
	n, target := newNode(t, "a", "--disk-reserve", "1000000GB").start(), newTarget(t)
	must(n.api().CreateChannel(t.Context(), job.Webhook, target.URL+"/hook"))(t)
	n.addJob(target.url("/"), everySecond)
	target.awaitMore(t, "/hook", 1)
	if alert := target.letters(t)[0].Alerts[0]; alert.Event != "history-dropped" || alert.Node.Name != "a" {
		t.Errorf("got %+v", alert)
	}
}
