package console

import (
	"cmp"
	"strings"

	"carillon/job"
	"carillon/service"
)

// runPager is what goes around a page of history.
type runPager struct {
	First, Next string // Links to other pages.
	Gaps        []string
}

// readHistory reads the page that the address names, from all days, and fills in its pager.
func (v *visit) readHistory(q service.RunQuery, pager *runPager) (found service.RunPage, err error) {
	q.Limit, q.AllDays = runsPerPage+1, true
	if planned, run, ok := strings.Cut(v.param("after"), "-"); ok {
		if q.Before, err = cursorOf(planned, run); err != nil {
			return found, err
		}
		pager.First = v.linkWith("after", "")
	}
	found, err = v.svc.History(v.ctx, v.caller, q)
	if len(found.Runs) > runsPerPage {
		found.Runs = found.Runs[:runsPerPage]
		last := found.Runs[runsPerPage-1]
		pager.Next = v.linkWith("after", decimal(last.Filed())+"-"+decimal(last.ID))
	}
	pager.Gaps = found.Gaps
	return found, err
}

type problemsPage struct {
	frame
	runPager
	Everyone bool
	Since    *moment
	Problems []problemRow
}

type problemRow struct {
	runRow
	Job, JobHref, User string
}

func showProblems(v *visit) error {
	var page problemsPage
	found, err := v.readHistory(service.RunQuery{Problems: true}, &page.runPager)
	if err != nil {
		return err
	}
	page.Everyone, page.Since = found.Everyone, v.clock.at(found.Since)
	for i := range found.Runs {
		run, owner := &found.Runs[i], *v
		label := found.Labels[run.Job.ID]
		user := cmp.Or(label.User, "User "+decimal(run.User))
		if run.Kind() == job.Script {
			user, label.Job = cmp.Or(label.User, "Script"), cmp.Or(label.Job, run.URL)
		} else if run.User != v.caller.User {
			owner.root = rootFor(run.User)
		}
		page.Problems = append(page.Problems, problemRow{
			runRow: owner.runRowOf(run), User: user,
			Job: cmp.Or(label.Job, "Job "+decimal(run.Job.ID)), JobHref: owner.jobLink(run.Job.ID),
		})
	}
	page.frame = v.frame("problems", "Problems")
	return v.render("problems", page)
}
