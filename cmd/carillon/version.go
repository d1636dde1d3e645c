package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"carillon/fsm"
)

// A release build sets these with -ldflags -X.
var release, commit = "dev", ""

// build names this binary.
func build() string {
	if info, ok := debug.ReadBuildInfo(); ok && commit == "" {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return fmt.Sprintf("%s (%.12s)", release, setting.Value)
			}
		}
	}
	if commit == "" {
		return release + " (commit unknown)"
	}
	return fmt.Sprintf("%s (%.12s)", release, commit)
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Show the release, the commit and the format versions",
		Args:  cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			fmt.Fprintf(cmd.OutOrStdout(), "carillon %s, %s\nformats: commands and snapshots %d\n", build(), runtime.Version(), fsm.Version)
		},
	}
}
