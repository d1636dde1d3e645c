package integration

import "testing"

func TestATestRunIsSentByTheNodeThatServesItsDestination(t *testing.T) {
	t.Parallel()
	a, target := newNode(t, "a", "--user-agent", "a").start(), newTarget(t)
	b := newNode(t, "b", "--user-agent", "b").joining(a).start()
	awaitSettled(t, a, b)
	a.cli("destination", "set", "shop", "--concurrency", "1")
	a.cli("job", "add", target.url("/order"), "--name", "order", "--cron", "0 0 29 2 *", "--destination", "shop")
	a.cli("job", "run", "order", "--wait")
	a.cli("job", "test", "order")
	b.cli("job", "test", "order")

	senders := map[string]int{}
	for _, request := range target.at("/order") {
		senders[request.header.Get("User-Agent")]++
	}
	if senders["a"] != 3 && senders["b"] != 3 {
		t.Errorf("a run and two test runs were sent by %v", senders)
	}
}
