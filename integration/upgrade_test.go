package integration

import (
	"fmt"
	"testing"

	"carillon/fsm"
)

// tooOld is how the released binary ends its refusal of any newer format.
const tooOld = "install a newer carillon"

func TestAReleasedClusterUpgradesGoesBackAndFinishes(t *testing.T) {
	t.Parallel()
	released, current := releasedBinary(t), binary(t)
	r := startRollout(t, released)
	a, c := r.nodes[0], r.nodes[2]

	r.stage("all old", func() {
		r.write(r.follower(released))
		forceSnapshots(r.nodes...)
		r.wantBackupToOpen(a, current)
	})
	r.stage("mixed, with an old leader", func() {
		r.restart(current, r.follower(released))
		for _, program := range []string{current, released} {
			r.lead(released)
			r.write(r.follower(program))
		}
		r.wantStepToShowAsBroken(r.follower(current), r.follower(released))
		r.visit("new-guest", current)
		r.follower(released).cliFails("upgrade it first", "cluster", "upgrade", "finish")
	})
	r.stage("mixed, with a new leader", func() {
		r.restart(current, r.follower(released))
		for _, program := range []string{released, current} {
			r.lead(current)
			r.write(r.follower(program))
		}
		forceSnapshots(r.nodes...) // So the guest starts from a snapshot that the new binary wrote.
		r.visit("old-guest", released)
		r.follower(current).cliFails("upgrade it first", "cluster", "upgrade", "finish")
	})
	r.stage("all new", func() {
		r.restart(current, r.follower(released))
		r.write(r.follower(current))
		r.wantNewerThingsRefused()
		forceSnapshots(r.nodes...)
		r.wantBackupToOpen(a, released)
		a.wantStatusToSay("`carillon cluster upgrade finish` turns it on")
	})
	r.stage("back", func() {
		r.restart(released, r.nodes...)
		r.write(r.follower(released))
	})
	r.stage("forward again", func() { r.restart(current, r.nodes...) })
	r.stage("finished", func() {
		a.cli("cluster", "upgrade", "finish")
		for _, n := range r.nodes {
			wantSame(n, "the format version", n.status().Version, fsm.Version)
		}
		r.write(r.follower(current))
		r.wantNewerThingsToWork()
	})
	r.stage("the old binary is refused", func() {
		c.stop()
		c.binary = released
		c.wantRefusal(tooOld)
		c.binary = current
		c.start()
		wantNoJoinBy(released, a)
	})
	r.verify()
}

func wantNoJoinBy(program string, member *node) {
	member.t.Helper()
	n := newNode(member.t, "too-old").joining(member)
	n.binary = program
	n.wantRefusal(tooOld)
}

func TestANewClusterStartsAtTheNewestVersion(t *testing.T) {
	t.Parallel()
	released, founder := releasedBinary(t), newNode(t, "a").start()
	wantSame(founder, "the format version", founder.status().Version, fsm.Version)
	wantNoJoinBy(released, founder)
}

// newerBinary knows one more format, and pauses the cluster with a command of that format.
func newerBinary(t testing.TB) string {
	return newOverlay(t).add("../fsm", "standstill.go").
		replace("../codec/version.go", fmt.Sprint("const Version = ", fsm.Version), fmt.Sprint("const Version = ", fsm.Version+1)).
		replace("../fsm/command.go", "\tkindHello: ", "\tkindStandstill: {Version, decode[Standstill]},\n\tkindHello: ").
		replace("../service/cluster.go", "fsm.Pause{", "fsm.Standstill{").build()
}

func TestANewerCommandWaitsForTheUpgradeToFinish(t *testing.T) {
	t.Parallel()
	n := newNode(t, "a").start()
	n.stop()
	n.binary = newerBinary(t)
	n.start().cliFails("`carillon cluster upgrade finish`", "cluster", "pause")
	wantSame(n, "being paused", n.status().Paused, false)
	n.cli("cluster", "upgrade", "finish")
	n.cli("cluster", "pause")
	if status := n.status(); !status.Paused || status.Version != fsm.Version+1 {
		t.Errorf("after the newer command, the status is %+v", status)
	}
}
