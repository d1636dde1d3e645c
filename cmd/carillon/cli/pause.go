package cli

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"carillon/job"
	"carillon/web/api"
)

// jobIDs finds the jobs that the arguments name, sorted and without repeats.
func (s *session) jobIDs(refs []string) (ids []job.ID, err error) {
	ids = make([]job.ID, len(refs))
	for i, ref := range refs {
		if ids[i], err = s.jobID(ref); err != nil {
			return nil, err
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(ids))), nil
}

// chosenJobs finds the jobs that the arguments name, or else those in the folder of --folder.
func (s *session) chosenJobs(refs []string) ([]job.ID, error) {
	if s.cmd.Flags().Changed("folder") == (len(refs) > 0) {
		return nil, usage(s.cmd, errors.New("give either jobs or --folder"))
	}
	if len(refs) > 0 {
		return s.jobIDs(refs)
	}
	if s.flag("folder") == "" { // An empty variable must not stand for all the jobs in no folder.
		return nil, usage(s.cmd, errors.New("--folder is empty"))
	}
	folder, err := s.folderID(s.flag("folder"))
	if err != nil {
		return nil, err
	}
	page, err := s.node.Jobs(s, api.JobQuery{Folder: fmt.Sprint(folder)})
	ids := make([]job.ID, len(page.Jobs))
	for i, j := range page.Jobs {
		ids[i] = j.JobID
	}
	slices.Sort(ids)
	return ids, err
}

func switchCommand(name, short string, change func(*session, []job.ID) error) *cobra.Command {
	cmd := remote(name+" [JOB]...", short, func(s *session, refs []string) error {
		ids, err := s.chosenJobs(refs)
		if err != nil {
			return err
		}
		return change(s, ids)
	})
	cmd.Flags().String("folder", "", "in place of jobs, all that are in this `FOLDER` now")
	return completeJobs(cmd)
}

func jobResumeCommand() *cobra.Command {
	return switchCommand("resume", "Switch jobs on, or end their timed pause", func(s *session, ids []job.ID) error {
		if err := s.node.ResumeJobs(s, ids...); err != nil {
			return err
		}
		return tell(s, api.JobIDs{JobIDs: ids}, "Resumed %s.", count(len(ids), "job"))
	})
}

func jobPauseCommand() *cobra.Command {
	cmd := switchCommand("pause", "Switch jobs off, or skip their firings until a time", func(s *session, ids []job.ID) error {
		if s.cmd.Flags().Changed("until") {
			return s.pauseUntil(ids)
		}
		if s.cmd.Flags().Changed("tz") {
			return usage(s.cmd, errors.New("--tz needs --until"))
		}
		if err := s.node.PauseJobs(s, ids...); err != nil {
			return err
		}
		return tell(s, api.JobIDs{JobIDs: ids}, "Paused %s.", count(len(ids), "job"))
	})
	cmd.Example = `  carillon job pause report --until +2h
  carillon job pause --folder billing --until '2030-01-31 09:00' --tz Europe/Berlin`
	cmd.Flags().String("until", "", "fire again from this `TIME` on: RFC 3339, '2030-01-31 09:00', or +2h")
	cmd.Flags().String("tz", "", "the time `ZONE` of --until (default: the jobs' own)")
	return cmd
}

func (s *session) pauseUntil(ids []job.ID) error {
	jobs, err := s.jobsWithIDs(ids)
	if err != nil {
		return err
	}
	until, err := s.endOfPause(jobs)
	if err != nil {
		return err
	}
	if err := s.node.PauseJobsUntil(s, until.Unix(), ids...); err != nil {
		return err
	}
	paused := []job.ID{}
	for _, j := range jobs {
		if j.Enabled { // The node warns of the others.
			paused = append(paused, j.JobID)
		}
	}
	result := api.PauseRequest{JobChoice: api.JobChoice{JobIDs: paused}, Until: new(until.Unix())}
	return tell(s, result, "Paused %s until %s.", count(len(paused), "job"), until.Format(longTime))
}

// jobsWithIDs takes sorted ids. For more than a few, one list of all the jobs is quicker than a call for each.
func (s *session) jobsWithIDs(ids []job.ID) (jobs []api.Job, _ error) {
	const few = 4
	if len(ids) > few {
		page, err := s.node.Jobs(s, api.JobQuery{})
		return slices.DeleteFunc(page.Jobs, func(j api.Job) bool {
			_, wanted := slices.BinarySearch(ids, j.JobID)
			return !wanted
		}), err
	}
	for _, id := range ids {
		d, err := s.node.Job(s, id)
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, d.Job)
	}
	return jobs, nil
}

// endOfPause reads --until in the zone of --tz, or else in the jobs' own, which must then agree on the time.
func (s *session) endOfPause(jobs []api.Job) (time.Time, error) {
	text := s.flag("until")
	if s.cmd.Flags().Changed("tz") {
		return comingTime("--until", text, s.flag("tz"))
	}
	if len(jobs) == 0 {
		return comingTime("--until", text, "UTC")
	}
	until, err := comingTime("--until", text, jobs[0].Schedule.Timezone)
	for _, j := range jobs {
		if err != nil || text[0] == '+' {
			break
		}
		if there, _ := comingTime("--until", text, j.Schedule.Timezone); !there.Equal(until) {
			return until, fail(exitInvalid, "--until: the jobs are in different time zones; name one with --tz")
		}
	}
	return until, err
}
