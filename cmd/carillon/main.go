// Command carillon is cron as a cluster: the node, its clients and its tools in one binary.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"carillon/cmd/carillon/cli"
)

func main() {
	if os.Getpid() == 1 {
		code, err := superviseSelf()
		if err != nil {
			fmt.Fprintln(os.Stderr, "carillon:", err)
		}
		os.Exit(code)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// After the first signal, a second one ends the process at once.
	context.AfterFunc(ctx, stop)
	if err := run(ctx, os.Args); err != nil {
		if err.Error() != "" { // `carillon exec` passes a command's exit status on without a word.
			fmt.Fprintln(os.Stderr, "carillon:", err)
		}
		os.Exit(cli.ExitCode(err))
	}
}

func run(ctx context.Context, args []string) error {
	root := cli.Parent("carillon", "Cron as a cluster: on time, never twice, never lost in silence")
	root.Version, root.SilenceErrors, root.SilenceUsage = build(), true, true
	root.AddCommand(serveCommand(), demoCommand(), godoitCommand(), filesCommand(cli.FileCommands()...), versionCommand())
	root.AddCommand(cli.Commands()...)
	if filepath.Base(args[0]) == "godoit" {
		args = append([]string{args[0], "godoit"}, args[1:]...)
	}
	root.SetArgs(args[1:])
	return root.ExecuteContext(ctx)
}
