package main

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"sync"

	"github.com/spf13/cobra"

	"carillon/cluster"
	"carillon/config"
	"carillon/fetcher"
	"carillon/history"
	"carillon/node"
	"carillon/notify"
	"carillon/protocol"
)

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a node",
		Long: "Run a node. With an empty data folder and no --join it founds a cluster, and writes cluster.key\n" +
			"and admin.key there. The same command line restarts it.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := config.Load(cmd.Flags(), os.Getenv)
			if err != nil {
				return err
			}
			if len(settings.ClusterURLs) > 0 {
				return errors.New("cluster-url is for an agent, which `carillon godoit FILE` starts; a node joins with --join")
			}
			return serve(cmd.Context(), &settings, cmd.OutOrStdout(), newLogger(&settings, cmd.ErrOrStderr()))
		},
	}
	config.Flags(cmd.Flags())
	return cmd
}

func newLogger(settings *config.Config, w io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: settings.LogLevel}
	if settings.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}

func serve(ctx context.Context, settings *config.Config, out io.Writer, log *slog.Logger) (err error) {
	hangups := catchHangups()
	share, err := shareDescriptors(log)
	if err != nil {
		return err
	}
	// Checked first and apart: a second start of the same command line should hear of the folder, and
	// a port in use should not leave a newly founded cluster behind.
	lock, err := cluster.Lock(settings.DataDir)
	if err != nil {
		return err
	}
	ports, err := listen(ctx, settings, share)
	if err := errors.Join(err, lock.Close()); err != nil {
		return err
	}
	defer ports.close()
	defer hangups.handle(func() { ports.certificate.reload(log) })()

	stopTuning := tuneMemory(func() int { return 0 }) // Loading a snapshot makes garbage too, before any run is due.
	n, err := node.Open(nodeConfig(settings, ports, share, log))
	stopTuning()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, n.Close()) }()

	var greeting sync.WaitGroup
	defer greeting.Wait()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	stopServing := ports.serve(n, settings, share, log, fail)
	defer stopServing()
	defer tuneMemory(n.Due)()
	greeting.Go(func() {
		select {
		case <-n.Ready():
			welcome(out, n, settings, ports)
		case <-ctx.Done():
		}
	})
	if err := n.Run(ctx); err != nil {
		return err
	}
	if cause, ok := errors.AsType[*portError](context.Cause(ctx)); ok {
		return cause
	}
	return nil
}

func nodeConfig(s *config.Config, p *ports, share descriptors, log *slog.Logger) node.Config {
	c := node.Config{
		Cluster: cluster.Config{
			DataDir: s.DataDir, Name: s.Name, ClusterAddr: s.ClusterAddr, Advertise: s.Advertise,
			KeyFile: s.ClusterKeyFile, Join: s.Join, BootstrapExpect: s.BootstrapExpect, Build: build(),
			FoundingDelay: cluster.FoundingDelay, Strangers: share.strangers,
		},
		Fetcher: fetcher.Config{
			Guard: fetcher.NewGuard(s.AllowTargets), UserAgent: s.UserAgent, Descriptors: share.fetcher, DNSServer: s.DNSServer,
			Proxy: s.Proxy, ProxyResolves: s.ProxyResolves,
		},
		History: history.Config{
			RetainDays: s.HistoryDays, MaxBytes: s.HistorySize, Reserve: s.DiskReserve, MaxOpenFiles: share.history,
		},
		Files:  s.Files,
		SignIn: s.SignIn,
		Notify: notify.Config{
			SMTP: notify.SMTP{
				Addr: s.SMTPAddr, User: s.SMTPUser, Password: s.SMTPPassword, TLS: s.SMTPTLS,
				From: s.MailFrom, Sender: s.MailSender, VERPSecret: s.MailVERPSecret,
			},
			PublicURL: s.PublicURL, DefaultLanguage: s.DefaultLanguage, SiteName: s.SiteName, SiteLogoURL: s.SiteLogoURL,
		},
		HTTPAddr:     p.http.Addr().(*net.TCPAddr).AddrPort(),
		HTTPS:        p.certificate != nil,
		MasterNodeID: int32(s.MasterNodeID),
		AgentPolls:   share.http / 2,
		TimerMemory:  s.TimerMemory,
		ShutdownWait: s.ShutdownWait,
		Log:          log,
	}
	if s.MasterAddr != "" {
		c.Master = protocol.NewMaster(s.MasterAddr)
	}
	return c
}
