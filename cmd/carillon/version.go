package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"carillon/cluster"
	"carillon/codec"
	"carillon/fsm"
	"carillon/notify"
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
			fmt.Fprintf(cmd.OutOrStdout(), "carillon %s, %s %s/%s\nformats:\n", build(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
			for _, format := range []struct {
				of      string
				version int
			}{
				{"commands and snapshots", fsm.Version},
				{"peer messages", cluster.WireVersion},
				{"data folder", cluster.FolderVersion},
				{"backups", cluster.BackupVersion},
				{"history", codec.Version},
				{"webhooks", notify.PayloadVersion},
			} {
				fmt.Fprintf(cmd.OutOrStdout(), "  %-23s %d\n", format.of, format.version)
			}
		},
	}
}
