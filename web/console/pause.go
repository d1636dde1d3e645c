package console

import (
	"net/url"

	"carillon/job"
)

// pausePage asks for the end of a timed pause. Its address names the jobs, or their folder.
type pausePage struct {
	frame
	Form       *form
	What, Back string
	ids        []job.ID
}

func (v *visit) pauseLink(jobs []string) string {
	return v.root + "/jobs/pause?" + url.Values{"job": jobs}.Encode()
}

func jobIDs(texts []string) (ids []job.ID, _ error) {
	for _, text := range texts {
		n, err := id[job.ID](text)
		if err != nil {
			return nil, err
		}
		ids = append(ids, n)
	}
	return ids, nil
}

func (v *visit) openPause() (*pausePage, error) {
	if err := v.need(job.RoleOperator); err != nil {
		return nil, err
	}
	if text := v.param("folder"); text != "" {
		folder, err := id[job.FolderID](text)
		if err != nil {
			return nil, err
		}
		ids, err := v.svc.JobsInFolder(v.ctx, v.caller, folder)
		return &pausePage{What: "the folder's " + plural(len(ids), "job"), Back: v.root + "/jobs?folder=" + decimal(folder), ids: ids}, err
	}
	ids, err := jobIDs(v.r.Form["job"])
	switch {
	case err != nil || len(ids) == 0:
		return nil, errNoPage
	case len(ids) > 1:
		return &pausePage{What: plural(len(ids), "job"), Back: v.root + "/jobs", ids: ids}, nil
	}
	j, err := v.svc.Job(v.ctx, v.caller, ids[0])
	if err != nil {
		return nil, err
	}
	return &pausePage{What: "“" + v.rowOf(j).Title + "”", Back: v.jobLink(j.ID), ids: ids}, nil
}

func (v *visit) showPauseForm(page *pausePage, f *form) error {
	page.frame, page.Form = v.frame("jobs", "Pause"), f
	return v.render("pause", page)
}

func showPause(v *visit) error {
	page, err := v.openPause()
	if err != nil {
		return err
	}
	return v.showPauseForm(page, newForm())
}

func submitPause(v *visit) error {
	page, err := v.openPause()
	if err != nil {
		return err
	}
	until, err := comingTime(v.param("until"), v.clock.zone)
	var paused int
	if err != nil {
		err = job.Invalid("until", "%v", err)
	} else {
		paused, err = v.svc.PauseUntil(v.ctx, v.caller, until, page.ids...)
	}
	if err != nil {
		return v.refuse(v.submitted(), err, func(f *form) error { return v.showPauseForm(page, f) })
	}
	return v.finish(nil, page.Back, "Paused "+plural(paused, "job")+" until "+v.clock.at(until).Full()+".")
}
