package integration

import (
	"fmt"
	"testing"

	"carillon/fsm"
)

// newerBinary knows one more format, and pauses the cluster with a command of that format.
func newerBinary(t testing.TB) string {
	return newOverlay(t).add("../fsm", "standstill.go").
		replace("../fsm/command.go", fmt.Sprint("const Version = ", fsm.Version), fmt.Sprint("const Version = ", fsm.Version+1)).
		replace("../fsm/command.go", "\tkindHello: ", "\tkindStandstill: {Version, decode[Standstill]},\n\tkindHello: ").
		replace("../service/cluster.go", "fsm.Pause{", "fsm.Standstill{").build()
}

func TestRollingUpgradeAndGoingBack(t *testing.T) {
	t.Parallel()
	older, newer := binary(t), newerBinary(t)
	nodes := startCluster(t, 3)
	a, b, c := nodes[0], nodes[1], nodes[2]
	w := startWorkload(a, 100)
	roll := func(kind, program string, some ...*node) {
		for _, n := range some {
			w.gently(kind, func() {
				n.stop()
				n.binary = program
				n.start()
			})
			// Whatever the mix, what one node writes the others read.
			id := n.addJob("http://127.0.0.1/", "@yearly", switchedOff)
			for _, other := range nodes {
				must(other.api().Job(t.Context(), id))(t)
			}
		}
	}
	needsFormat := fmt.Sprint("format version ", fsm.Version+1)

	roll("rolling upgrade", newer, a, b)
	a.cliFails("upgrade it first", "cluster", "upgrade", "finish")
	a.cliFails(needsFormat, "cluster", "pause")
	roll("rolling upgrade", newer, c)
	a.wantStatusToSay("`carillon cluster upgrade finish` turns it on")
	a.cliFails(needsFormat, "cluster", "pause")

	forceSnapshots(nodes...) // The older program must read the newer one's snapshots too.
	roll("going back", older, nodes...)
	roll("rolling upgrade", newer, nodes...)
	w.gently("upgrade finish", func() {
		b.cli("cluster", "upgrade", "finish")
		b.cli("cluster", "pause")
		for _, n := range nodes {
			if status := n.status(); !status.Paused || status.Version != fsm.Version+1 {
				t.Errorf("after the newer command, %s shows %+v", n.name, status)
			}
		}
		b.cli("cluster", "resume")
	})

	w.gently("an older binary is refused", func() {
		c.stop()
		c.binary = older
		c.wantRefusal(needsFormat)
		newNode(t, "d").joining(a).wantRefusal(needsFormat)
		c.binary = newer
		c.start()
	})
	awaitSettled(t, nodes...)
	w.verify(nodes...)
}
