package web_test

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"carillon/web"
	"carillon/web/api"
)

// unchanged returns a function that checks that the tenant's things are as they are now.
func (s *site) unchanged(of tenant) func() {
	before := s.belongings(of)
	return func() {
		if after := s.belongings(of); after != before {
			s.Errorf("user %d had\n%s\nand now has\n%s", of.id, before, after)
		}
	}
}

func TestNoRouteServesAStrangerOrAnExpiredKey(t *testing.T) {
	s := newSite(t, web.Config{})
	alice := s.newTenant("alice")
	expired := must(s.admin.As(alice.id).CreateKey(t.Context(), api.Key{ExpiresAt: time.Now().Unix() + 3})).Secret
	bob, onAlice := s.newTenant("bob"), fmt.Sprint("?user=", alice.id)
	// A role is not passed on, neither to a team's members nor to the keys that they make for it.
	between := s.newTenant("between")
	s.ok(fmt.Sprintf("PUT /users/%d/members/between", alice.id), `{"role":"owner"}`)
	indirect, _ := s.holders(between, owner)
	confined := must(s.admin.WithKey(indirect.key).As(between.id).CreateKey(t.Context(), api.Key{})).Secret
	s.await("the key's end", func() bool { return s.send(expired, "GET /me", "").status != http.StatusOK })
	defer s.unchanged(alice)()
	for _, p := range s.probes() {
		if got := s.try(p, alice, holder{"a stranger", bob.key, ""}, p.reach.strangerGets()); strings.Contains(got.body, "alice") {
			t.Errorf("%s shows a stranger %s", p.id, got.body)
		}
		s.try(p, alice, holder{"a stranger", bob.key, onAlice}, http.StatusForbidden)
		s.try(p, alice, holder{"a member of a member", indirect.key, onAlice}, http.StatusForbidden)
		s.try(p, alice, holder{"the key that they made", confined, onAlice}, http.StatusForbidden)
		s.try(p, alice, holder{"nobody", "", ""}, http.StatusUnauthorized)
		if got := s.try(p, alice, holder{"an expired key", expired, ""}, http.StatusUnauthorized); !strings.Contains(got.body, "expired") {
			t.Errorf("%s tells an expired key %s", p.id, got.body)
		}
	}
}

// Each reads all that they may, and tries each change that they may not make. The tenant is an administrator, whose
// keys reach the cluster, and whose members do not.
func TestEachRoleSeesAndDoesNoMoreThanItsShare(t *testing.T) {
	s := newSite(t, web.Config{})
	alice, probes := s.newTenant("alice"), s.probes()
	s.ok(fmt.Sprint("PATCH /users/", alice.id), `{"user":{"admin":true}}`)
	probes = append(probes,
		probe{rule{viewer, ownOnly, ""}, "an export of all", "GET /jobs/export?things=true"},
		probe{rule{editor, ownOnly, ""}, "an export with secrets", "GET /jobs/export?things=true&secrets=true"},
		probe{rule{editor, ownOnly, ""}, "changes with secrets", "GET /changes?secrets=true"})
	for role := viewer; role <= owner; role++ {
		member, key := s.holders(alice, role)
		check := s.unchanged(alice)
		for _, as := range []holder{member, key} {
			var seen string
			for _, p := range probes {
				if p.least > role || p.reach == adminOnly && as == member {
					seen += s.try(p, alice, as, http.StatusForbidden).body
				} else if p.reads() && p.id != "getBackup" {
					seen += s.try(p, alice, as, http.StatusOK).body
				}
			}
			for mark, least := range marks {
				if at := strings.Index(seen, mark); (at >= 0) != (role >= least) {
					t.Errorf("%s sees %q: %t, want %t: %.300s", as.what, mark, at >= 0, role >= least, seen[max(at-200, 0):])
				}
			}
		}
		check()
	}
}

// This also shows that the probes are sound: a refusal is not owed to a mistake in them.
func TestTheLeastRoleMakesEachChange(t *testing.T) {
	s := newSite(t, web.Config{})
	for i, p := range s.probes() {
		if p.reach == adminOnly || p.reads() {
			continue
		}
		one, other := s.newTenant(fmt.Sprint("one", i)), s.newTenant(fmt.Sprint("other", i))
		member, _ := s.holders(one, p.least)
		s.try(p, one, member, http.StatusOK)
		_, key := s.holders(other, p.least)
		s.try(p, other, key, http.StatusOK)
	}
}

// Some probes name an agent or its key, which are not there, or the only node or a built-in group, which must stay.
// Those answers come after the check of rights.
func TestAnAdministratorMakesEachOfTheirChanges(t *testing.T) {
	s := newSite(t, web.Config{})
	otherwise := map[string]int{
		"deleteAgentKey": http.StatusNotFound, "removeAgent": http.StatusNotFound,
		"deleteGroup": http.StatusConflict, "drainMember": http.StatusConflict, "removeMember": http.StatusConflict,
	}
	for i, p := range s.probes() {
		if p.reach == adminOnly && (!p.reads() || p.id == "getBackup") {
			s.try(p, s.newTenant(fmt.Sprint("tenant", i)), holder{"an administrator", s.node.AdminKey, ""}, cmp.Or(otherwise[p.id], http.StatusOK))
			s.ok("POST /cluster/resume", "")
		}
	}
}
