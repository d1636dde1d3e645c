package integration

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
)

// visitConsole sends a session's cookie, if there is one, and follows no redirect.
func (n *node) visitConsole(session *http.Cookie, route string, form url.Values) (status int, set []*http.Cookie) {
	n.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request := must(http.NewRequestWithContext(n.t.Context(), method, "http://"+n.httpAddr+path, strings.NewReader(form.Encode())))(n.t)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Close = true
	if session != nil {
		request.AddCookie(session)
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	check(n.t, err)
	defer response.Body.Close()
	return response.StatusCode, response.Cookies()
}

func (n *node) signIn() *http.Cookie {
	n.t.Helper()
	status, set := n.visitConsole(nil, "POST /ui/login", url.Values{"key": {n.key}})
	if status != http.StatusSeeOther || len(set) == 0 {
		n.t.Fatalf("signing in at %s: status %d", n.name, status)
	}
	return set[0]
}

func (n *node) accepts(session *http.Cookie) bool {
	n.t.Helper()
	status, _ := n.visitConsole(session, "GET /ui/cluster", nil)
	return status == http.StatusOK
}

func TestConsoleSessionsUnderEachVersionAndWithoutAMajority(t *testing.T) {
	t.Parallel()
	a := newNode(t, "a")
	a.binary = releasedBinary(t)
	signedWithTheHash := a.start().signIn()
	a.stop()
	a.binary = binary(t)
	a.start()
	b, c := newNode(t, "b").joining(a).start(), newNode(t, "c").joining(a).start()
	awaitSettled(t, a, b, c)
	wantSame(a, "whether the released kind of session works", a.accepts(signedWithTheHash), false)

	endsEverywhere := func() {
		session := a.signIn()
		wantSame(c, "whether a session works", c.accepts(session), true)
		b.visitConsole(session, "POST /ui/logout", nil)
		for _, n := range []*node{a, b, c} {
			wantSame(n, "whether a session works after signing out", n.accepts(session), false)
		}
	}
	wantSame(a, "the format version", a.status().Version, 1)
	endsEverywhere()
	a.cli("cluster", "upgrade", "finish")
	endsEverywhere()

	session := a.signIn()
	a.kill()
	eventually(t, "the session to outlast its node", func() bool { return b.accepts(session) })

	b.kill()
	c.kill()
	a.launch()
	eventually(t, "the node to answer", func() bool { _, err := a.api().Cluster(t.Context()); return err == nil })
	wantSame(a, "whether a session works without a majority", a.accepts(a.signIn()), true)
}
