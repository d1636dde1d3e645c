package cli

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"carillon/cmd/carillon/cli/jobsfile"
	"carillon/job"
	"carillon/web/api"
	"carillon/web/client"
)

func exportCommand() *cobra.Command {
	var secrets bool
	var set string
	cmd := remote("export", "Print all jobs as a jobs file", func(s *session, _ []string) error {
		var query api.JobQuery
		if s.cmd.Flags().Changed("set") {
			query.Set = cmp.Or(set, api.NoSet)
		}
		titles, err := s.folderTitles()
		if err != nil {
			return err
		}
		file, all, inSet := jobsfile.Writer{Folders: titles}, []api.JobDetails{}, false
		things, err := s.node.ExportEach(s, query, secrets, func(d *api.JobDetails) {
			if inSet = d.Set == set; s.json {
				all = append(all, *d)
			} else {
				file.Add(d)
			}
		})
		switch {
		case err != nil:
			return err
		case set != "" && set != api.NoSet && !inSet: // The file would name no set, and so could prune the jobs that are in none.
			return fail(exitNotFound, "no job is in the set %s", set)
		case s.json:
			return printJSON(s, all, "  ")
		}
		return file.Finish(s.cmd.OutOrStdout(), things.Things)
	})
	cmd.Example = "  carillon export > jobs.toml"
	cmd.Flags().BoolVar(&secrets, "secrets", false, "write secrets in place of "+job.Hidden)
	cmd.Flags().StringVar(&set, "set", "", "only the jobs of the set with this `NAME`; '' for those of no set")
	return cmd
}

func applyCommand() *cobra.Command {
	var paths []string
	var opts client.ApplyOptions
	var exitCode bool
	cmd := remote("apply", "Make the jobs match jobs files", func(s *session, _ []string) error {
		if exitCode && !opts.DryRun {
			return usage(s.cmd, errors.New("--exit-code goes with --dry-run"))
		}
		list, err := s.readJobsFiles(paths)
		if err != nil {
			return err
		}
		opts.Progress = func(done, total int) {
			if done < total && total > changesShown {
				s.note("Stored %d of %d changes.", done, total)
			}
		}
		applied, err := s.apply(list, opts)
		if refusal, ok := errors.AsType[*api.Error](err); ok && refusal.Index != nil {
			return fail(ExitCode(err), "%v; nothing was changed", list.Blame(refusal))
		} else if err != nil {
			return err
		}
		switch err := s.showApplied(applied, opts.DryRun); {
		case err != nil || !exitCode:
			return err
		case applied.Differs():
			return fail(exitDiffers, "the files differ from what is stored")
		case applied.Uncompared:
			return fail(exitDenied, "no difference was found, but the files have values that this key may not compare")
		}
		return nil
	})
	cmd.Example = "  carillon apply -f jobs.toml --dry-run\n  carillon apply -f jobs/ --prune --note \"$(git rev-parse --short HEAD)\""
	cmd.Flags().StringArrayVarP(&paths, "file", "f", nil, "a jobs `FILE`, a directory of them, or - for standard input; may be repeated")
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "show the difference, and change nothing")
	cmd.Flags().BoolVar(&exitCode, "exit-code", false, "with --dry-run, exit with 10 if there is a difference")
	cmd.Flags().BoolVar(&opts.Prune, "prune", false, "delete the jobs of the files' sets that they do not list; for a file with no set, those of no set")
	cmd.Flags().BoolVar(&opts.TakeOver, "take-over", false, "take listed jobs out of the other sets that they belong to")
	cmd.Flags().StringVar(&opts.Note, "note", "", "`TEXT` to keep with each change, such as a commit")
	return cmd
}

func (s *session) apply(list *jobsfile.List, opts client.ApplyOptions) (api.Applied, error) {
	opts.Things, opts.Sets = list.Things, list.Sets
	// A node of the first release has no calendars, and ignores the members that it does not know.
	_, err := s.node.Calendars(s)
	if err != nil && refusalOf(err).Code == api.NotFound {
		err = s.suitFirstRelease(list, opts.DryRun)
	}
	if err != nil {
		return api.Applied{}, err
	}
	return s.node.ApplyPatches(s, list.Jobs, opts)
}

// suitFirstRelease refuses what such a node would get wrong: it would prune the jobs of all sets, and a renamed job
// with its history. It also makes the missing folders, since the node takes only their ids.
func (s *session) suitFirstRelease(list *jobsfile.List, dryRun bool) error {
	jobs := slices.Repeat([]api.JobDetails{api.NewJob()}, len(list.Jobs))
	for i, patch := range list.Jobs {
		if err := patch.Onto(&jobs[i]); err != nil {
			return err
		}
	}
	renames := slices.ContainsFunc(jobs, func(d api.JobDetails) bool { return d.RenamedFrom != "" })
	if renames || list.Len() > 0 || !slices.Equal(list.Sets, []string{""}) {
		return fail(exitConflict, "the node at %s is of the first release, and knows only plain jobs; upgrade it, or ask another", s.node.Addr())
	}
	s.note("Warning: the node is of the first release, so it switches on the paused jobs that the file lists, and keeps no note.")
	folders, err := s.node.Folders(s)
	ids := map[string]job.FolderID{}
	for _, f := range folders {
		ids[strings.ToLower(f.Title)] = f.FolderID
	}
	for i := 0; i < len(jobs) && err == nil; i++ {
		d, key := &jobs[i], strings.ToLower(jobs[i].Folder)
		if key != "" && ids[key] == 0 {
			if ids[key] = job.FolderToBeMade; !dryRun {
				ids[key], err = s.node.CreateFolder(s, d.Folder)
			}
		}
		d.FolderID = cmp.Or(ids[key], d.FolderID)
	}
	list.Jobs = api.PatchesOf(jobs)
	return err
}
