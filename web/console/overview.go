package console

import "carillon/service"

type overviewPage struct {
	frame
	service.Overview
	Timers              timerSummary
	Runs                int
	Succeeded, Lateness string // Empty without runs.
	FailingRows         []jobRow
	NextRows            []jobRow
	Charts              []chart
}

// AllFailing counts the jobs that failed last, and the timers that have failed for good.
func (p overviewPage) AllFailing() int { return p.Failing + p.Timers.Failed }

// overviewRows is how many jobs each of the overview's lists shows.
const overviewRows = 5

func showOverview(v *visit) error {
	o, err := v.svc.Overview(v.ctx, v.caller)
	if err != nil {
		return err
	}
	a := dayAxis(v.clock)
	page := overviewPage{Overview: o, Timers: v.summaryOf(o.Timers), Charts: []chart{runsChart(a, o.Periods), latenessChart(a, o.Periods)}}
	if page.FailingRows, err = v.rowsWithStrips(o.Failures[:min(len(o.Failures), overviewRows)]); err != nil {
		return err
	}
	for _, firing := range o.Next[:min(len(o.Next), overviewRows)] {
		row := v.rowOf(firing.Job)
		row.Next = v.clock.at(firing.Planned)
		page.NextRows = append(page.NextRows, row)
	}
	var ok, runs, late int64
	for _, p := range o.Periods {
		ok, runs, late = ok+p.OK, runs+p.OK+p.Failed, late+p.MeanLateMs*(p.OK+p.Failed)
	}
	if runs > 0 {
		page.Runs, page.Succeeded, page.Lateness = int(runs), percent(ok, runs), millis(float64(late/runs))
	}
	page.frame = v.frame("overview", "Overview")
	return v.render("overview", page)
}
