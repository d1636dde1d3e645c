package integration

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// overlay is changed source for a build, by the path that it stands in for. With it the tests get a
// newer, a broken or a wrongly timed program, and the real one needs no hooks.
type overlay struct {
	t     testing.TB
	files map[string]string
}

func newOverlay(t testing.TB) *overlay { return &overlay{t, map[string]string{}} }

// replace changes a text that the file must hold exactly once.
func (o *overlay) replace(path, old, changed string) *overlay {
	o.t.Helper()
	path = must(filepath.Abs(path))(o.t)
	source, ok := o.files[path]
	if !ok {
		source = string(must(os.ReadFile(path))(o.t))
	}
	if strings.Count(source, old) != 1 {
		o.t.Fatalf("%s does not hold %q exactly once; the test has to follow its change", path, old)
	}
	o.files[path] = strings.Replace(source, old, changed, 1)
	return o
}

// add puts a file from testdata/overlay into a package's folder.
func (o *overlay) add(dir, name string) *overlay {
	o.files[must(filepath.Abs(filepath.Join(dir, name)))(o.t)] = string(must(os.ReadFile(filepath.Join("testdata", "overlay", name)))(o.t))
	return o
}

// build returns the changed program's path.
func (o *overlay) build(env ...string) string {
	o.t.Helper()
	dir, replace := o.t.TempDir(), map[string]string{}
	for path, source := range o.files {
		replace[path] = filepath.Join(dir, strings.ReplaceAll(path, "/", "_"))
		check(o.t, os.WriteFile(replace[path], []byte(source), 0o600))
	}
	list, program := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "carillon")
	check(o.t, os.WriteFile(list, must(json.Marshal(struct{ Replace map[string]string }{replace}))(o.t), 0o600))
	cmd := exec.Command("go", "build", "-overlay", list, "-ldflags=-w", "-o", program, "carillon/cmd/carillon")
	cmd.Env = append(os.Environ(), env...)
	if out, err := cmd.CombinedOutput(); err != nil {
		o.t.Fatalf("building with an overlay: %v\n%s", err, out)
	}
	return program
}

func goEnv(t testing.TB, name string) string {
	return strings.TrimSpace(string(must(exec.Command("go", "env", name).Output())(t)))
}
