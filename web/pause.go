package web

import (
	"carillon/job"
	"carillon/web/api"
)

func (s *rest) pauseRoutes() {
	serveBody(s, route{pattern: "POST /jobs/pause", id: "pauseJobs", summary: "Disable several jobs, or pause them until a time"}, s.pauseJobs)
	serveBody(s, route{pattern: "POST /jobs/resume", id: "resumeJobs", summary: "Enable several jobs, and end their timed pauses"},
		func(c *call, _ *none, body *api.JobChoice) (api.Empty, error) {
			ids, err := s.chosenJobs(c, body)
			if err != nil {
				return done(err)
			}
			return done(s.svc.SetEnabled(c, c.who, true, ids...))
		})
}

func (s *rest) pauseJobs(c *call, _ *none, body *api.PauseRequest) (api.Warned, error) {
	ids, err := s.chosenJobs(c, &body.JobChoice)
	switch {
	case err != nil:
	case body.Until == nil:
		err = s.svc.SetEnabled(c, c.who, false, ids...)
	default:
		_, err = s.svc.PauseUntil(c, c.who, *body.Until, ids...)
	}
	return c.done(err)
}

func (s *rest) chosenJobs(c *call, choice *api.JobChoice) ([]job.ID, error) {
	switch {
	case choice.FolderID == nil && choice.JobIDs == nil:
		return nil, missing("jobIds")
	case choice.FolderID == nil:
		return choice.JobIDs, nil
	case choice.JobIDs != nil:
		return nil, job.Invalid("folderId", "cannot go with jobIds; give one of them")
	}
	return s.svc.JobsInFolder(c, c.who, *choice.FolderID)
}
