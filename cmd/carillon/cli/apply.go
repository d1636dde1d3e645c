package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"carillon/cmd/carillon/cli/jobsfile"
	"carillon/job"
	"carillon/web/api"
	"carillon/web/client"
)

func exportCommand() *cobra.Command {
	var secrets bool
	cmd := remote("export", "Print all jobs as a jobs file", func(s *session, _ []string) error {
		all, err := s.node.Export(s, api.JobQuery{}, secrets)
		if err != nil {
			return err
		}
		if s.json {
			return printJSON(s, all.Jobs, "  ")
		}
		titles, err := s.folderTitles()
		if err != nil {
			return err
		}
		return jobsfile.Write(s.cmd.OutOrStdout(), all.Jobs, titles)
	})
	cmd.Example = "  carillon export > jobs.toml"
	cmd.Flags().BoolVar(&secrets, "secrets", false, "write secrets in place of "+job.Hidden)
	return cmd
}

func applyCommand() *cobra.Command {
	var path string
	var opts client.ApplyOptions
	cmd := remote("apply", "Make the jobs match a jobs file", func(s *session, _ []string) error {
		file, err := s.readJobsFile(path)
		if err != nil {
			return err
		}
		opts.Progress = func(done, total int) {
			if done < total {
				s.note("Stored %d of %d changes.", done, total)
			}
		}
		applied, err := s.apply(file, opts)
		if refusal, ok := errors.AsType[*api.Error](err); ok && refusal.Index != nil {
			return fail(ExitCode(err), "%v; nothing was changed", file.Blame(*refusal.Index, refusal.Field, refusal.Message))
		} else if err != nil {
			return err
		}
		return s.showApplied(applied, opts.DryRun)
	})
	cmd.Example = "  carillon apply -f jobs.toml --dry-run"
	cmd.Flags().StringVarP(&path, "file", "f", "", "the jobs `FILE`, or - for standard input")
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "show the difference, and change nothing")
	cmd.Flags().BoolVar(&opts.Prune, "prune", false, "delete all the user's jobs that the file does not list")
	return cmd
}

func (s *session) readJobsFile(path string) (*jobsfile.File, error) {
	if path == "" {
		return nil, usage(s.cmd, errors.New("-f FILE is missing"))
	}
	data, err := s.readInput(path, jobsfile.MaxBytes)
	if err != nil {
		return nil, err
	}
	file, err := jobsfile.Parse(choose(path == "-", "standard input", path), data)
	if err != nil {
		return nil, fail(exitInvalid, "%v; nothing was changed", err)
	}
	return file, nil
}

// apply makes the folders that the file names, but only once the node has accepted all its jobs.
func (s *session) apply(file *jobsfile.File, opts client.ApplyOptions) (api.Applied, error) {
	folders, err := s.node.Folders(s)
	if err != nil {
		return api.Applied{}, err
	}
	ids := map[string]job.FolderID{}
	for _, f := range folders {
		ids[strings.ToLower(f.Title)] = f.FolderID
	}
	var missing []string
	for _, title := range file.Folders {
		if key := strings.ToLower(title); title != "" && ids[key] == 0 {
			ids[key], missing = job.FolderToBeMade, append(missing, title)
		}
	}
	send := func(opts client.ApplyOptions) (api.Applied, error) {
		for i, title := range file.Folders {
			if title != "" {
				file.Jobs[i].FolderID = ids[strings.ToLower(title)]
			}
		}
		return s.node.Apply(s, file.Jobs, opts)
	}
	if len(missing) > 0 && !opts.DryRun {
		if _, err := send(client.ApplyOptions{Prune: opts.Prune, DryRun: true}); err != nil {
			return api.Applied{}, err
		}
	}
	for _, title := range missing {
		if !opts.DryRun {
			if ids[strings.ToLower(title)], err = s.node.CreateFolder(s, title); err != nil {
				return api.Applied{}, err
			}
		}
		s.note("%s folder %s.", choose(opts.DryRun, "Would add", "Added"), title)
	}
	return send(opts)
}

// changesShown bounds the report of a real run. A dry run shows every change.
const changesShown = 50

var changeSigns = map[string]string{"create": "+", "update": "~", "delete": "-"}

func (s *session) showApplied(applied api.Applied, dryRun bool) error {
	return show(s, applied, func() {
		for i, change := range applied.Changes {
			if i == changesShown && !dryRun {
				s.say("… and %d more", len(applied.Changes)-i)
				break
			}
			s.say("%s %s", changeSigns[change.Action], change.Name)
			for _, d := range change.Differences {
				before, after := string(d.Before), string(d.After)
				if before == after {
					after = "another secret"
				} else if id, _ := number[job.FolderID](after); d.Field == "folderId" && id == job.FolderToBeMade {
					after = "a new folder"
				}
				s.say("    %s: %s -> %s", jobsfile.KeyOf(d.Field), before, after)
			}
		}
		s.say(choose(dryRun, "Would create %d, update %d and delete %d; %d unchanged.", "Created %d, updated %d and deleted %d; %d unchanged."),
			applied.Created, applied.Updated, applied.Deleted, applied.Unchanged)
	})
}
