package clustertest

import (
	"testing"

	"carillon/cluster/storage"
)

// Version1Folder returns the data folder of a new one-node cluster at format version 1, as a binary of
// that version would have founded it. A node that founds its own cluster starts at the newest.
func Version1Folder(t testing.TB) string {
	t.Helper()
	folder := storage.Folder(t.TempDir())
	identity, err := folder.OpenIdentity()
	if err == nil {
		err = folder.Reset(storage.NewKey())
	}
	if err == nil {
		err = folder.Bootstrap(identity.Get().Node)
	}
	if err == nil {
		err = identity.Update(func(self *storage.Identity) { self.Cluster = storage.NewID() })
	}
	if err != nil {
		t.Fatalf("founding a cluster at version 1: %v", err)
	}
	return string(folder)
}
