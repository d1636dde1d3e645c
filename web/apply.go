package web

import (
	"cmp"
	"net/http"
	"reflect"
	"time"

	"carillon/job"
	"carillon/service"
	"carillon/web/api"
)

const jsonLines = "application/x-ndjson"

func (s *rest) applyRoutes() {
	answer := s.content(reflect.TypeFor[api.Applied]())
	answer[jsonLines] = s.content(reflect.TypeFor[api.Progress]())["application/json"]
	register(s, route{pattern: "POST /jobs/apply", id: "applyJobs", summary: "Make the jobs match a list, by name", long: true},
		s.content(reflect.TypeFor[api.ListRequest]()), answer, s.applyJobs)
	serveBody(s, route{pattern: "POST /jobs/import", id: "importJobs", summary: "Store jobs under their own ids and owners (administrator)", long: true},
		s.importJobs)
}

func listedJobs(body *api.ListRequest) ([]job.Listed, error) {
	if body.Jobs == nil { // With prune, a misspelt member would delete every job.
		return nil, missing("jobs")
	}
	jobs := make([]job.Listed, len(body.Jobs))
	for i, patch := range body.Jobs {
		var err error
		if jobs[i], err = api.Listed(patch); err != nil {
			return nil, &service.ItemError{Index: i, Err: err}
		}
	}
	return jobs, nil
}

func (s *rest) applyJobs(c *call, _ *none) error {
	body, err := readBody[api.ListRequest](c)
	if err != nil {
		return err
	}
	jobs, err := listedJobs(body)
	if err != nil {
		return err
	}
	if body.Sets != nil && len(body.Sets) == 0 {
		return job.Invalid("sets", "is empty; name a set, or leave it out")
	}
	list := service.List{Jobs: jobs, Sets: body.Sets}
	if list.Things, err = listedThings(&body.Things); err != nil {
		return err
	}
	opts := service.ApplyOptions{Prune: body.Prune, TakeOver: body.TakeOver, DryRun: body.DryRun}
	var line api.Progress
	begun := false
	writeLine := func() {
		c.w.Header().Set("Content-Type", jsonLines)
		begun = true
		// These fail only if the client has gone, which ends the context too.
		_ = newEncoder(c.w).Encode(line)
		_ = http.NewResponseController(c.w).Flush()
	}
	if body.Progress {
		opts.Progress = func(done, total int) {
			line.Done, line.Total = done, total
			writeLine()
		}
	}
	switch result, err := s.svc.Apply(c, c.who.Noting(body.Note), list, opts); {
	case err != nil && !begun:
		return err
	case err != nil:
		line.Error = s.errorOf(c, err)
		writeLine()
	case body.Progress:
		line.Result = new(c.applied(result))
		writeLine()
	default:
		writeJSON(c.w, http.StatusOK, c.applied(result))
	}
	return nil
}

func (s *rest) importJobs(c *call, _ *none, body *api.ListRequest) (api.Applied, error) {
	listed, err := listedJobs(body)
	if err != nil {
		return api.Applied{}, err
	}
	if body.Sets != nil || body.TakeOver {
		return api.Applied{}, job.Invalid("sets", "an import puts no job in a set")
	}
	if body.Len() > 0 {
		return api.Applied{}, job.Invalid("", "an import takes only jobs")
	}
	if body.Prune {
		return api.Applied{}, job.Invalid("prune", "an import deletes nothing")
	}
	if body.Progress {
		return api.Applied{}, job.Invalid("progress", "an import reports none")
	}
	jobs := make([]job.Job, len(listed))
	for i := range listed {
		jobs[i] = listed[i].Job
		jobs[i].Group = cmp.Or(jobs[i].Group, job.ChronosGroup)
		c.who.WarnOfListing(&job.Job{}, &listed[i])
	}
	changes, err := s.svc.Import(c, c.who.Noting(body.Note), jobs, body.DryRun)
	return c.applied(service.Applied{Changes: changes}), err
}

func (c *call) applied(result service.Applied) api.Applied {
	applied := api.Applied{Changes: []api.Change{}, Things: thingChangesOf(result.Revised), Uncompared: result.Uncompared, Warned: c.warned()}
	for _, j := range result.Paused {
		applied.Paused = append(applied.Paused, api.Paused{Name: j.Key(), JobID: j.ID, Until: j.PausedUntil(time.Now().Unix())})
	}
	for _, change := range result.Changes {
		j := cmp.Or(change.After, change.Before)
		shown := api.Change{Action: string(change.Action), Name: j.Key(), JobID: j.ID}
		switch change.Action {
		case service.Unchanged:
			applied.Unchanged++
			continue
		case service.Created:
			applied.Created++
		case service.Deleted:
			applied.Deleted++
		case service.Updated:
			applied.Updated++
			shown.Differences = api.Differences(change.Before, change.After)
		}
		applied.Changes = append(applied.Changes, shown)
	}
	return applied
}
