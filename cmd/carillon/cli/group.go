package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"carillon/cmd/carillon/cli/jobsfile"
	"carillon/job"
	"carillon/web/api"
)

func groupCommand() *cobra.Command {
	return Parent("group", "Manage the groups that set users' limits", groupAddCommand(), groupEditCommand(),
		remote("list", "List groups", func(s *session, _ []string) error {
			groups, err := s.node.Groups(s)
			if err != nil {
				return err
			}
			return list(s, groups, "", row{"ID", "TITLE", "TIMEOUT", "MAX TIMEOUT", "MAX SIZE", "MAX FAILURES", "MAX JOBS", "PRIORITY", "MAX TIMERS"}, groupRow)
		}),
		remote("rm GROUP", "Delete a group that no user or job is in", func(s *session, args []string) error {
			g, err := s.group(args[0])
			if err != nil {
				return err
			}
			return s.done(s.node.DeleteGroup(s, g.GroupID), "Deleted group %d.", g.GroupID)
		}),
	)
}

func groupRow(g api.Group) row {
	return row{
		g.GroupID, g.Title, jobsfile.Span(g.DefaultTimeout), jobsfile.Span(g.MaxTimeout),
		fmt.Sprint(g.MaxSize, choose(g.Truncate, " (truncate)", "")),
		choose(g.MaxFailures == job.NeverDisable, "any", fmt.Sprint(g.MaxFailures)), choose(g.MaxJobs == 0, "any", fmt.Sprint(g.MaxJobs)), g.Priority,
		g.Stored().Limits.MostTimers(),
	}
}

func (s *session) group(ref string) (api.Group, error) {
	groups, err := s.node.Groups(s)
	if err != nil {
		return api.Group{}, err
	}
	return pick("group", ref, groups, func(g api.Group) (job.GroupID, string) { return g.GroupID, g.Title })
}

func addGroupFlags(st *settings[api.Group], cmd *cobra.Command) {
	st.flags = cmd.Flags()
	setting(st, "default-timeout", "defaultTimeout", "`TIME` that a run may take if its job does not say", asSeconds, func(g *api.Group) *job.Seconds { return &g.DefaultTimeout })
	setting(st, "max-timeout", "maxTimeout", "`TIME` that a run may take at most", asSeconds, func(g *api.Group) *job.Seconds { return &g.MaxTimeout })
	setting(st, "max-size", "maxSize", "`BYTES` of an answer that are kept", asNumber[int32], func(g *api.Group) *int32 { return &g.MaxSize })
	st.toggle("truncate", "read a longer answer to its end and keep its start; with =false it fails the run", func(g *api.Group, on bool) { g.Truncate = on })
	setting(st, "max-failures", "maxFailures", "a job survives `N` failures in a row; -1 never disables it", asNumber[int32], func(g *api.Group) *int32 { return &g.MaxFailures })
	setting(st, "max-jobs", "maxJobs", "each user may have `N` jobs; 0 is any number", asNumber[int32], func(g *api.Group) *int32 { return &g.MaxJobs })
	setting(st, "max-timers", "maxTimers", "each user may have `N` timers; 0 is as many as --max-jobs, or without that 20,000,000", asNumber[int32], func(g *api.Group) *int32 { return &g.MaxTimers })
	setting(st, "priority", "priority", "jobs of a group with a higher `N` start first", asNumber[int8], func(g *api.Group) *int8 { return &g.Priority })
}

func groupAddCommand() *cobra.Command {
	var flags settings[api.Group]
	cmd := remote("add TITLE", "Add a group, with the standard limits unless flags say otherwise", func(s *session, args []string) error {
		before := api.GroupOf(job.Group{Limits: job.StandardLimits()})
		after := before
		after.Title = args[0]
		flags.applyTo(&after)
		id, err := s.node.CreateGroup(s, api.PatchOf(&before, &after))
		if err != nil {
			return err
		}
		return tell(s, api.GroupCreated{GroupID: id}, "Added group %d.", id)
	})
	addGroupFlags(&flags, cmd)
	return cmd
}

func groupEditCommand() *cobra.Command {
	var flags settings[api.Group]
	cmd := remote("edit GROUP", "Change a group", func(s *session, args []string) error {
		if len(flags.edits) == 0 {
			return usage(s.cmd, errNothingToChange)
		}
		before, err := s.group(args[0])
		if err != nil {
			return err
		}
		after := before
		flags.applyTo(&after)
		return s.done(s.node.PatchGroup(s, before.GroupID, api.PatchOf(&before, &after)), "Changed group %d.", before.GroupID)
	})
	addGroupFlags(&flags, cmd)
	setting(&flags, "title", "title", "the group's `TITLE`", asText, func(g *api.Group) *string { return &g.Title })
	return cmd
}
