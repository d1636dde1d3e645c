package console

import (
	"fmt"
	"slices"
	"strings"

	"carillon/history"
	"carillon/job"
	"carillon/service"
)

const (
	runsPerPage   = 25
	attemptsShown = 10
)

type jobPage struct {
	frame
	runList
	Job          service.Job
	Row          jobRow
	PingURL      string
	Unheeded     []job.Unheeded
	CertExpiry   *moment
	Attempts     []attemptRow
	MoreAttempts int
	Ranges       []link
	Measures     []link
	Charts       []chart
	InChain      bool
	Replay       *progress
}

// attemptRow is a run that has not ended.
type attemptRow struct {
	ID      job.RunID
	Planned *moment
	State   verdict
	Node    string
	Note    string
}

// sectionOf is the list that a job is in. Only administrators have the one of all scripts.
func (v *visit) sectionOf(kind job.Kind) string {
	if kind == job.Script && v.caller.Admin() {
		return "files"
	}
	return "jobs"
}

func showJob(v *visit) error {
	j, err := v.jobWithID(v.r.PathValue("job"))
	if err != nil {
		return err
	}
	page := jobPage{Job: j, Row: v.rowOf(j), Unheeded: v.svc.Unheeded(j), CertExpiry: v.clock.at(j.Health.CertExpiry)}
	page.InChain, page.PingURL = v.svc.InChain(j), v.pingURL(j)
	parts := []func(*jobPage) error{v.addAttempts, v.addHistory, v.addProgress}
	if !v.refreshing() { // The charts read all the job's runs, which is too much to do every few seconds.
		parts = append(parts, v.addCharts)
	}
	for _, add := range parts {
		if err := add(&page); err != nil {
			return err
		}
	}
	page.frame = v.frame(v.sectionOf(j.Kind()), page.Row.Title)
	return v.render("job", page)
}

func (v *visit) addAttempts(page *jobPage) error {
	attempts, err := v.svc.Attempts(v.ctx, v.caller, page.Job.ID)
	slices.Reverse(attempts) // Newest first, as the history below them is.
	page.MoreAttempts = max(len(attempts)-attemptsShown, 0)
	for _, a := range attempts[:min(len(attempts), attemptsShown)] {
		page.Attempts = append(page.Attempts, v.attemptRowOf(&a))
	}
	return err
}

func (v *visit) attemptRowOf(a *service.Attempt) attemptRow {
	row := attemptRow{ID: a.ID, Planned: v.clock.at(a.Planned), State: verdict{Tone: toneBusy, Label: "Running"}, Note: causeWords(a.Trigger, a.Asked)}
	if a.Node == "" {
		row.State.Label = "Waiting"
		switch {
		case len(a.Needs) > 0:
			row.State.Detail = "Waiting for " + strings.Join(a.Needs, " and ")
		case a.WaitingFor != "":
			row.State.Detail = "Waiting for " + a.WaitingFor
		case a.Attempt > 0:
			row.State.Detail = fmt.Sprintf("Retry %d is due at %s", a.Attempt, v.clock.at(a.Due/1000).Short())
		}
	} else {
		row.Node = v.svc.NodeName(a.Node)
	}
	if a.AwaitedUntil != 0 {
		row.State.Label = "Running"
		row.State.Detail = "Its result is due by " + v.clock.at(a.AwaitedUntil).Short()
	}
	return row
}

func (v *visit) addHistory(page *jobPage) error {
	return v.listRuns(service.RunQuery{Job: page.Job.ID}, &page.runList)
}

// runList is a page of the history of one job or timer.
type runList struct {
	runPager
	Runs     []runRow
	Filters  []link
	Filtered bool
}

func (v *visit) listRuns(q service.RunQuery, list *runList) error {
	q.Problems = v.param("show") == "problems"
	list.Filtered, list.Filters = q.Problems, v.choices("show", option{"", "All"}, option{"problems", "Problems"})
	found, err := v.readHistory(q, &list.runPager)
	for i := range found.Runs {
		list.Runs = append(list.Runs, v.runRowOf(&found.Runs[i]))
	}
	return err
}

func cursorOf(planned, run string) (history.Cursor, error) {
	second, plannedErr := id[int64](planned)
	n, runErr := id[job.RunID](run)
	return history.Cursor{Planned: second, ID: n}, job.First(plannedErr, runErr)
}

func (v *visit) addCharts(page *jobPage) error {
	page.Ranges = v.choices("range", option{"", "24 hours"}, option{"year", "12 months"})
	page.Measures = v.choices("p", option{"", "Median"}, option{"95", "95th percentile"})
	quantile, measure := 0.5, page.Measures[0].Label
	if page.Measures[1].Current {
		quantile, measure = 0.95, page.Measures[1].Label
	}
	series, err := v.svc.Series(v.ctx, v.caller, page.Job.ID, quantile)
	a, points := dayAxis(v.clock), series.Day
	if page.Ranges[1].Current {
		a, points = yearAxis(v.clock), series.Year
	}
	page.Charts = []chart{durationChart(a, points, measure), uptimeChart(a, points)}
	return err
}

func controlJob(v *visit) error {
	j, err := v.jobWithID(v.r.PathValue("job"))
	if err != nil {
		return err
	}
	back := v.jobLink(j.ID)
	switch v.param("do") {
	case "run":
		_, err := v.svc.RunNow(v.ctx, v.caller, j.ID)
		if j.Destination != "" {
			return v.finish(err, back, "A run was asked for. It starts as soon as "+j.Destination+" has room.")
		}
		return v.finish(err, back, "A run was started.")
	case "again":
		return v.runAgain(j, back)
	case "cancel":
		run, err := id[job.RunID](v.param("run"))
		if err != nil {
			return err
		}
		n, err := v.svc.Cancel(v.ctx, v.caller, j.ID, run)
		if n == 0 {
			return v.finish(err, back, "There was no run left to cancel.")
		}
		return v.finish(err, back, "Cancelled "+plural(n, "run")+".")
	case "pause":
		return v.finish(v.svc.SetEnabled(v.ctx, v.caller, false, j.ID), back, "The job was paused.")
	case "resume":
		return v.finish(v.svc.SetEnabled(v.ctx, v.caller, true, j.ID), back, "The job was resumed.")
	case "delete":
		if !v.confirmed() {
			return v.ask("jobs", question{"Delete “" + v.rowOf(j).Title + "”?", "Its history is deleted for good. Its settings can be restored under Settings, Changes.", "Delete job", back})
		}
		return v.finish(v.svc.DeleteJobs(v.ctx, v.caller, j.ID), v.root+"/jobs", "The job was deleted.")
	}
	return errNoPage
}
