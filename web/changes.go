package web

import (
	"carillon/job"
	"carillon/service"
	"carillon/web/api"
)

func (s *rest) changeRoutes() {
	serve(s, route{pattern: "GET /changes", id: "listChanges", summary: "List who changed what, newest first"}, s.listChanges)
	serveBody(s, route{pattern: "POST /jobs/{jobId}/revert", id: "revertJob", summary: "Put a revision back, also of a deleted job"}, s.revertJob)
}

func (s *rest) listChanges(c *call, q *api.ChangeQuery) (api.ChangeList, error) {
	page, err := s.svc.Changes(c, c.who, service.ChangeQuery{
		Job: q.JobID, Subject: q.Subject, Name: q.Name, Author: q.By, Within: job.Interval{Since: q.Since, Until: q.Until}, Before: q.Before, Limit: q.Limit,
		Own: q.Own, Secrets: q.Secrets,
	})
	return api.ChangeList{Next: page.Next, Gaps: page.Gaps, Changes: convert(page.Changes, func(r service.Recorded) api.RecordedChange {
		shown := api.ChangeOf(&r.Change.Change, r.Before, r.After, page.Hide)
		shown.Previous, shown.UserName = r.Previous, r.OwnerName
		return shown
	})}, err
}

func (s *rest) revertJob(c *call, p *OfJob, body *api.RevertRequest) (api.Reverted, error) {
	if body.Revision == 0 {
		return api.Reverted{}, missing("revision")
	}
	done, err := s.svc.Revert(c, c.who.Noting(body.Note), p.JobID, body.Revision, body.DryRun)
	if err != nil {
		return api.Reverted{}, err
	}
	return api.Reverted{Restored: done.Before == nil, Differences: api.JobDifferences(done.Before, done.After, done.Hide), Warned: c.warned()}, nil
}
