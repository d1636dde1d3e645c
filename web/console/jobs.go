package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"carillon/job"
	"carillon/job/schedule"
	"carillon/service"
)

const (
	jobsPerPage = 50
	stripLength = 16
)

// jobRow is a job as lists and headings show it.
type jobRow struct {
	ID                    job.ID
	Title, Href, Target   string
	Schedule, Folder      string
	State                 verdict
	WaitingFor            string
	Last, Next            *moment
	Strip                 strip
	Script, Step, CheckIn bool
}

// strip is a job's last results, oldest first.
type strip struct {
	Summary string
	Cells   []cell
}

type cell struct {
	X    int
	Tone tone
	Tip  string
}

func (v *visit) jobLink(id job.ID) string { return fmt.Sprintf("%s/jobs/%d", v.root, id) }

func (v *visit) jobWithID(text string) (service.Job, error) {
	n, err := id[job.ID](text)
	if err != nil {
		return service.Job{}, err
	}
	return v.svc.Job(v.ctx, v.caller, n)
}

// rowOf leaves out a URL's secrets: lists get seen over shoulders, and in screenshots.
func (v *visit) rowOf(j service.Job) jobRow {
	row := jobRow{
		ID: j.ID, Title: cmp.Or(strings.TrimSpace(j.Title), j.Name, "Job "+decimal(j.ID)), Href: v.jobLink(j.ID),
		Target: job.URLWithoutSecrets(j.URL), Schedule: describe(j.Schedule),
		State: stateOf(j.Enabled, j.Health), WaitingFor: j.WaitingFor(), Last: v.clock.at(j.Health.LastStarted),
	}
	row.Script = j.Kind() == job.Script
	if next := j.Upcoming(1); j.Enabled && len(next) > 0 {
		row.Next = v.clock.at(next[0])
	}
	if j.Kind() == job.CheckIn {
		v.describeCheckIn(&row, j)
	}
	if until := v.clock.at(j.PausedUntil(v.clock.now.Unix())); until != nil {
		row.State.Tone, row.State.Label = toneOff, "Paused until "+until.Short()
	}
	if j.IsStep() {
		row.Step, row.Schedule = true, strings.TrimSuffix(sentence(job.StepWords(j.After, j.AfterWhen)), ".")
	}
	if j.Stopped != "" {
		row.State = verdict{Tone: toneBad, Label: "Stopped", Detail: j.Stopped}
	}
	return row
}

func describe(spec schedule.Spec) string {
	compiled, err := schedule.Compile(spec)
	if err != nil {
		return spec.Cron
	}
	if words := compiled.Describe(); strings.Contains(words, ":") { // It names a time of day.
		return words + " (" + spec.Zone + ")"
	}
	return compiled.Describe()
}

func (v *visit) rowsWithStrips(jobs []service.Job) ([]jobRow, error) {
	recent, err := v.svc.RecentRuns(v.ctx, v.caller, jobs, stripLength)
	rows := make([]jobRow, len(jobs))
	for i, j := range jobs {
		rows[i] = v.rowOf(j)
		rows[i].Strip = v.stripOf(recent[j.ID])
	}
	return rows, err
}

func (v *visit) stripOf(newestFirst []job.Run) (s strip) {
	const pitch = 7
	var good, bad int
	for i := range stripLength {
		c := cell{X: (stripLength - 1 - i) * pitch, Tone: "none"}
		if i < len(newestFirst) {
			run := &newestFirst[i]
			result := verdictOf(run)
			c.Tone, c.Tip = result.Tone, v.clock.at(run.Planned).Short()+": "+result.Label
			if run.Succeeded() {
				good++
			} else if run.Failed() {
				bad++
			}
		}
		s.Cells = append(s.Cells, c)
	}
	slices.Reverse(s.Cells)
	s.Summary = fmt.Sprintf("Recently %d succeeded, %d failed and %d did not run", good, bad, len(newestFirst)-good-bad)
	return s
}

func folderOptions(folders []job.Folder) []option {
	options := []option{{"0", "No folder"}}
	for _, f := range folders {
		options = append(options, option{decimal(f.ID), f.Title})
	}
	return options
}

type jobsPage struct {
	frame
	Rows                  []jobRow
	Total                 int
	Search, State, Folder string
	States, Folders       []option
	First, Next           string // Links to other pages of the list.
	Query                 string
}

func (v *visit) jobQuery() (q service.JobQuery, err error) {
	q = service.JobQuery{Limit: jobsPerPage, Search: v.param("q"), Scripts: true}
	if err := job.CheckText("q", q.Search, job.MaxTitle); err != nil {
		return q, job.Errorf(job.CodeInvalid, "the search %s", job.AsError(err).Message)
	}
	switch v.param("state") {
	case "failing":
		q.Enabled, q.Failing = new(true), true
	case "enabled":
		q.Paused = new(false)
	case "paused":
		q.Paused = new(true)
	}
	if text := v.param("folder"); text != "" {
		folder, err := id[job.FolderID](text)
		if err != nil {
			return q, err
		}
		q.Folder = &folder
	}
	q.After, err = id[job.ID](cmp.Or(v.param("after"), "0"))
	return q, err
}

func showJobs(v *visit) error {
	q, err := v.jobQuery()
	if err != nil {
		return err
	}
	found, err := v.svc.Jobs(v.ctx, v.caller, q)
	if err != nil {
		return err
	}
	folders, err := v.svc.Folders(v.ctx, v.caller)
	if err != nil {
		return err
	}
	page := jobsPage{
		Total: found.Total, Search: q.Search, State: v.param("state"), Folder: v.param("folder"), Query: v.linkWith(),
		States: []option{{"", "All"}, {"failing", "Failing"}, {"enabled", "Enabled"}, {"paused", "Paused"}},
	}
	if len(folders) > 0 {
		page.Folders = folderOptions(folders)
	}
	if page.Rows, err = v.rowsWithStrips(found.Jobs); err != nil {
		return err
	}
	for i, j := range found.Jobs {
		if at := slices.IndexFunc(folders, func(f job.Folder) bool { return f.ID == j.Folder }); at >= 0 {
			page.Rows[i].Folder = folders[at].Title
		}
	}
	if q.After != 0 {
		page.First = v.linkWith("after", "")
	}
	if found.Next != 0 {
		page.Next = v.linkWith("after", decimal(found.Next))
	}
	page.frame = v.frame("jobs", "Jobs")
	return v.render("jobs", page)
}

// changeJobs pauses, resumes or deletes the ticked jobs, and returns to the list as it was.
func changeJobs(v *visit) error {
	ids, err := jobIDs(v.r.PostForm["job"])
	if err := job.First(v.need(job.RoleOperator), err); err != nil {
		return err
	}
	back, jobs := v.linkWith(), plural(len(ids), "job")
	switch do := v.param("do"); {
	case len(ids) == 0:
		return v.finish(nil, back, "Tick some jobs first.")
	case do == "pause":
		return v.finish(v.svc.SetEnabled(v.ctx, v.caller, false, ids...), back, "Paused "+jobs+".")
	case do == "until":
		return v.redirect(v.pauseLink(v.r.PostForm["job"]))
	case do == "resume":
		return v.finish(v.svc.SetEnabled(v.ctx, v.caller, true, ids...), back, "Resumed "+jobs+".")
	case do == "delete" && v.confirmed():
		return v.finish(v.svc.DeleteJobs(v.ctx, v.caller, ids...), back, "Deleted "+jobs+".")
	case do == "delete":
		return v.ask("jobs", question{"Delete " + jobs + "?", "History is deleted for good. Settings can be restored, one job at a time, under Settings, Changes.", "Delete " + jobs, back})
	}
	return errNoPage
}
