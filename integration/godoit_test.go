package integration

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// godoitSample follows the configuration in godoit's README, but includes no directory of the host.
const godoitSample = `// Paths to scan
include = [ 'systemjobs','$MY_APPS_BASE/*' ]
scanTime = 60
logFile = '$LOGDIR/godoit.log'
jobExecutorScript = 'job_wrapper.sh'
statusScript = 'status.sh'
statusEnvironment = ['LOGDIR', 'CARILLON_KEY']
`

// godoitHost is a directory laid out like a machine that ran godoit.
type godoitHost struct {
	t    *testing.T
	root string
}

func newGodoitHost(t *testing.T) godoitHost {
	h := godoitHost{t, t.TempDir()}
	h.write("godoit.conf", godoitSample)
	h.write("bin/job_wrapper.sh", "#!/bin/sh\necho \"wrapping $1$CARILLON_KEY\"\nexec sh \"$2\"\n")
	h.write("bin/status.sh", "#!/bin/sh\ncat >status.json\n")
	return h
}

func (h godoitHost) write(name, content string) {
	h.t.Helper()
	path := filepath.Join(h.root, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		h.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
		h.t.Fatal(err)
	}
}

// await waits until the file holds text, and returns all that it holds.
func (h godoitHost) await(name, text string) string {
	h.t.Helper()
	for deadline, tick := time.Now().Add(30*time.Second), time.Tick(10*time.Millisecond); ; <-tick {
		content, _ := os.ReadFile(filepath.Join(h.root, name))
		if strings.Contains(string(content), text) {
			return string(content)
		}
		if time.Now().After(deadline) {
			h.t.Fatalf("%s never held %q:\n%s", name, text, content)
		}
	}
}

func (h godoitHost) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = h.root
	cmd.Env = []string{
		"PATH=" + h.root + "/bin:" + os.Getenv("PATH"),
		"MY_APPS_BASE=" + h.root + "/apps", "LOGDIR=logs", "CARILLON_KEY=top-secret",
	}
	return cmd
}

func (h godoitHost) start(program string, args ...string) *exec.Cmd {
	h.t.Helper()
	cmd := h.command(program, args...)
	cmd.Stderr = h.t.Output()
	if err := cmd.Start(); err != nil {
		h.t.Fatal(err)
	}
	h.t.Cleanup(func() { // Both fail if the test has already ended it.
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
	return cmd
}

func TestGodoitRunsItsSampleThroughALink(t *testing.T) {
	h := newGodoitHost(t)
	h.write("apps/shop/x x x x x x sync box.godoit", "echo synced")
	link := filepath.Join(h.root, "bin", "godoit")
	if err := os.Symlink(binary(t), link); err != nil {
		t.Fatal(err)
	}
	h.start(link, "godoit.conf")

	h.await("logs/godoit.log", "[sync box] wrapping sync box\n")
	h.await("logs/godoit.log", "[sync box] synced\n")
	status := h.await("status.json", `"environment":{"CARILLON_KEY":"","LOGDIR":"logs"}}`)
	if !json.Valid([]byte(status)) || !strings.Contains(status, `{"name":"sync box","spec":"* * * * * *"`) {
		t.Errorf("status: %s", status)
	}
	// Well within scanTime, and in a directory that was not there at the start.
	h.write("systemjobs/late.godoit", "#:godoit cronspec @every 1s\necho deployed")
	h.await("logs/godoit.log", "[late] deployed\n")
	if _, err := os.Stat(filepath.Join(h.root, "carillon-data")); err == nil {
		t.Error("it made a data folder")
	}
}

func TestGodoitLeavesNoScriptBehind(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			h := newGodoitHost(t)
			h.write("apps/shop/x x x x x x long.godoit",
				"#:godoit overlap skip\ntrap 'echo told >told; kill $!; exit' TERM\nsleep 180 &\necho ready\nwait")
			daemon := h.start(binary(t), "godoit", "godoit.conf")
			h.await("logs/godoit.log", "[long] ready")
			if err := daemon.Process.Signal(signal); err != nil {
				t.Fatal(err)
			}
			err := daemon.Wait()
			h.await("told", "told")
			if signal != syscall.SIGKILL {
				if err != nil {
					t.Errorf("exit: %v", err)
				}
				h.await("logs/godoit.log", `"job cancelled" job=long`)
			}
		})
	}
}

func TestFilesCheckGatesADeploy(t *testing.T) {
	h := newGodoitHost(t)
	h.write("apps/shop/a.godoit", "#:godoit cronspec 0 30 2 * * *")
	if out, err := h.command(binary(t), "files", "check", "--config", "godoit.conf").CombinedOutput(); err != nil {
		t.Errorf("a good file: %v\n%s", err, out)
	}
	h.write("apps/shop/a.godoit", "#:godoit cronspec 30 2 * * *")
	out, err := h.command(binary(t), "files", "check", "--config", "godoit.conf").CombinedOutput()
	if err == nil || !bytes.Contains(out, []byte("'0 30 2 * * *'")) {
		t.Errorf("five fields: %v\n%s", err, out)
	}
}
