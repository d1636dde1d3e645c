package integration

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"carillon/web/api"
)

// These tests follow docs/operations.md, through the command line and under load.

func TestDrainPauseAndRemove(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3)
	a, b, c := nodes[0], nodes[1], nodes[2]
	w := startWorkload(a, 20).mix(nodes...)

	w.gently("drain", func() {
		b.cli("cluster", "drain", "a")
		c.cli("cluster", "drain", "b", "--json")
		a.cliFails("no other member is ready", "cluster", "drain", "c")
		a.cliFails("the members are", "cluster", "drain", "nobody")
		b.stop()
		b.start()
	})
	if m := a.member("b"); m.Shards != 0 || !m.Drained {
		t.Errorf("a drained node, after a restart: %+v", m)
	}
	w.gently("resume", func() {
		c.cli("cluster", "resume", "a")
		c.cli("cluster", "resume", "b")
		awaitSettled(t, nodes...)
	})

	w.gently("a short pause", func() {
		b.cli("cluster", "pause")
		c.wantStatusToSay("PAUSED")
		awaitQuiet(nodes...)
		before := w.requests()
		awaitSeconds(t, 2)
		if after := w.requests(); after != before {
			t.Errorf("%d requests came during a pause", after-before)
		}
		c.cli("cluster", "resume")
	})

	// The leader has the most to hand over.
	leader := leaderOf(nodes...)
	rest := slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return n == leader })
	w.gently("remove", func() {
		leader.stop()
		rest[0].cli("cluster", "remove", leader.name)
		leader.wantRefusal("was removed")
		rest[1].wantStatusToSay("add a third")
	})
	w.during("remove a running node", func() harm {
		rest[0].cli("cluster", "remove", rest[1].name)
		rest[1].awaitExit()
		return harm{killed: []string{rest[1].name}, removed: []string{rest[1].name}}
	})
	rest[0].cliFails("the only member", "cluster", "remove", rest[0].name)
	w.verify(rest[0])
}

func TestOneConfigurationFoundsAClusterThatThenMovesWhole(t *testing.T) {
	t.Parallel()
	keyFile := filepath.Join(t.TempDir(), "cluster.key")
	check(t, os.WriteFile(keyFile, []byte("a key that only this test uses\n"), 0o600))
	nodes := []*node{newNode(t, "a"), newNode(t, "b"), newNode(t, "c")}
	launchAll := func(join ...*node) {
		var addrs []string
		for _, n := range join {
			addrs = append(addrs, n.clusterAddr)
		}
		for _, n := range nodes {
			n.flags = []string{"--bootstrap-expect", "3", "--join", strings.Join(addrs, ","), "--cluster-key-file", keyFile}
			n.launch()
		}
		for _, n := range nodes {
			n.awaitReady()
		}
	}
	launchAll(nodes...)
	var keys []string
	eventually(t, "the administrator's key", func() bool {
		for _, n := range nodes {
			if key, err := os.ReadFile(filepath.Join(n.dir, "admin.key")); err == nil {
				keys = append(keys, strings.TrimSpace(string(key)))
			}
		}
		return len(keys) > 0
	})
	if len(keys) != 1 {
		t.Fatalf("%d nodes wrote an admin.key", len(keys))
	}
	for _, n := range nodes {
		n.key = keys[0]
	}
	awaitSettled(t, nodes...)
	w := startWorkload(nodes[0], 20)

	w.during("every address changes", func() harm {
		for _, n := range nodes {
			n.kill()
			n.move()
		}
		launchAll(nodes[1]) // One member's new address is enough.
		awaitSettled(t, nodes...)
		return harm{killed: []string{"a", "b", "c"}}
	})
	w.gently("one address changes", func() {
		nodes[0].stop()
		nodes[0].move()
		nodes[0].flags = nil
		nodes[0].start()
		awaitSettled(t, nodes...)
	})
	w.verify(nodes...)
}

func TestOneNodeGrowsToThree(t *testing.T) {
	t.Parallel()
	a := newNode(t, "a").start()
	w, nodes := startWorkload(a, 20), []*node{a}
	w.gently("a restart on another address", func() {
		a.stop()
		a.move()
		a.start()
	})
	for _, name := range []string{"b", "c"} {
		w.gently("join", func() {
			nodes = append(nodes, newNode(t, name).joining(a).start())
			awaitSettled(t, nodes...)
		})
	}
	a.wantStatusToSay("can lose 1 more voter")
	w.verify(nodes...)
}

func TestTheClusterKeyRotatesUnderLoad(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3)
	w := startWorkload(nodes[0], 20).mix(nodes...)
	outsider := newNode(t, "outsider").joining(nodes[0])
	var key string
	for _, n := range nodes[:2] {
		w.gently("key rotation", func() { key = must(n.api().RotateKey(t.Context()))(t) })
	}
	w.gently("key rotation", func() {
		out := nodes[2].cli("cluster", "rotate-key")
		for _, n := range nodes {
			saved := strings.TrimSpace(string(must(os.ReadFile(filepath.Join(n.dir, "cluster.key")))(t)))
			if saved == key || !strings.Contains(out, saved) {
				t.Errorf("the cluster.key of %s is not the new key", n.name)
			}
		}
	})
	outsider.wantRefusal("cluster key")
	w.gently("a restart with a stale key file", func() {
		nodes[1].stop()
		nodes[1].start()
	})
	w.gently("join", func() {
		nodes = append(nodes, newNode(t, "d").joining(nodes[1]).start())
		awaitSettled(t, nodes...)
	})
	w.verify(nodes...)
}

func TestReplacingEveryNodeLosesOnlySavedBodies(t *testing.T) {
	t.Parallel()
	nodes, target := startCluster(t, 3), newTarget(t)
	w := startWorkload(nodes[0], 20)
	saving := nodes[0].addJob(target.url("/"), everySecond, func(j *api.JobDetails) { j.SaveResponses = true })
	eventually(t, "a saved response", func() bool { return len(nodes[0].history(saving)) > 0 })
	early := nodes[0].history(saving)[0]

	for i, old := range slices.Clone(nodes) {
		if i == 1 {
			forceSnapshots(nodes...) // The first new node reads the past from the log. The others must copy it.
		}
		member := nodes[(i+1)%3]
		if i < 2 {
			w.gently("join, stop and remove", func() {
				nodes[i] = newNode(t, old.name+"2").joining(member).start()
				old.stop()
				member.cli("cluster", "remove", old.name)
			})
		} else {
			w.during("a new machine takes a dead one's name", func() harm {
				old.kill()
				nodes[i] = newNode(t, old.name).joining(member).start()
				eventually(t, "the old member to be retired", func() bool { return len(member.status().Members) == 3 })
				return harm{killed: []string{old.name}}
			})
		}
		awaitSettled(t, nodes...)
		nodes[i].awaitHistory()
	}
	w.verify(nodes...)
	item := must(nodes[2].api().HistoryItem(t.Context(), saving, early.Identifier))(t)
	if !item.Succeeded() || item.Node != early.Node || item.Lost == "" {
		t.Errorf("a run on a node that is gone: %+v", item)
	}
}
