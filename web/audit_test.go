package web_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"carillon/web"
	"carillon/web/api"
)

// unaudited are the calls that are not a GET and may leave no entry, with the reason.
var unaudited = map[string]string{
	"deleteTestRun": "it only forgets a result", "resumeJobs": "the tenant's job is on already", "finishUpgrade": "the cluster is new",
	// A single node refuses these, so the tests of package fsm and of a real cluster have them.
	"drainMember": "", "removeMember": "", "removeAgent": "", "deleteAgentKey": "", "deleteGroup": "",
}

func TestEveryCallThatChangesSomethingIsAudited(t *testing.T) {
	t.Parallel()
	s := newSite(t, web.Config{})
	key := must(s.admin.CreateKey(t.Context(), api.Key{Title: "audited"}))
	for i, p := range s.probes() {
		if _, excused := unaudited[p.id]; excused || p.reads() && p.id != "getBackup" {
			continue
		}
		on := s.newTenant(fmt.Sprint("tenant", i))
		last := must(s.admin.Changes(t.Context(), api.ChangeQuery{Limit: 1})).Changes[0].Revision
		s.try(p, on, holder{"an administrator", key.Secret, fmt.Sprint("?user=", on.id)}, http.StatusOK)
		if c := must(s.admin.Changes(t.Context(), api.ChangeQuery{Limit: 1})).Changes[0]; c.Revision == last || c.Actor.KeyID != key.KeyID || c.Actor.Name != "admin" {
			t.Errorf("after %s the newest entry is %+v", p.id, c)
		}
		if p.id == "pauseCluster" {
			s.ok("POST /cluster/resume", "")
		}
	}
	for mark := range marks {
		if all := s.ok("GET /changes?limit=1000", ""); strings.Contains(all, mark) {
			t.Errorf("the audit holds %q", mark)
		}
	}
}
