package storage

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/hashicorp/raft"

	"carillon/cluster/internal/frame"
	"carillon/codec"
	"carillon/fsm"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v, want one with %q", err, text)
	}
}

func newApplier(t *testing.T, key Key) *Applier {
	return &Applier{Machine: fsm.New(), Key: key, Applied: new(Applied), Life: t.Context(), OnHalt: func(error) {}, BeforeSave: func() {}}
}

func upgrade() fsm.Command { return fsm.NewCommand(fsm.Upgrade{To: fsm.Version}) }

func versionOf(a *Applier) int { return fsm.Get(a.Machine, (*fsm.State).Version) }

func TestIdentityIsSavedOnlyByUpdate(t *testing.T) {
	f := Folder(t.TempDir())
	unsaved, file := must(f.OpenIdentity()), must(f.OpenIdentity())
	if unsaved.Get().Node == file.Get().Node {
		t.Fatal("opening an empty folder fixed its id")
	}
	check(t, file.Update(func(self *Identity) { self.Name = "kept" }))
	if got := must(f.OpenIdentity()).Get(); got.Node != file.Get().Node || got.Name != "kept" {
		t.Fatalf("it came back as %+v", got)
	}
	check(t, os.RemoveAll(string(f)))
	expectError(t, file.Update(func(self *Identity) { self.Name = "lost" }), "saving node.json")
	if file.Get().Name != "kept" {
		t.Fatal("a change that was not saved took effect")
	}
}

func TestFolderThatCannotBeReadIsRefused(t *testing.T) {
	f := Folder(t.TempDir())
	for content, want := range map[string]string{
		`{"version": 2, "data": []}`: "install a newer carillon", `{"version": 1, "da`: "is damaged", `{"data": {}}`: "has no version",
	} {
		check(t, f.write(identityFile, []byte(content)))
		_, err := f.OpenIdentity()
		expectError(t, err, want)
	}
	check(t, errors.Join(os.Remove(f.path(identityFile)), os.Mkdir(f.path(raftFolder), 0o700)))
	_, err := f.OpenIdentity()
	expectError(t, err, "node.json is missing")
}

// A node can go back to a version 1 binary only as long as this holds.
func TestFilesDoNotCarryTheBinarysVersion(t *testing.T) {
	var backup bytes.Buffer
	check(t, WriteBackup(t.Context(), &backup, fsm.New().Snapshot()))
	if !strings.HasPrefix(backup.String(), "carillon backup 1\n") {
		t.Errorf("the backup begins with %.18q", backup.String())
	}
	f := Folder(t.TempDir())
	check(t, errors.Join(f.Restore(&backup), SaveClusterKeys(f, []string{"key"})))
	for _, name := range []string{identityFile, keyringFile, storageKeyFile} {
		if text := must(os.ReadFile(f.path(name))); !bytes.Contains(text, []byte(`"version": 1,`)) {
			t.Errorf("%s holds %s", name, text)
		}
	}
	if sealed := NewKey().SealEntry(nil); sealed[0] != 1 {
		t.Errorf("entries are sealed in format %d", sealed[0])
	}
}

func TestBootstrapPutsItsCommandsFirstInTheLog(t *testing.T) {
	f, key := Folder(t.TempDir()), NewKey()
	check(t, errors.Join(f.Reset(key), f.Bootstrap("founder", upgrade())))
	var first, second raft.Log
	check(t, f.withStore(func(s *Store) error { return errors.Join(s.GetLog(1, &first), s.GetLog(2, &second)) }))
	a := newApplier(t, key)
	a.Apply(&second)
	if first.Type != raft.LogConfiguration || second.Term != first.Term || versionOf(a) != fsm.Version {
		t.Fatalf("the log is %+v, %+v; %v", first, second, a.Halted())
	}
}

func TestSnapshotKeepsTheStateAndTheIndex(t *testing.T) {
	key, snapshots := NewKey(), raft.NewInmemSnapshotStore()
	from, to := newApplier(t, key), newApplier(t, key)
	from.Apply(&raft.Log{Index: 7, Data: key.SealEntry([]fsm.Command{upgrade()})})
	sink := must(snapshots.Create(raft.SnapshotVersionMax, 7, 1, raft.Configuration{}, 0, nil))
	check(t, must(from.Snapshot()).Persist(sink))
	open := func() io.ReadCloser {
		_, content, err := snapshots.Open(sink.ID())
		check(t, err)
		return content
	}
	check(t, to.Restore(open()))
	if to.Applied.Index() != 7 || versionOf(to) != fsm.Version || to.Growth().SnapshotSize == 0 {
		t.Fatalf("it came back at index %d and version %d, with %+v", to.Applied.Index(), versionOf(to), to.Growth())
	}
	expectError(t, newApplier(t, NewKey()).Restore(open()), storageKeyFile)
}

func TestUnknownStoredFieldHaltsTheApplier(t *testing.T) {
	key, future := NewKey(), codec.Encode(map[int]bool{99: true})
	var snapshot bytes.Buffer
	sealed := &sealWriter{key: key, to: &snapshot}
	check(t, errors.Join(frame.Write(sealed, future), fsm.New().Snapshot().Encode(sealed), sealed.Close()))

	inEntry, inSnapshot := newApplier(t, key), newApplier(t, key)
	inEntry.Apply(&raft.Log{Index: 1, Data: key.seal(nil, future, nil)})
	expectError(t, inSnapshot.Restore(io.NopCloser(&snapshot)), "needs a newer carillon")
	for _, a := range []*Applier{inEntry, inSnapshot} {
		a.Apply(&raft.Log{Index: 2, Data: key.SealEntry([]fsm.Command{upgrade()})})
		_, err := a.Snapshot()
		expectError(t, err, "needs a newer carillon")
		if a.Applied.Index() != 0 || versionOf(a) != 1 {
			t.Fatal("it went on applying")
		}
	}
}

func TestTermIsSavedOnceTheDiskHasRoom(t *testing.T) {
	check(t, Folder(t.TempDir()).withStore(func(s *Store) error {
		term := []byte("CurrentTerm")
		check(t, s.SetUint64(term, 1))
		var failures atomic.Int32
		failures.Store(3)
		s.options.Fault = func() error {
			if failures.Add(-1) >= 0 {
				return syscall.ENOSPC
			}
			return nil
		}
		if err := s.StoreLogs([]*raft.Log{{Index: 1}}); !errors.Is(err, syscall.ENOSPC) || s.Problem() == "" {
			t.Fatalf("an entry on a full disk gave %v, and the problem %q", err, s.Problem())
		}
		check(t, s.SetUint64(term, 1))
		if failures.Load() != 2 {
			t.Fatal("an unchanged term was written again")
		}
		check(t, s.SetUint64(term, 2))
		if saved := must(s.GetUint64(term)); saved != 2 || s.Problem() != "" {
			t.Fatalf("the term is %d, and the problem %q", saved, s.Problem())
		}
		return nil
	}))
}

func TestUnfinishedSnapshotIsClearedAway(t *testing.T) {
	f := Folder(t.TempDir())
	part := filepath.Join(f.path(raftFolder), "snapshots", "2-5-1.tmp")
	check(t, os.MkdirAll(part, 0o700))
	check(t, f.withStore(func(*Store) error { return nil }))
	if _, err := os.Stat(part); !errors.Is(err, os.ErrNotExist) {
		t.Fatalf("looking for it gave %v", err)
	}
}

func FuzzBackup(f *testing.F) {
	var whole bytes.Buffer
	check(f, WriteBackup(f.Context(), &whole, fsm.New().Snapshot()))
	f.Add(whole.Bytes())
	f.Add([]byte(backupHeading + "\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := VerifyBackup(bytes.NewReader(data)); (err == nil) != bytes.Equal(data, whole.Bytes()) {
			t.Fatalf("the verdict is %v", err)
		}
	})
}

func TestSnapshotsGrowRarerWithTheState(t *testing.T) {
	var g Growth
	var state, written int64
	for range 1_000_000 {
		state += 200
		g.add(200)
		if g.SnapshotDue() {
			g.sinceSnapshot, g.SnapshotSize = 0, state
			written += state
		}
	}
	if written == 0 || written > 8*state || g.recentSum > trailingWeight {
		t.Fatalf("a state of %d bytes took %d in snapshots, and %d of log are kept", state, written, g.recentSum)
	}
}
