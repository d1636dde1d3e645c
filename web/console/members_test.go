package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestASingleUserSeesNothingOfTeams(t *testing.T) {
	s := startSite(t)
	a := s.agentWith(s.AdminKey)
	for _, path := range []string{"/ui/", "/ui/jobs", "/ui/settings/keys"} {
		page := a.get(path).expect(t, http.StatusOK).body
		for _, word := range []string{"places", "Members", "team", "Confined"} {
			if strings.Contains(page, word) {
				t.Errorf("%s has %q", path, word)
			}
		}
	}
}

func TestBrowserAMemberWorksInATeam(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	billing, ownersKey := s.addUser("<b>billing</b>")
	_, key := s.addUser("ann")
	id := s.addJob(billing, "Invoices", s.target(answering("ok")))

	owner := s.tabWith(ownersKey)
	owner.open("/ui/settings/members")
	owner.fill("member", "an")
	owner.follow("#add button")
	owner.expect("#field-member-notes", "There is no user")
	owner.fill("member", " Ann ")
	owner.fill("role", "operator")
	owner.follow("#add button")
	owner.expect("#notice", "ann now has the role operator")

	b := s.tabWith(key)
	b.expect("#teams", "<b>billing</b>")
	b.press("#places summary")
	b.follow("#places li:last-child a")
	b.expect("#places summary", "<b>billing</b>", "operator")
	b.open(jobPath(id)) // As an alert has it.
	b.follow(`[value="pause"]`)
	b.expect("#notice", "The job was paused")
	if path := b.eval("location.pathname"); path != fmt.Sprintf("/ui/as/%d/jobs/%d", billing.User, id) {
		t.Errorf("the link led to %s", path)
	}

	b.open(fmt.Sprintf("/ui/as/%d/settings/members", billing.User))
	b.follow(`[value="leave"]`)
	b.follow("main form button")
	b.expect("#notice", "You have left the team")
	if status := b.open(jobPath(id)); status != http.StatusNotFound || b.count("#places") != "0" {
		t.Errorf("after leaving, the job's page has the status %d", status)
	}
}
