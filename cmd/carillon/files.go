package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"carillon/cmd/carillon/cli"
	"carillon/config"
	"carillon/filejobs"
	"carillon/job"
)

// filesCommand groups the commands that scan this machine with those that ask a cluster.
func filesCommand(remote ...*cobra.Command) *cobra.Command {
	files := cli.Parent("files", "List, check and run .godoit job files", filesListCommand(), filesCheckCommand())
	files.AddCommand(remote...)
	return files
}

func filesListCommand() *cobra.Command {
	var asJSON bool
	list := fileScanCommand("list", "Show this machine's job files, with next runs, warnings and errors",
		func(cmd *cobra.Command, cfg filejobs.Config, report filejobs.Report) error {
			if asJSON {
				// godoit's JSON has no place for warnings, or for the errors of patterns and directories.
				_, err := cmd.OutOrStdout().Write(report.Status(cfg))
				return errors.Join(err, printFileProblems(cmd.ErrOrStderr(), report))
			}
			return errors.Join(printFileTable(cmd.OutOrStdout(), report), printFileProblems(cmd.OutOrStdout(), report))
		})
	list.Flags().BoolVar(&asJSON, "json", false, "Print godoit's status JSON")
	return list
}

func filesCheckCommand() *cobra.Command {
	return fileScanCommand("check", "Exit non-zero if any of this machine's job files has an error",
		func(cmd *cobra.Command, _ filejobs.Config, report filejobs.Report) error {
			if err := printFileProblems(cmd.OutOrStdout(), report); err != nil {
				return err
			}
			if report.HasErrors() {
				return errors.New("the job files have errors")
			}
			count := 0
			for f := range report.Files() {
				if f.MayNotStart {
					return errors.New("a job file may not start: mend its first line, or take it out if the executor does not need it")
				}
				count++
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "No errors. Job files: %d\n", count)
			return err
		})
}

// fileScanCommand makes a command that scans once and shows the result.
func fileScanCommand(name, short string, show func(*cobra.Command, filejobs.Config, filejobs.Report) error) *cobra.Command {
	var path string
	command := &cobra.Command{
		Use:   name + " --config FILE",
		Short: short,
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if path = cmp.Or(path, os.Getenv("CARILLON_CONFIG")); path == "" {
				return errors.New("name the configuration file with --config or CARILLON_CONFIG")
			}
			cfg, err := config.LoadFile(path)
			if err != nil {
				return err
			}
			return show(cmd, cfg.Files, filejobs.Scan(cfg.Files))
		},
	}
	command.Flags().StringVar(&path, "config", "", "TOML `FILE` of settings")
	return command
}

func printFileTable(out io.Writer, report filejobs.Report) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tSCHEDULE\tZONE\tTIMEOUT\tSCOPE\tOVERLAP\tNEXT RUN\tPATH")
	for f := range report.Files() {
		timeout, scope, overlap, next := "", "node", "allow", "disabled"
		if f.Timeout > 0 {
			timeout = f.Timeout.String()
		}
		if f.Cluster {
			scope = "cluster"
		}
		if f.SkipOverlap {
			overlap = "skip"
		}
		switch {
		case len(f.Errors) > 0:
			next = "error"
		case f.Enabled && f.After != nil:
			next = ""
		case f.Next != 0:
			next = time.Unix(f.Next, 0).UTC().Format(time.RFC3339)
		}
		for _, cell := range []string{f.Name, f.When(), f.Zone, timeout, scope, overlap, next} {
			fmt.Fprint(table, cmp.Or(job.Printable(cell), "-"), "\t")
		}
		fmt.Fprintln(table, job.Printable(f.Path))
	}
	return table.Flush()
}

func printFileProblems(out io.Writer, report filejobs.Report) error {
	for _, problem := range report.Problems() {
		line := "warning: "
		if problem.IsError {
			line = "error: "
		}
		if problem.Path != "" {
			line += problem.Path + ": "
		}
		if _, err := fmt.Fprintln(out, job.Printable(line+problem.Text)); err != nil {
			return err
		}
	}
	return nil
}
