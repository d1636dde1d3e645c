package integration

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"
)

// scratch holds the binaries, which the tests share.
var scratch string

func TestMain(m *testing.M) {
	// These tests mostly wait for planned times, so more of them fit side by side than there are cores. -parallel overrides this.
	err := flag.Set("test.parallel", strconv.Itoa(max(runtime.GOMAXPROCS(0), 6)))
	if err != nil {
		panic(err)
	}
	if scratch, err = os.MkdirTemp("", "carillon-integration-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

// build compiles the program into scratch under the given name.
func build(name string, flags ...string) (string, error) {
	path := filepath.Join(scratch, name)
	args := append(append([]string{"build", "-o", path}, flags...), "carillon/cmd/carillon")
	if out, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", name, err, out)
	}
	return path, nil
}

var buildOnce = sync.OnceValues(func() (string, error) { return build("carillon") })

// binary is the path of the program as users build it.
func binary(t testing.TB) string {
	t.Helper()
	return must(buildOnce())(t)
}

// must ends the test on an error, as in must(os.ReadFile(path))(t).
func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// patience is far beyond what anything takes, so that only a fault runs it out.
const patience = time.Minute

// eventually waits until the condition holds.
func eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline, tick := time.Now().Add(patience), time.Tick(20*time.Millisecond); !condition(); <-tick {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
