package cli

import (
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"carillon/crontab"
	"carillon/job"
	"carillon/job/schedule"
	"carillon/web/api"
	"carillon/web/client"
)

// crontabImport is one run of `import crontab`.
type crontabImport struct {
	importOptions
	parsing crontab.Options
	scripts scriptFolder
}

type crontabReport struct {
	importCounts
	Lines []lineReport `json:"lines"`
}

// lineReport leaves the line's text out, as that may hold passwords.
type lineReport struct {
	Line       int      `json:"line"`
	Job        string   `json:"job,omitempty"`
	Script     string   `json:"script,omitempty"`
	LeftBehind bool     `json:"leftBehind"`
	Notes      []string `json:"notes,omitempty"`
}

func (l *lineReport) leave(reason error) {
	l.LeftBehind, l.Notes = true, append(l.Notes, reason.Error())
}

func importCrontabCommand() *cobra.Command {
	var im crontabImport
	cmd := remote("crontab FILE", "Turn a crontab's curl and wget lines into jobs, and the rest into scripts", func(s *session, args []string) error {
		return im.run(s, args[0])
	})
	cmd.Long = cmd.Short + ".\n\nFILE may be - for standard input. Importing a line again makes no second job of it.\n" +
		"To switch over, import with --paused, take the lines out of cron, and import the saved file without --paused."
	cmd.Example = "  crontab -l > saved.crontab\n  carillon import crontab saved.crontab --scripts-dir /etc/carillon/jobs --tz Europe/Berlin --paused"
	im.addFlags(cmd)
	cmd.Flags().StringVar(&im.parsing.Zone, "tz", "", "time `ZONE` of the machine that ran the crontab; needed unless this one is on UTC")
	cmd.Flags().BoolVar(&im.parsing.System, "system", false, "each line names a user, as in /etc/crontab and /etc/cron.d")
	cmd.Flags().StringVar(&im.parsing.Owner, "owner", "", "the `USER` whose crontab it is, in whose home folder scripts start (default you, also under sudo)")
	cmd.MarkFlagsMutuallyExclusive("system", "owner")
	cmd.Flags().StringVar(&im.scripts.dir, "scripts-dir", "", "write the scripts to this `DIR`, which a node should include")
	cmd.Flags().BoolVar(&im.scripts.overwrite, "overwrite", false, "replace a script that differs from what its line gives")
	return cmd
}

func (im *crontabImport) run(s *session, path string) error {
	if err := job.First(im.checkZone(), im.chooseOwner(path)); err != nil {
		return err
	}
	text, err := s.readInput(path, crontab.MaxSize)
	if err != nil {
		return err
	}
	if len(text) > crontab.MaxSize {
		return fail(exitInvalid, "a crontab may hold at most 1 MiB")
	}
	if err := im.survey(s, text); err != nil {
		return err
	}
	im.parsing.RootNode = im.scripts.forRoot()
	lines := crontab.Parse(text, im.parsing)
	if len(lines) == 0 {
		return fail(exitInvalid, "%s holds no scheduled command", path)
	}
	report := crontabReport{Lines: make([]lineReport, len(lines))}
	for i, line := range lines {
		if line.Number == 0 {
			return fail(exitInvalid, "%s: %s", path, strings.Join(line.Notes, "; "))
		}
		report.Lines[i] = lineReport{Line: line.Number, LeftBehind: line.Skipped, Notes: line.Notes}
	}
	if err := im.storeJobs(s, lines, &report); err != nil {
		return err
	}
	for i, line := range lines {
		if line.Script == nil {
			continue
		}
		if report.Lines[i].Script, err = im.scripts.store(line.Script, im.importOptions, &report.importCounts); err != nil {
			report.Lines[i].leave(err)
		}
	}
	left := len(slices.DeleteFunc(slices.Clone(report.Lines), func(l lineReport) bool { return !l.LeftBehind }))
	if err := show(s, report, func() { im.explain(s, &report, left) }); err != nil || left == 0 {
		return err
	}
	return fail(exitOther, "%s cannot be imported", count(left, "line"))
}

// checkZone will not guess: UTC in place of the true zone would move every job.
func (im *crontabImport) checkZone() error {
	if im.parsing.Zone = strings.TrimSpace(im.parsing.Zone); im.parsing.Zone != "" {
		if _, err := schedule.LoadZone(im.parsing.Zone); err != nil {
			return fail(exitInvalid, "--tz: %v", err)
		}
		return nil
	}
	for _, t := range []time.Time{time.Now(), time.Now().AddDate(0, 6, 0)} {
		if _, offset := t.Zone(); offset != 0 {
			return fail(exitInvalid, "cron goes by local time, and this machine is not on UTC: name the crontab's zone, as in --tz Europe/Berlin")
		}
	}
	return nil
}

func (im *crontabImport) storeJobs(s *session, lines []crontab.Line, report *crontabReport) error {
	var jobs []api.JobDetails
	named := map[string]*lineReport{}
	for i, line := range lines {
		if line.Job == nil {
			continue
		}
		details, err := im.detailsToSend(line.Job)
		if err != nil {
			report.Lines[i].leave(err)
			continue
		}
		report.Lines[i].Job = details.Name
		jobs, named[details.Name] = append(jobs, details), &report.Lines[i]
	}
	return importer{
		send: func(jobs []api.JobDetails) (api.Applied, error) {
			return s.node.Apply(s, jobs, client.ApplyOptions{DryRun: im.dryRun})
		},
		refused: func(j *api.JobDetails, reason error) { named[j.Name].leave(reason) },
		counts:  &report.importCounts,
	}.store(jobs)
}

func (im *crontabImport) explain(s *session, report *crontabReport, left int) {
	for _, l := range report.Lines {
		switch {
		case l.LeftBehind:
			s.say("line %d: left behind", l.Line)
		case l.Job != "":
			s.say("line %d: job %s", l.Line, l.Job)
		case l.Script != "":
			s.say("line %d: script %s", l.Line, l.Script)
		default:
			s.say("line %d: a variable", l.Line)
		}
		for _, note := range l.Notes {
			s.say("    ! %s", note)
		}
	}
	if slices.ContainsFunc(report.Lines, func(l lineReport) bool { return l.Job != "" && !l.LeftBehind }) {
		s.say("A job sends the node's User-Agent unless its line gave one, and fails on any final status but 2xx.")
	}
	report.say(s, im.dryRun, left)
	if im.paused && !im.dryRun {
		s.say("All are paused. Take their lines out of cron, then import this file again without --paused.")
	}
}
