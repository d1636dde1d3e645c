package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestAMajorityIsLostForGood(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3)
	a := nodes[2]
	w := startWorkload(a, 20)
	w.during("recover", func() harm {
		nodes[0].kill()
		nodes[1].kill()
		wantNoMajority := func() {
			a.wantStatusToSay("NO MAJORITY")
			a.cliFails("carillon cluster recover", "cluster", "status")
			if status := a.status(); status.Majority || len(status.Members) != 3 || a.ready() {
				t.Errorf("without a majority: %+v", status)
			}
		}
		wantNoMajority()
		a.cliFails("in use", "cluster", "recover", "--data-dir", a.dir)
		a.stop()
		a.launch()
		wantNoMajority()
		a.cliFails("majority", "job", "add", "http://127.0.0.1/", "--cron", "@yearly")
		a.stop()

		for range 2 { // It is safe to repeat.
			a.cli("cluster", "recover", "--data-dir", a.dir)
		}
		a.start()
		for i, name := range []string{"a", "b"} {
			nodes[i] = newNode(t, name).joining(a).start()
		}
		awaitSettled(t, nodes...)
		return harm{forgetful: true}
	})
	if jobs := a.status().Jobs; jobs != len(w.records) {
		t.Errorf("%d jobs are left of %d", jobs, len(w.records))
	}
	w.verify(nodes...)
}

func TestARestoredBackupStartsNothingTwice(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3)
	w := startWorkload(nodes[0], 20)
	backup, restored := filepath.Join(t.TempDir(), "carillon.backup"), newNode(t, "restored")
	restored.key = nodes[0].key

	w.during("restore", func() harm {
		nodes[1].cli("backup", "save", backup)
		if mode := must(os.Stat(backup))(t).Mode(); mode != 0o600 {
			t.Errorf("the backup has mode %v", mode)
		}
		w.awaitFiring() // The backup knows nothing of these firings, and has no history before them.
		w.first = w.last + 1
		w.awaitFiring()
		for _, n := range nodes {
			n.kill()
		}

		whole := must(os.ReadFile(backup))(t)
		flipped := slices.Clone(whole)
		flipped[len(whole)/2] ^= 1
		for _, damaged := range [][]byte{flipped, whole[:len(whole)-1], whole[:len(whole)/2], nil} {
			check(t, os.WriteFile(backup+".damaged", damaged, 0o600))
			restored.cliFails("damaged", "backup", "restore", backup+".damaged", "--data-dir", restored.dir)
			if _, err := os.Stat(restored.dir); err == nil {
				t.Error("a refused restore made the data folder")
			}
		}
		restored.cliFails("not empty", "backup", "restore", backup, "--data-dir", nodes[0].dir)
		restored.cli("backup", "restore", backup, "--data-dir", restored.dir)
		restored.start().wantNoHistoryMissing()
		nodes = []*node{restored, newNode(t, "b2").joining(restored).start(), newNode(t, "c2").joining(restored).start()}
		awaitSettled(t, nodes...)
		restored.cli("cluster", "resume")
		return harm{forgetful: true}
	})
	v := w.conclude(nodes...)
	delete(v.broken, trueHistory) // What was sent before the backup is in no history now.
	w.report(v)
}

func TestALostAdministratorsKeyIsReplaced(t *testing.T) {
	t.Parallel()
	n := startCluster(t, 2)[1]
	n.key = ""
	n.cliFails("key", "cluster", "status")
	n.key = regexp.MustCompile(`"secret": ?"([^"]+)"`).FindStringSubmatch(n.cli("user", "recover", "--json", "--data-dir", n.dir))[1]
	n.cli("cluster", "status")
}

// A recovery drops the log, from which a restart would have written what history had not yet synced.
func TestARecoveryKeepsTheHistoryThatOnlyTheLogHeld(t *testing.T) {
	t.Parallel()
	n := newNode(t, "a").start()
	w := startWorkload(n, 5)
	w.awaitFiring()
	w.awaitFiring()
	awaitQuiet(n)
	n.kill()
	check(t, os.RemoveAll(filepath.Join(n.dir, "history"))) // The most that a power cut can do.
	w.during("recover", func() harm {
		n.cli("cluster", "recover", "--data-dir", n.dir)
		n.start().wantNoHistoryMissing()
		n.cli("cluster", "resume")
		return harm{forgetful: true}
	})
	w.verify(n)
}

func (n *node) wantNoHistoryMissing() {
	n.t.Helper()
	if n.awaitHistory(); strings.Contains(n.output.String(), "no member holds a part of the history") {
		n.t.Errorf("%s gave up a part of the history", n.name)
	}
}
