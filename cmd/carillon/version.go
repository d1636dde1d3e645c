package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strconv"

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
				version string
			}{
				{"commands and snapshots", strconv.Itoa(fsm.Version)},
				{"peer messages", cluster.PeerVersions().String()},
				{"data folder", strconv.Itoa(cluster.FolderVersion)},
				{"backups", strconv.Itoa(cluster.BackupVersion)},
				{"history", strconv.Itoa(codec.Version)},
				{"webhooks", strconv.Itoa(notify.PayloadVersion)},
			} {
				fmt.Fprintf(cmd.OutOrStdout(), "  %-23s %s\n", format.of, format.version)
			}
		},
	}
}
