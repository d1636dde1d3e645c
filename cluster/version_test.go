package cluster

import (
	"bytes"
	"testing"

	"carillon/cluster/clustertest"
	"carillon/cluster/peer"
	"carillon/fsm"
	"carillon/job"
)

func expectVersion(t *testing.T, want int, sites ...*site) {
	t.Helper()
	for _, s := range sites {
		check(t, s.Barrier(deadline(t)))
		if s.version() != want {
			t.Fatalf("%s is at version %d, want %d", s.Name(), s.version(), want)
		}
	}
}

// greetAsVersion1 has a node whose binary knows only version 1 connect to the site.
func greetAsVersion1(t *testing.T, s *site) error {
	net, err := peer.Listen(t.Context(), peer.Config{
		Node: "old", Addr: clustertest.FreeAddr(t), Keys: s.net.Keys(), Versions: peer.Versions{Oldest: 1, Newest: 1},
		Dial: s.dial, Log: s.log, ClusterID: func() string { return "" }, OnForbidden: func(error) {},
	})
	check(t, err)
	defer net.Close()
	_, err = net.Greet(deadline(t), s.Addr())
	return err
}

func TestNewClusterStartsAtTheNewestVersion(t *testing.T) {
	t.Parallel()
	first := newSite(t, "first")
	// The founder stops before it has ever led, so only founding itself can have set the version.
	check(t, first.open().Close())
	first.start().ready()
	expectVersion(t, fsm.Version, first, newSite(t, "second", first).start())
	expectCode(t, greetAsVersion1(t, first), job.CodeForbidden)
}

func TestOldClusterKeepsItsVersionUntilTheUpgradeIsFinished(t *testing.T) {
	t.Parallel()
	first := newSite(t, "first")
	first.config.DataDir = clustertest.Version1Folder(t)
	first.start().ready()
	second := newSite(t, "second", first).start().ready()
	expectVersion(t, 1, first, second)
	check(t, greetAsVersion1(t, first))

	if version, err := second.FinishUpgrade(deadline(t), fsm.Actor{}); version != fsm.Version {
		t.Fatalf("the version is %d; %v", version, err)
	}
	expectVersion(t, fsm.Version, first, second)
	expectError(t, greetAsVersion1(t, first), "install a newer carillon")
}

func TestRestoreAndRecoverKeepTheVersion(t *testing.T) {
	t.Parallel()
	for version, dataDir := range map[int]string{1: clustertest.Version1Folder(t), fsm.Version: t.TempDir()} {
		s, restored := newSite(t, "recovered"), newSite(t, "restored")
		s.config.DataDir = dataDir
		var backup bytes.Buffer
		check(t, s.start().ready().Backup(deadline(t), &backup))
		s.kill()
		check(t, Restore(restored.config.DataDir, &backup))
		check(t, Recover(dataDir, func([]job.Record) error { return nil }))
		expectVersion(t, version, s.start().ready(), restored.start().ready())
	}
}
