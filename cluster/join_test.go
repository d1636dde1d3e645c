package cluster

import "testing"

func TestSmoke(t *testing.T) {
	sites := startCluster(t, 3)
	for _, s := range sites {
		check(t, s.Barrier(deadline(t)))
	}
	sites[0].kill()
	sharing(t, sites[1:]...)
	sites[0].start()
	settled(t, sites...)
	t.Logf("%+v", sites[0].Status(deadline(t)))
}
