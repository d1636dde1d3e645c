package cluster

import (
	"testing"

	"carillon/cluster/peer"
)

func TestEmptiedFounderFoundsNoSecondCluster(t *testing.T) {
	t.Parallel()
	for name, size := range map[string]int{"the others have a leader": 3, "they have none": 2} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sites := startCluster(t, size)
			founder := sites[0]
			founder.kill()
			founder.config.DataDir, founder.config.FoundingDelay = t.TempDir(), testTimeout
			expectError(t, founder.start().failure(), "Start it with --join")
			founder.kill()
			if founder.clusterID() != "" {
				t.Fatal("it has founded a cluster")
			}
			if size == 3 {
				founder.config.Join, founder.config.KeyFile = []string{sites[1].Addr()}, sites[1].KeyPath()
				founder.start()
				settled(t, sites...)
			}
		})
	}
}

func TestFounderHaltsWhenItsOldPeersComeBack(t *testing.T) {
	t.Parallel()
	key := keyFile(t, string(peer.NewKey()))
	for _, foundersKey := range []string{"", key} {
		sites := startCluster(t, 2, func(s *site) { s.config.KeyFile = key })
		founder, other := sites[0], sites[1]
		founder.kill()
		other.kill()
		founder.config.DataDir, founder.config.KeyFile = t.TempDir(), foundersKey
		founder.start().ready()
		other.start()
		founder.expectHalted("Empty its data folder")
	}
}

func TestClusterInUseIsNotHaltedByAStranger(t *testing.T) {
	t.Parallel()
	s, stranger := startCluster(t, 1)[0], startCluster(t, 1)[0]
	s.create("in use")
	stranger.net.Directory.Report("gone", s.Addr())
	stranger.net.Seek(deadline(t), "gone")
	s.create("still in use")
}
