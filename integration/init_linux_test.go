package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"carillon/testenv"
)

// asProcessOne makes a node that starts as a container's only process.
func asProcessOne(t *testing.T, flags ...string) *node {
	t.Helper()
	testenv.Need(t, "unshare")
	n := newNode(t, "a", flags...)
	n.prefix = []string{"unshare", "--pid", "--fork", "--mount-proc", "--kill-child"}
	if out, err := exec.Command("unshare", append(n.prefix[1:], "true")...).CombinedOutput(); err != nil {
		testenv.SkipBecause(t, fmt.Sprintf("cannot make a process namespace here, which takes root: %v %s", err, out))
	}
	return n
}

// firstChild is the oldest child of a process, whichever of its threads started it.
func firstChild(t *testing.T, pid int) int {
	t.Helper()
	for _, list := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid)))(t) {
		if children := strings.Fields(string(must(os.ReadFile(list))(t))); len(children) > 0 {
			return must(strconv.Atoi(children[0]))(t)
		}
	}
	t.Fatalf("process %d has no child", pid)
	return 0
}

func TestAsProcessOneItReapsOrphansAndStopsCleanly(t *testing.T) {
	dir := t.TempDir()
	// Each orphan outlives the subshell that started it.
	check(t, os.WriteFile(filepath.Join(dir, "orphans.godoit"), []byte(`#!/bin/sh
#:godoit cronspec * * * * * *
for _ in 1 2 3 4 5; do (sleep 0.1 & echo $! >>"$0.pids"); done
exit 7
`), 0o700))
	n := asProcessOne(t, "--include", dir).start()
	one := firstChild(t, n.process.Pid)

	var orphans []string
	eventually(t, "two runs", func() bool {
		text, _ := os.ReadFile(filepath.Join(dir, "orphans.godoit.pids"))
		orphans = strings.Fields(string(text))
		return len(orphans) >= 10
	})
	procs := fmt.Sprintf("/proc/%d/root/proc/", one)
	must(os.Stat(procs + "1"))(t)
	for _, pid := range orphans {
		eventually(t, "orphan "+pid+" to be reaped", func() bool {
			_, err := os.Stat(procs + pid) // A zombie would still be here.
			return err != nil
		})
	}
	eventually(t, "the node to get the script's exit code", func() bool { return strings.Contains(n.output.String(), "exit status 7") })

	check(t, syscall.Kill(one, syscall.SIGTERM))
	if code := n.awaitExit(); code != 0 || !strings.Contains(n.output.String(), "handing this node's work over") {
		t.Errorf("exit code %d after SIGTERM, want 0 after a handover", code)
	}
}

func TestAsProcessOneItPassesOnTheExitCode(t *testing.T) {
	if code := asProcessOne(t, "--config", "/no/such/file").launch().awaitExit(); code != 1 {
		t.Errorf("exit code %d after a failed start, want 1", code)
	}
	n := asProcessOne(t).start()
	check(t, syscall.Kill(firstChild(t, firstChild(t, n.process.Pid)), syscall.SIGKILL))
	if code := n.awaitExit(); code != 128+9 {
		t.Errorf("exit code %d after the node was killed, want 137", code)
	}
}
