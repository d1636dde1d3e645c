package console_test

import (
	"bytes"
	"net/http"
	"strings"
	"testing"

	"carillon/cluster"
	"carillon/node"
	"carillon/service/servicetest"
)

func TestARestoredClusterSaysSoUntilItIsResumed(t *testing.T) {
	t.Parallel()
	old, dir := startSite(t), t.TempDir()
	_, userKey := old.addUser("alice")
	var backup bytes.Buffer
	if err := old.Cluster.Backup(t.Context(), &backup); err != nil {
		t.Fatal(err)
	}
	if err := cluster.Restore(dir, &backup); err != nil {
		t.Fatal(err)
	}
	restored := servicetest.Start(t, func(c *node.Config) { c.Cluster.DataDir = dir })
	s := &site{TB: t, Node: restored, url: serveConsole(t, restored)}
	admin, user := s.agentWith(old.AdminKey), s.agentWith(userKey)
	const notice = "no job fires and no alert is sent"
	for _, page := range []string{"/ui/", "/ui/jobs", "/ui/cluster"} {
		admin.get(page).expect(t, http.StatusOK, notice)
	}
	user.get("/ui/jobs").expect(t, http.StatusOK, notice, "An administrator has to resume it")
	admin.post("/ui/cluster", "do", "resume").expect(t, http.StatusOK, "every job will fire twice")
	admin.post("/ui/cluster", "do", "resume", "confirmed", "1").expect(t, http.StatusSeeOther)
	if strings.Contains(user.get("/ui/jobs").body, notice) {
		t.Error("the notice outlasted the pause")
	}
}
