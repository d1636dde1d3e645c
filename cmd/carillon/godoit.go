package main

import (
	"log/slog"

	"github.com/spf13/cobra"

	"carillon/config"
	"carillon/filejobs"
)

func godoitCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "godoit FILE",
		Short: "Run this machine's .godoit files with no port: alone, or as a cluster's agent",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			hangups := catchHangups()
			cfg, err := config.LoadFile(args[0])
			if err != nil {
				return err
			}
			// As in godoit, all but start-up goes to the log file. Without one it stays here, with the
			// scripts' output, which is logged at level debug.
			log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelDebug}))
			var opts filejobs.Options
			if cfg.Files.LogFile == "" {
				opts.Log = log
			}
			defer hangups.handle(func() { log.Info("SIGHUP changes nothing here; new settings need a restart") })()
			if len(cfg.ClusterURLs) > 0 {
				log.Info("running file jobs as an agent", "config", args[0], "log_file", cfg.Files.LogFile, "data_dir", cfg.DataDir)
				return runAgent(cmd.Context(), &cfg, log, opts.Log)
			}
			daemon, err := filejobs.New(cfg.Files, opts)
			if err != nil {
				return err
			}
			log.Info("running file jobs", "config", args[0], "log_file", cfg.Files.LogFile)
			return daemon.Run(cmd.Context())
		},
	}
}
