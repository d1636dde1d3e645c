package cli

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"carillon/job"
	"carillon/web/api"
)

// pastJobID is jobID for a job that may have been deleted. Of several that have had a name, it takes the latest.
func (s *session) pastJobID(ref string) (job.ID, error) {
	id, err := s.jobID(ref)
	if ExitCode(err) != exitNotFound {
		return id, err
	}
	if id, isID := number[job.ID](ref); isID && id != 0 {
		return id, nil
	}
	if ref == "" {
		return 0, err
	}
	c, err := s.newestChange(api.ChangeQuery{Subject: job.OfJob, Name: ref, Own: true}, func(c *api.RecordedChange) bool {
		return c.JobID != 0 // A test of a job that was never saved has no id.
	})
	if c == nil {
		return 0, cmp.Or(err, fail(exitNotFound, "no job has or had the id or name %q (see `carillon audit --subject job`)", ref))
	}
	return c.JobID, nil
}

func jobLogCommand() *cobra.Command {
	var f changeFlags
	cmd := remote("log JOB", "Show who changed a job, and how; also a deleted one", func(s *session, args []string) (err error) {
		if f.query.JobID, err = s.pastJobID(args[0]); err != nil {
			return err
		}
		found, err := s.changes(&f)
		if err != nil {
			return err
		}
		defer s.noteRest(found)
		if n := len(found.Changes); n > 0 && found.Next == 0 && found.Changes[n-1].Previous != 0 && job.KindByID(f.query.JobID) != job.Script {
			defer s.note("Before the oldest of these, the job was at revision %d.", found.Changes[n-1].Previous)
		}
		return s.showChanges(found.Changes, func(*api.RecordedChange) string { return "" })
	})
	f.add(cmd)
	return completeJobs(cmd)
}

func jobRevertCommand() *cobra.Command {
	var request api.RevertRequest
	cmd := remote("revert JOB REVISION", "Put back a revision from `job log`, also of a deleted job", func(s *session, args []string) (err error) {
		if request.Revision, err = strconv.ParseUint(args[1], 10, 64); err != nil || request.Revision == 0 {
			return usage(s.cmd, fmt.Errorf("%q is not a revision; `carillon job log %s` lists them", args[1], args[0]))
		}
		id, err := s.pastJobID(args[0])
		if err != nil {
			return err
		}
		done, err := s.node.Revert(s, id, request)
		if err != nil {
			return err
		}
		return show(s, done, func() {
			switch {
			case done.Restored:
				s.say("%s job %d as it was at revision %d, without its history.", choose(request.DryRun, "Would restore", "Restored"), id, request.Revision)
			case len(done.Differences) == 0:
				s.say("Job %d already has the settings of revision %d.", id, request.Revision)
			default:
				s.say("%s job %d back to revision %d.", choose(request.DryRun, "Would put", "Put"), id, request.Revision)
			}
			s.sayDifferences(done.Differences)
		})
	})
	cmd.Example = "  carillon job log nightly\n  carillon job revert nightly 42 --dry-run"
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "show the difference, and change nothing")
	cmd.Flags().StringVar(&request.Note, "note", "", "`TEXT` to keep with the change")
	return completeJobs(cmd)
}
