package testenv

import (
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
)

// trial notes how a test ends, in place of ending the real one.
type trial struct {
	testing.TB
	ending string
}

func (*trial) Name() string             { return "TestIt" }
func (tr *trial) Skip(...any)           { tr.end("skipped") }
func (tr *trial) Fatalf(string, ...any) { tr.end("failed") }

func (tr *trial) end(how string) {
	tr.ending = how
	runtime.Goexit()
}

func TestOnlyAMissingToolFailsWhereToolsAreRequired(t *testing.T) {
	bin := t.TempDir()
	if err := os.WriteFile(filepath.Join(bin, "here"), []byte("#!/bin/sh\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", bin)
	for _, c := range []struct {
		name, require string
		test          func(testing.TB)
		ending, log   string
	}{
		{"installed", "1", func(t testing.TB) { Need(t, "here") }, "passed", ""},
		{"second choice", "1", func(t testing.TB) { NeedOneOf(t, "gone", "here") }, "passed", ""},
		{"missing", "", func(t testing.TB) { Need(t, "here", "gone") }, "skipped", "TestIt: this test needs gone\n"},
		{"missing and required", "1", func(t testing.TB) { Need(t, "here", "gone") }, "failed", ""},
		{"another reason", "1", func(t testing.TB) { SkipBecause(t, "not\nroot") }, "skipped", "TestIt: not root\n"},
	} {
		t.Run(c.name, func(t *testing.T) {
			logFile := filepath.Join(t.TempDir(), "skips")
			t.Setenv(requireVariable, c.require)
			t.Setenv(logVariable, logFile)
			tr := &trial{TB: t, ending: "passed"}
			var running sync.WaitGroup
			running.Go(func() { c.test(tr) })
			running.Wait()
			log, _ := os.ReadFile(logFile) // Without a skip there is no file.
			if tr.ending != c.ending || string(log) != c.log {
				t.Errorf("the test %s and logged %q; want %s and %q", tr.ending, log, c.ending, c.log)
			}
		})
	}
}
