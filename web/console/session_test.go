package console_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"testing"
	"time"

	"carillon/job"
	"carillon/node"
	"carillon/service/servicetest"
)

// copied is an agent that sends the cookie which an answer has set, whatever later answers say.
func (s *site) copied(from answer) *agent {
	cookie, err := http.ParseSetCookie(from.header.Get("Set-Cookie"))
	s.check(err)
	a := s.agent()
	a.header.Set("Cookie", cookie.Name+"="+cookie.Value)
	return a
}

func TestSigningOutEndsThatSessionOnEveryNode(t *testing.T) {
	t.Parallel()
	s := startSite(t, func(c *node.Config) { c.Cluster.Name = "first" })
	second := &site{TB: t, url: serveConsole(t, servicetest.Start(t, func(c *node.Config) {
		c.Cluster.Name, c.Cluster.Join, c.Cluster.KeyFile = "second", []string{s.Cluster.Addr()}, s.Cluster.KeyPath()
		c.ShutdownWait = time.Second
	}))}
	_, key := s.addKey(s.admin, job.Key{Title: "wall", ReadOnly: true})
	a, other := s.agent(), s.agentWith(key)
	signedIn := a.post("/ui/login", "key", key)
	copies := []*agent{s.copied(signedIn), second.copied(signedIn)}
	for _, c := range copies {
		c.get("/ui/jobs").expect(t, http.StatusOK)
	}
	a.post("/ui/logout").expect(t, http.StatusSeeOther)
	a.get("/ui/login").expect(t, http.StatusOK, "You have signed out")
	for _, c := range copies {
		c.get("/ui/jobs").expect(t, http.StatusSeeOther)
	}
	other.get("/ui/jobs").expect(t, http.StatusOK)
}

// The first release signed its sessions with the key's hash, which a backup holds.
func TestWhatIsStoredOfAKeyIsNoSession(t *testing.T) {
	s := startSite(t)
	key := s.admin.Key
	claim := fmt.Sprintf("%d.%d.", key.ID, time.Now().Add(time.Hour).Unix())
	mac := hmac.New(sha256.New, key.Hash[:])
	mac.Write([]byte("session " + claim))
	for _, token := range []string{fmt.Sprintf("%s%x", claim, mac.Sum(nil)), fmt.Sprintf("%d..%x", key.ID, key.Hash)} {
		a := s.agent()
		a.header.Set("Cookie", "carillon_session="+token)
		a.get("/ui/cluster").expect(t, http.StatusSeeOther)
	}
}

func TestBackShowsNothingAfterSigningOut(t *testing.T) {
	s := startSite(t)
	id := s.addJob(s.admin, "Payroll", "http://127.0.0.1:1/")
	b := s.tabWith(s.AdminKey)
	b.open(jobPath(id) + "/edit")
	b.expect("h1", "Edit job")
	b.follow(".account button")
	b.expect("body", "You have signed out")
	b.do(script("history.back()"))
	eventually(t, "the way back to lead to the login", func() bool { return b.eval(`location.search.includes("edit")`) == "true" })
	b.expect("h1", "Sign in")
}
