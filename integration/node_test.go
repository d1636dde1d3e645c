package integration

import (
	"bytes"
	"context"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"carillon/cluster/clustertest"
)

// node is one `carillon serve` command line, and its process while that runs. Change the fields
// between newNode and start.
type node struct {
	t      testing.TB
	name   string
	dir    string
	binary string
	// prefix comes before the binary on the command line. It must exec it, as `ip netns exec` does.
	prefix                            []string
	clusterAddr, thriftAddr, httpAddr string
	flags, env                        []string
	key                               string // The administrator's.
	// command, if set, stands in for `serve` and its flags.
	command []string

	process *os.Process
	exited  chan struct{}
	state   *os.ProcessState
	output  syncBuffer
}

// newNode makes a node on a loopback address of its own, whose jobs may call loopback.
func newNode(t testing.TB, name string, flags ...string) *node {
	n := &node{t: t, name: name, dir: filepath.Join(t.TempDir(), name), binary: binary(t), flags: flags}
	n.move()
	t.Cleanup(func() {
		n.kill()
		if t.Failed() {
			out := n.output.String()
			t.Logf("the end of node %s's output:\n%s", name, out[max(len(out)-6000, 0):])
		}
	})
	return n
}

// move gives the node new addresses, for its next start.
func (n *node) move() {
	n.clusterAddr = clustertest.FreeAddr(n.t)
	n.thriftAddr, n.httpAddr = clustertest.FreeAddr(n.t), clustertest.FreeAddr(n.t)
}

// startCluster starts a founder, joins the rest to it, and waits until all have shards.
func startCluster(t testing.TB, size int, flags ...string) []*node {
	t.Helper()
	nodes := []*node{newNode(t, "a", flags...).start()}
	for i := 1; i < size; i++ {
		nodes = append(nodes, newNode(t, string(rune('a'+i)), flags...).joining(nodes[0]).start())
	}
	awaitSettled(t, nodes...)
	return nodes
}

// joining sets the node up to join the member's cluster.
func (n *node) joining(member *node) *node {
	keyFile := filepath.Join(n.t.TempDir(), "cluster.key")
	check(n.t, os.WriteFile(keyFile, must(os.ReadFile(filepath.Join(member.dir, "cluster.key")))(n.t), 0o600))
	n.flags, n.key = slices.Concat(n.flags, []string{"--join", member.clusterAddr, "--cluster-key-file", keyFile}), member.key
	return n
}

// launch starts the process and does not wait for it.
func (n *node) launch() *node {
	n.t.Helper()
	args := slices.Concat(n.prefix, []string{
		n.binary, "serve", "--name", n.name, "--data-dir", n.dir, "--cluster-addr", n.clusterAddr,
		"--thrift-addr", n.thriftAddr, "--http-addr", n.httpAddr,
	}, n.flags)
	if n.command != nil {
		args = slices.Concat(n.prefix, []string{n.binary}, n.command)
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = slices.Concat(cleanEnv(), []string{"CARILLON_ALLOW_TARGETS=127.0.0.0/8"}, n.env), &n.output, &n.output
	check(n.t, cmd.Start())
	exited := make(chan struct{})
	n.process, n.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait() // The state tells how it ended.
		n.state = cmd.ProcessState
		close(exited)
	}()
	return n
}

// start launches the node and waits until it is ready.
func (n *node) start() *node {
	n.t.Helper()
	return n.launch().awaitReady()
}

func (n *node) awaitReady() *node {
	n.t.Helper()
	eventually(n.t, "node "+n.name+" to be ready", func() bool {
		if !n.running() {
			n.t.Fatalf("node %s ended: %v", n.name, n.state)
		}
		return n.ready()
	})
	if key, err := os.ReadFile(filepath.Join(n.dir, "admin.key")); err == nil && n.key == "" {
		n.key = strings.TrimSpace(string(key))
	}
	return n
}

var probe = &http.Client{Timeout: patience / 30, Transport: &http.Transport{DisableKeepAlives: true}}

func (n *node) ready() bool {
	response, err := probe.Get("http://" + n.httpAddr + "/readyz")
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

func (n *node) running() bool {
	select {
	case <-n.exited:
		return false
	default:
		return n.process != nil
	}
}

// awaitExit waits for the process to end by itself, and returns its exit code.
func (n *node) awaitExit() int {
	n.t.Helper()
	eventually(n.t, "node "+n.name+" to end", func() bool { return !n.running() })
	return n.state.ExitCode()
}

// stop sends SIGTERM, and wants a clean exit.
func (n *node) stop() {
	n.t.Helper()
	check(n.t, n.process.Signal(syscall.SIGTERM))
	if code := n.awaitExit(); code != 0 {
		n.t.Fatalf("node %s exited with %d after SIGTERM", n.name, code)
	}
}

// kill is kill -9.
func (n *node) kill() {
	if n.running() {
		_ = n.process.Kill() // It may have just ended.
		<-n.exited
	}
}

// try runs a client command against the node, and returns all that it printed.
func (n *node) try(args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, n.binary, args...)
	cmd.Env = append(cleanEnv(), "CARILLON_ADDR="+n.httpAddr, "CARILLON_KEY="+n.key)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// cli is try for a command that must succeed.
func (n *node) cli(args ...string) string {
	n.t.Helper()
	out, err := n.try(args...)
	if err != nil {
		n.t.Fatalf("carillon %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return out
}

func cleanEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "CARILLON_") })
}

func hostOf(addr string) string {
	host, _, _ := net.SplitHostPort(addr)
	return host
}

type syncBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
