package cluster

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"carillon/cluster/peer"
	"carillon/cluster/storage"
	"carillon/fsm"
	"carillon/job"
)

// copyOf returns a copy of a data folder.
func copyOf(t testing.TB, dataDir string) string {
	t.Helper()
	copied := t.TempDir()
	check(t, os.CopyFS(copied, os.DirFS(dataDir)))
	return copied
}

func rewrite(change func([]byte) []byte) func(string) error {
	return func(path string) error {
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(path, change(content), 0o600)
	}
}

func TestDamagedFileIsRefusedByName(t *testing.T) {
	t.Parallel()
	s := startCluster(t, 1)[0]
	s.create("in the snapshot")
	check(t, s.consensus.replica().Snapshot().Error())
	for range 20 {
		s.create(strings.Repeat("in the log", 100))
	}
	s.kill()
	whole := s.config.DataDir
	snapshots, err := filepath.Glob(filepath.Join(whole, "raft/snapshots/*"))
	check(t, err)
	snapshot, page := strings.TrimPrefix(snapshots[0], whole), os.Getpagesize()

	refused := func(file, how string, damage func(string) error) {
		s.config.DataDir = copyOf(t, whole)
		path := filepath.Join(s.config.DataDir, file)
		check(t, damage(path))
		for range 2 { // The first refusal must not mend the file into something that passes.
			n, err := Open(s.config, fsm.New())
			if err == nil {
				check(t, n.Close())
			}
			if found, ok := errors.AsType[*storage.DamageError](err); !ok || found.Path != path {
				t.Errorf("with %s %s, starting gave %v", file, how, err)
			}
		}
	}
	for _, file := range []string{"raft/log.db", snapshot + "/meta.json", snapshot + "/state.bin", "storage.key", "node.json", "keyring.json"} {
		refused(file, "emptied", rewrite(func([]byte) []byte { return nil }))
		refused(file, "cut short", rewrite(func(b []byte) []byte { return b[:min(len(b)/2, 3*page)] }))
		refused(file, "zeroed", rewrite(func(b []byte) []byte { return make([]byte, len(b)) }))
		if file != "keyring.json" { // That one is made again from cluster.key.
			refused(file, "missing", os.Remove)
		}
	}
	refused("raft/snapshots", "missing", os.RemoveAll)
	refused("raft/log.db", "zeroed after its headers", rewrite(func(b []byte) []byte { clear(b[2*page:]); return b }))
	refused(snapshot+"/meta.json", "at another index", rewrite(func(b []byte) []byte {
		return bytes.Replace(b, []byte(`"Index":`), []byte(`"Index":1`), 1)
	}))
	refused("storage.key", "from another cluster", func(path string) error {
		return os.Rename(filepath.Join(copyOf(t, "testdata/v1/data"), "storage.key"), path)
	})
	noHistory := func([]job.Record) error { return nil }
	expectError(t, Recover(s.config.DataDir, noHistory), "storage.key is damaged")

	refused("raft/log.db", "without one header", rewrite(func(b []byte) []byte { clear(b[page : 2*page]); return b }))
	check(t, Recover(s.config.DataDir, noHistory))
	s.start().ready()
}

func TestLostClusterKeyIsNeverMadeUp(t *testing.T) {
	t.Parallel()
	sites := startCluster(t, 2)
	s, key := sites[0], sites[0].net.Keys()[0]
	for _, file := range []string{"cluster.key", "keyring.json"} {
		s.kill()
		check(t, os.Remove(filepath.Join(s.config.DataDir, file)))
		if saved, err := peer.ReadKey(s.start().KeyPath()); err != nil || saved != key {
			t.Fatalf("without %s it came back with another key; %v", file, err)
		}
	}
	s.kill()
	check(t, errors.Join(os.Remove(s.KeyPath()), os.Remove(filepath.Join(s.config.DataDir, "keyring.json"))))
	_, err := Open(s.config, fsm.New())
	expectError(t, err, "keyring.json is missing")
}
