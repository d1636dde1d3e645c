package cli

import (
	"errors"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"carillon/job"
	"carillon/web/api"
)

func importCommand() *cobra.Command {
	return Parent("import", "Bring jobs in from chronos or a crontab", importChronosCommand(), importCrontabCommand())
}

// importOptions are what both imports take.
type importOptions struct{ dryRun, paused bool }

func (o *importOptions) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "report what would happen, and change nothing")
	cmd.Flags().BoolVar(&o.paused, "paused", false, "store every job switched off; to switch over, import again without this")
}

// importCounts is what became of the jobs of an import.
type importCounts struct {
	Created   int `json:"created"`
	Updated   int `json:"updated"`
	Unchanged int `json:"unchanged"`
}

func (c importCounts) say(s *session, dryRun bool, left int) {
	s.say(choose(dryRun, "Would create %d and update %d; %d unchanged, %d left behind.", "Created %d and updated %d; %d unchanged, %d left behind."),
		c.Created, c.Updated, c.Unchanged, left)
}

// importer stores the jobs that a node will take, though the node refuses a whole list for one job's fault.
type importer struct {
	send    func([]api.JobDetails) (api.Applied, error)
	refused func(j *api.JobDetails, reason error)
	counts  *importCounts
}

// store halves a refused list until the jobs at fault stand alone. It fails on any other kind of error.
func (im importer) store(jobs []api.JobDetails) error {
	if len(jobs) == 0 {
		return nil
	}
	applied, err := im.send(jobs)
	if err == nil {
		im.counts.Created += applied.Created
		im.counts.Updated += applied.Updated
		im.counts.Unchanged += applied.Unchanged
		return nil
	}
	// A quota is the one refusal that names no job.
	if refusal, ok := errors.AsType[*api.Error](err); !ok || refusal.Index == nil && refusal.Code != api.Limit {
		return err
	}
	if len(jobs) == 1 {
		im.refused(&jobs[0], err)
		return nil
	}
	if err := im.store(jobs[:len(jobs)/2]); err != nil {
		return err
	}
	return im.store(jobs[len(jobs)/2:])
}

// detailsToSend converts a job, unless JSON would change it on the way.
func (o *importOptions) detailsToSend(j *job.Job) (api.JobDetails, error) {
	if !utf8.ValidString(j.Body) {
		return api.JobDetails{}, errors.New("its body is not UTF-8 text; only the Thrift API can save such a job")
	}
	details := api.DetailsOf(j)
	details.Enabled = j.Enabled && !o.paused
	return details, nil
}
