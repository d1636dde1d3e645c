package main

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"carillon/testenv"
)

// The demo starts its own executable, so with this variable the test binary acts as the program.
const asProgram = "DEMO_TEST_AS_PROGRAM"

func init() {
	if os.Getenv(asProgram) != "" {
		main()
		os.Exit(0)
	}
}

type demoUnderTest struct {
	*testing.T
	cmd      *exec.Cmd
	temp     string
	in       io.Writer
	lines    *bufio.Scanner
	consoles []string
}

func startDemo(t *testing.T) *demoUnderTest {
	d := &demoUnderTest{T: t, temp: t.TempDir()}
	d.cmd = exec.CommandContext(t.Context(), os.Args[0], "demo", "--port", strconv.Itoa(10000+rand.N(20000)))
	// The last variable would stop every node from starting, if it reached them.
	d.cmd.Env = append(os.Environ(), asProgram+"=1", "TMPDIR="+d.temp, "CARILLON_LOG_LEVEL=nonsense")
	d.cmd.Stderr = t.Output()
	var err error
	if d.in, err = d.cmd.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	out, err := d.cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := d.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	watchdog := time.AfterFunc(3*time.Minute, func() { _ = d.cmd.Process.Signal(os.Interrupt) })
	t.Cleanup(func() {
		watchdog.Stop()
		_ = d.cmd.Wait()
	})
	d.lines = bufio.NewScanner(out)
	for range demoSize {
		d.consoles = append(d.consoles, d.expect(`http://(\S+)/ui/`)[1])
	}
	return d
}

// expect reads on until each pattern has matched a line, and returns the groups of the last match.
func (d *demoUnderTest) expect(patterns ...string) (groups []string) {
	d.Helper()
	left := map[*regexp.Regexp]bool{}
	for _, pattern := range patterns {
		left[regexp.MustCompile(pattern)] = true
	}
	for len(left) > 0 {
		if !d.lines.Scan() {
			d.Fatalf("the demo ended without printing %v", left)
		}
		d.Log(d.lines.Text())
		for pattern := range left {
			if found := pattern.FindStringSubmatch(d.lines.Text()); found != nil {
				groups = found
				delete(left, pattern)
			}
		}
	}
	return groups
}

func (d *demoUnderTest) command(line, answer string) {
	d.Helper()
	fmt.Fprintln(d.in, line)
	d.expect(answer)
}

// expectNewFiring waits for a firing that was planned after the call, on one of the given nodes.
func (d *demoUnderTest) expectNewFiring(nodes string) {
	d.Helper()
	var coming []string
	for ahead := range 170 {
		coming = append(coming, time.Now().Add(time.Duration(ahead+1)*time.Second).Format(time.TimeOnly))
	}
	d.expect(`^(` + strings.Join(coming, "|") + `)  node[` + nodes + `] .* (ok|FAILED)`)
}

func (d *demoUnderTest) listening() (n int) {
	for _, addr := range d.consoles {
		if conn, err := net.Dial("tcp", addr); err == nil {
			conn.Close()
			n++
		}
	}
	return n
}

func TestDemoGoesOnWithoutANodeAndCleansUp(t *testing.T) {
	t.Parallel()
	d := startDemo(t)
	d.expect(`crl_\w+`)
	for _, addr := range d.consoles {
		response, err := http.Get("http://" + addr + "/ui/")
		if err != nil {
			t.Fatal(err)
		}
		if response.Body.Close(); response.StatusCode != http.StatusOK {
			t.Errorf("the console on %s answers %s", addr, response.Status)
		}
	}
	d.expect(`Heartbeat +ok`, `Rotate logs +ok`, `Mail sales report +ok.*chain`, `Sync inventory +ok.*retry 1`)

	d.command("dance", `"dance" is not a command`)
	d.command("kill 4", `from 1 to 3`)
	d.command("start 3", `node3 is running already`)
	d.command("  KILL node1\r", `node1 was killed\. 2 of 3`)
	d.expectNewFiring("23")
	d.command("stop 1", `node1 is not running`)
	d.command("start 1", `node1 was started\. 3 of 3`)
	d.command("stop 2", `node2 has stopped\. 2 of 3`)
	d.expectNewFiring("13")

	if err := d.cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	d.expect(`its folder is deleted`)
	if err := d.cmd.Wait(); err != nil {
		t.Errorf("after Ctrl-C: %v", err)
	}
	if n := d.listening(); n > 0 {
		t.Errorf("%d nodes are left running", n)
	}
	if left, err := os.ReadDir(d.temp); err != nil || len(left) > 0 {
		t.Errorf("left in the temporary folder: %v, %v", left, err)
	}
}

func TestKillingTheDemoEndsItsNodes(t *testing.T) {
	if runtime.GOOS != "linux" {
		testenv.SkipBecause(t, "only Linux tells a process that its parent has died")
	}
	t.Parallel()
	d := startDemo(t)
	if n := d.listening(); n != demoSize {
		t.Fatalf("%d nodes are running", n)
	}
	if err := d.cmd.Process.Signal(syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	deadline := time.Now().Add(time.Minute)
	every(t.Context(), 20*time.Millisecond, func() bool { return d.listening() == 0 || time.Now().After(deadline) })
	if n := d.listening(); n > 0 {
		t.Errorf("%d nodes outlived the demo", n)
	}
}
