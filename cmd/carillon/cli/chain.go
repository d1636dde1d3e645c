package cli

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"carillon/job"
	"carillon/web/api"
	"carillon/web/client"
)

func chainCommand(arg string, find finder) *cobra.Command {
	var planned string
	cmd := remote("chain "+arg, "Show how each step of a job's chain went for one planned time", func(s *session, args []string) error {
		id, err := find(s, args[0])
		if err != nil {
			return err
		}
		chain, err := s.node.Chain(s, id, 0)
		if err == nil && s.cmd.Flags().Changed("planned") {
			var at int64
			if at, err = pastTime("--planned", planned, chain.Timezone); err == nil {
				chain, err = s.node.Chain(s, id, at)
			}
		}
		if err != nil {
			return err
		}
		return s.printChain(&chain)
	})
	cmd.Flags().StringVar(&planned, "planned", "", "the planned `TIME`, written as for run --planned (default: the latest)")
	return cmd
}

func (s *session) printChain(chain *api.Chain) error {
	return show(s, chain, func() {
		s.say("%s", choose(chain.Planned == 0, "The chain has not fired yet.", "Planned for "+when(chain.Planned)+"."))
		rows := []row{{"STEP", "AFTER", "STARTED", "TOOK", "RESULT"}}
		for _, step := range chain.Steps {
			after := job.FormatNames(step.After) + choose(step.AfterWhen == job.AfterSuccess.String(), "", " ("+step.AfterWhen+")")
			started, took := "", ""
			if run := step.Run; run != nil && timed(run) {
				started, took = when(run.Date), fmt.Sprintf("%dms", run.Duration)
			}
			rows = append(rows, row{step.Name, after, started, took, stepWords(&step)})
		}
		s.table(rows...)
		s.noteGaps(chain.Gaps)
		for _, step := range chain.Steps {
			if step.Stopped != "" {
				s.note("%s is stopped: %s.", step.Name, step.Stopped)
			}
			if step.State == "failed" && step.Run.Kind != job.CheckIn.String() { // A check-in cannot be run from here.
				parent := choose(job.KindByID(step.JobID) == job.Script, "files", "job")
				s.note("`carillon %s run %s --planned '%s'` runs it again, with the steps after it.", parent, step.Name, when(chain.Planned))
			}
		}
	})
}

func stepWords(step *api.Step) string {
	switch a := step.Attempt; {
	case step.Run != nil:
		return entryWords(step.Run)
	case len(step.Needs) > 0:
		return "waiting for " + strings.Join(step.Needs, " and ")
	case a == nil:
		return "nothing on record" + choose(step.Enabled, "", "; the job is paused")
	case a.WaitingFor != "":
		return "waiting for room at " + a.WaitingFor
	case a.AwaitedUntil != 0:
		return "running; its result is due by " + when(a.AwaitedUntil)
	case step.State == "waiting" && a.Attempt > 0:
		return fmt.Sprintf("waiting for retry %d, at %s", a.Attempt, when(a.Due))
	}
	return step.State
}

// following lists the job that was asked about, and the steps after it.
func following(chain *api.Chain) []api.Step {
	return slices.DeleteFunc(slices.Clone(chain.Steps), func(step api.Step) bool { return !step.Follows })
}

// awaitChain waits until a job and the steps after it have ended for a planned time, and fails if one of them did.
// first is the run with which they began.
func (s *session) awaitChain(id job.ID, planned int64, first job.RunID) error {
	var chain api.Chain
	err := s.pollThroughOutages(func() (_ bool, err error) {
		chain, err = s.node.Chain(s, id, planned)
		return !slices.ContainsFunc(following(&chain), func(step api.Step) bool { return step.Open() }), err
	})
	if err != nil {
		return err
	}
	steps := following(&chain)
	if len(steps) == 0 || steps[0].Run == nil || steps[0].Run.JobLogID < first { // What it shows is from before.
		return fail(exitRunFailed, "the run has no result: it was cancelled before it began, or history has lost it")
	}
	if len(steps) == 1 {
		return s.showResult(id, steps[0].Run.Identifier)
	}
	if err := s.printChain(&chain); err != nil {
		return err
	}
	for _, step := range steps {
		if step.Run == nil || step.Run.JobLogID < first {
			return fail(exitRunFailed, "%s has no result for this run", step.Name)
		}
		if !step.Run.Succeeded() && !step.Run.Meant {
			return fail(exitRunFailed, "%s did not succeed: %s", step.Name, stepWords(&step))
		}
	}
	return nil
}

// pollThroughOutages polls for work that goes on while the cluster has no leader, or the node restarts.
func (s *session) pollThroughOutages(done func() (bool, error)) error {
	const longestRestart = 2 * time.Minute
	answered, told := time.Now(), false
	return s.poll(waitEvery, func() (bool, error) {
		over, err := done()
		_, silent := errors.AsType[*url.Error](err)
		if !silent {
			answered = time.Now()
		}
		switch {
		case s.Err() != nil || !silent && !client.Is(err, api.Unavailable):
			told = false
			return over, err
		case time.Since(answered) > longestRestart:
			return false, fail(exitUncertain, "%s has not answered for 2 minutes; the work may still go on, and history will have its result", s.node.Addr())
		case told:
		case silent:
			s.note("%s does not answer; waiting for it to come back.", s.node.Addr())
		default:
			s.note("%v", err)
		}
		told = true
		return false, nil
	})
}
