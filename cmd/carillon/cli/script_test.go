package cli_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"

	"carillon/cmd/carillon/cli"
	"carillon/node"
	"carillon/service/servicetest"
	"carillon/testenv"
	"carillon/web"
)

func newRoot(args ...string) *cobra.Command {
	root, files := &cobra.Command{Use: "carillon", SilenceErrors: true, SilenceUsage: true}, &cobra.Command{Use: "files"}
	files.AddCommand(cli.FileCommands()...)
	root.AddCommand(append(cli.Commands(), files)...)
	root.SetArgs(args)
	return root
}

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"carillon": func() {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
		err := newRoot(os.Args[1:]...).ExecuteContext(ctx)
		stop()
		if err != nil { // Scripts check the code by this line.
			fmt.Fprintf(os.Stderr, "exit %d: %v\n", cli.ExitCode(err), err)
		}
		os.Exit(cli.ExitCode(err))
	}})
}

// startNode returns the address and the data folder of a node that takes its file jobs from scripts.
func startNode(t testing.TB, scripts string) (addr, dataDir string) {
	server := httptest.NewUnstartedServer(nil)
	n := servicetest.Start(t, func(c *node.Config) {
		c.Files.Include, c.Files.ScanTime = []string{scripts}, time.Second
		c.HTTPAddr = netip.MustParseAddrPort(server.Listener.Addr().String())
	})
	server.Config.Handler = web.NewServer(n.Service, web.Config{}).Handler
	server.Start()
	t.Cleanup(server.Close)
	return server.URL, n.DataDir
}

func target(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // Until the body is read, the server does not notice that a client has hung up.
	switch r.URL.Path {
	case "/fail":
		w.WriteHeader(http.StatusBadGateway)
	case "/hang":
		<-r.Context().Done()
	case "/later":
		if answer, err := http.Post(r.Header.Get("X-Callback"), "text/plain", strings.NewReader("disk full")); err == nil {
			answer.Body.Close()
		}
		w.WriteHeader(http.StatusAccepted)
	case "/colour":
		fmt.Fprint(w, "\x1b[31mred\u009b")
	default:
		fmt.Fprintf(w, "%s body=%s x=%s signed=%t", r.Method, body, r.Header.Get("X"), r.Header.Get("Webhook-Signature") != "")
	}
}

func TestScripts(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(target))
	t.Cleanup(server.Close)
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			scripts := filepath.Join(env.WorkDir, "scripts")
			env.Values[testKey{}] = env.T()
			addr, dataDir := startNode(env.T().(testing.TB), scripts)
			env.Vars = append(env.Vars, "CARILLON_ADDR="+addr, "CARILLON_DATA_DIR="+dataDir, "TARGET="+server.URL, "TZ=UTC")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"await": await, "capture": capture, "mode": mode, "need": need},
	})
}

// await PATTERN COMMAND... repeats a command until its output matches.
func await(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile(args[0])
	for tick, deadline := time.Tick(100*time.Millisecond), time.After(time.Minute); ; {
		if ts.Exec(args[1], args[2:]...) == nil && pattern.MatchString(ts.ReadFile("stdout")) {
			return
		}
		select {
		case <-tick:
		case <-deadline:
			ts.Fatalf("the output never matched")
		}
	}
}

// capture NAME PATTERN sets a variable to the pattern's first group in the last output.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	found := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if found == nil {
		ts.Fatalf("the output does not match")
	}
	ts.Setenv(args[0], found[1])
}

// need PROGRAM... ends a script that cannot run without them.
func need(ts *testscript.TestScript, _ bool, programs []string) {
	testenv.Need(ts.Value(testKey{}).(testing.TB), programs...)
}

type testKey struct{}

// mode FILE OCTAL checks a file's permissions.
func mode(ts *testscript.TestScript, _ bool, args []string) {
	info, err := os.Stat(ts.MkAbs(args[0]))
	ts.Check(err)
	if got := strconv.FormatInt(int64(info.Mode().Perm()), 8); got != args[1] {
		ts.Fatalf("the mode is %s", got)
	}
}

func TestKeyFromDataFolderStaysOnLoopback(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "admin.key"), []byte("secret\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("CARILLON_KEY", "")
	ctx, cancel := context.WithCancel(t.Context())
	cancel() // Even if the check were missing, nothing would leave this machine.
	err := newRoot("job", "list", "--addr", "node.invalid:8080", "--data-dir", dir).ExecuteContext(ctx)
	if cli.ExitCode(err) != 4 || !strings.Contains(err.Error(), "not a loopback address") {
		t.Errorf("got %v", err)
	}
}

func TestDamagedBackupReplacesNothing(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(target))
	defer server.Close()
	dir := t.TempDir()
	file := filepath.Join(dir, "backup")
	if err := os.WriteFile(file, []byte("the last good one"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("CARILLON_KEY", "key")
	err := newRoot("backup", "save", file, "--addr", server.URL).ExecuteContext(t.Context())
	kept, _ := os.ReadFile(file)
	if left, _ := os.ReadDir(dir); err == nil || string(kept) != "the last good one" || len(left) != 1 {
		t.Errorf("got %v, and the folder holds %v with %q", err, left, kept)
	}
}

// BenchmarkApply applies a file of 10,000 new jobs to one node, as the command does.
func BenchmarkApply(b *testing.B) {
	addr, dataDir := startNode(b, b.TempDir())
	for round := 0; b.Loop(); round++ {
		file := bytes.NewBufferString("version = 1\n")
		for i := range 10_000 {
			fmt.Fprintf(file, "[[job]]\nname = 'j%d-%d'\nurl = 'http://127.0.0.1/%[2]d'\ncron = '%d 0 29 2 *'\n", round, i, i%60)
		}
		root := newRoot("apply", "-f", "-", "--addr", addr, "--data-dir", dataDir)
		root.SetIn(file)
		root.SetOut(io.Discard)
		root.SetErr(io.Discard)
		if err := root.ExecuteContext(b.Context()); err != nil {
			b.Fatal(err)
		}
	}
}
