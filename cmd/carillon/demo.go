package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

const demoHelp = `Type a command and press Enter:

  stop N    shut node N down; it hands its work over first
  kill N    kill node N without warning
  start N   start it again
  help      show the addresses, the key and this list
  quit      end the demo and delete its folder, as Ctrl-C does
`

func demoCommand() *cobra.Command {
	var port uint16
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Try a three-node cluster on this machine",
		Long: "Run three nodes on loopback, with a few jobs and a target for them, in a temporary folder.\n" +
			"Stop or kill a node, and watch the firings go on.\n\n" + demoHelp,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP) // The terminal was closed.
			defer stop()
			return runDemo(ctx, int(port), cmd.InOrStdin(), cmd.OutOrStdout())
		},
	}
	cmd.Flags().Uint16Var(&port, "port", 18080, "Where to start looking for ten free ports in a row")
	return cmd
}

// demo is a cluster of child processes, and the terminal that steers it.
type demo struct {
	dir   string
	nodes []*demoNode
	key   string

	mu  sync.Mutex // Keeps lines whole.
	out io.Writer
}

func (d *demo) say(format string, args ...any) {
	d.mu.Lock()
	defer d.mu.Unlock()
	fmt.Fprintf(d.out, format+"\n", args...)
}

func runDemo(ctx context.Context, port int, in io.Reader, out io.Writer) (err error) {
	d := &demo{out: out}
	if d.dir, err = os.MkdirTemp("", "carillon-demo-"); err != nil {
		return err
	}
	defer func() {
		if ctx.Err() != nil {
			err = nil // Ctrl-C is no failure, whatever it cut short.
		}
		for _, n := range d.nodes {
			n.kill() // Their data is about to go, so there is nothing to hand over.
		}
		if err = errors.Join(err, os.RemoveAll(d.dir)); err == nil {
			d.say("\nThe demo has ended, and its folder is deleted.")
		}
	}()
	target, err := startDemoTarget()
	if err != nil {
		return err
	}
	defer target.Close()

	d.say("Starting three nodes in %s ...", d.dir)
	if err := d.found(ctx, port); err != nil {
		return err
	}
	if err := addDemoJobs(ctx, d.nodes[0].api, "http://"+target.Addr); err != nil {
		return fmt.Errorf("adding the demo's jobs: %w", err)
	}
	pingPath, err := d.addCheckIn(ctx)
	if err != nil {
		return fmt.Errorf("adding the demo's check-in: %w", err)
	}
	d.greet()

	watchCtx, stopWatching := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() { d.watch(watchCtx) })
	watching.Go(func() { d.backUp(watchCtx, pingPath) })
	defer watching.Wait()
	defer stopWatching()
	d.obey(watchCtx, in)
	return nil
}

func (d *demo) greet() {
	var consoles strings.Builder
	for _, n := range d.nodes {
		fmt.Fprintf(&consoles, "  %s    http://%s/ui/\n", n.name, n.httpAddr)
	}
	d.say("\nEach node serves the console:\n\n%s\nSign in with this key:\n\n  %s\n\n"+
		"For the command line, in another terminal:\n\n  export CARILLON_ADDR=%s CARILLON_KEY=%[2]s\n\n%[4]s",
		consoles.String(), d.key, d.nodes[0].httpAddr, demoHelp)
}

// obey carries out commands until it is told to quit. At the end of the input the demo goes on.
func (d *demo) obey(ctx context.Context, in io.Reader) {
	lines := make(chan string)
	// Nothing can wait for this goroutine, as a read from a terminal cannot be interrupted.
	go func() {
		for scanner := bufio.NewScanner(in); scanner.Scan(); {
			select {
			case lines <- scanner.Text():
			case <-ctx.Done():
				return
			}
		}
	}()
	for {
		select {
		case <-ctx.Done():
			return
		case line := <-lines:
			switch words := strings.Fields(strings.ToLower(line)); strings.Join(words, " ") {
			case "":
			case "quit", "exit", "q":
				return
			case "help", "?":
				d.greet()
			default:
				d.say("-- %s", d.control(ctx, words[0], strings.Join(words[1:], "")))
			}
		}
	}
}

// control does something to one node, and says how it went.
func (d *demo) control(ctx context.Context, verb, which string) string {
	number, _ := strconv.Atoi(strings.TrimPrefix(which, "node"))
	switch {
	case verb != "stop" && verb != "kill" && verb != "start":
		return fmt.Sprintf("%q is not a command; type stop N, kill N, start N, help or quit", verb)
	case number < 1 || number > len(d.nodes):
		return fmt.Sprintf("say which node, from 1 to %d, as in: %s 2", len(d.nodes), verb)
	}
	n := d.nodes[number-1]
	var done string
	switch {
	case verb == "start" && n.running():
		return n.name + " is running already"
	case verb == "start":
		if err := n.start(); err != nil {
			return err.Error()
		}
		done = "was started"
	case !n.running():
		return fmt.Sprintf("%s is not running; type: start %d", n.name, number)
	case verb == "stop":
		n.stop(ctx)
		done = "has stopped"
	default:
		n.kill()
		done = "was killed"
	}
	up := len(d.running())
	if up <= len(d.nodes)/2 {
		return fmt.Sprintf("%s %s. With %d of %d nodes there is no majority, so nothing fires until you start another", n.name, done, up, len(d.nodes))
	}
	return fmt.Sprintf("%s %s. %d of %d nodes are running", n.name, done, up, len(d.nodes))
}

func (d *demo) running() (nodes []*demoNode) {
	for _, n := range d.nodes {
		if n.running() {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// every calls f at once and then at each interval, until it returns true or ctx ends.
func every(ctx context.Context, interval time.Duration, f func() (done bool)) {
	for ticks := time.Tick(interval); ctx.Err() == nil && !f(); {
		select {
		case <-ticks:
		case <-ctx.Done():
		}
	}
}
