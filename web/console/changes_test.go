package console_test

import (
	"net/http"
	"strings"
	"testing"

	"carillon/job"
)

func TestBrowserRevertsAChangeAndRestoresADeletedJob(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	id := s.addJob(s.admin, "Report", "http://127.0.0.1:1/")
	b := s.tabWith(s.AdminKey)
	b.open(jobPath(id) + "/edit")
	b.fill("title", "<b>Wrong</b>")
	b.follow("button.primary")
	b.follow(`#summary a[href$="/changes"]`)
	b.expect(".changes li", "Changed job", "admin (console)", "Report", "<b>Wrong</b>")
	b.follow(`.changes a[href*="/revert"]`)
	b.expect("#revert", "title", "<b>Wrong</b>", "Report")
	b.fill("note", "a slip")
	b.follow("button.primary")
	b.expect("#summary", "Report")

	b.follow("[value=delete]")
	b.follow("[name=confirmed]")
	b.open("/ui/settings/changes")
	b.expect(".changes", "Deleted job Report", "a slip", "Signed in as")
	b.follow(".changes li a")
	b.expect("h1", "Changes to Report")
	b.follow(`.changes a[href*="/revert"]`)
	b.follow("button.primary")
	if j := s.job(s.admin, id); j.Title != "Report" {
		t.Errorf("the job came back as %+v", j)
	}
}

func TestAViewerSeesChangesButNoValues(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	id := s.addJob(s.admin, "Report", "http://127.0.0.1:1/?key=classified", func(j *job.Job) { j.Method, j.Body = job.Post, "classified" })
	s.check(s.Service.DeleteJobs(t.Context(), s.admin, id))
	s.agentWith(s.AdminKey).get(jobPath(id)+"/changes?values=shown").expect(t, http.StatusOK, "key=classified", "Restore…")

	_, key := s.addKey(s.admin, job.Key{ReadOnly: true})
	viewer := s.agentWith(key)
	for _, path := range []string{jobPath(id) + "/changes", "/ui/settings/changes"} {
		if page := viewer.get(path).expect(t, http.StatusOK, "key=HIDDEN").body; strings.Contains(page, "classified") || strings.Contains(page, "/revert") {
			t.Errorf("%s shows a viewer too much", path)
		}
		viewer.get(path+"?values=shown").expect(t, http.StatusForbidden)
	}
}
