package node

import (
	"context"
	"time"

	"carillon/fsm"
	"carillon/job"
)

const slowEvery = 500 * time.Millisecond

// watchSlowRuns is the leader's duty to notice runs that take longer than their jobs allow for.
func (n *Node) watchSlowRuns(ctx context.Context) {
	due := func(st *fsm.State) bool { return st.SlowRunDue(time.Now().UnixMilli()) }
	for pause(ctx, slowEvery) {
		// A new leader first lets the results land that have been waiting for one.
		for fsm.Get(n.machine, due) && n.Cluster.MayBlame(ctx) {
			reply, err := n.Cluster.Propose(ctx, fsm.NoteSlowRuns{})
			if err != nil || n.Cluster.WaitApplied(ctx, reply.Index) != nil {
				break // The next look finds what is left.
			}
		}
	}
}

// reportSlowScript passes on word of an ordinary script's slow run. Format version 1 would take it for a result.
func (n *Node) reportSlowScript(run job.Run) {
	if fsm.Get(n.machine, (*fsm.State).Version) >= 2 {
		n.scheduler.Record(run, nil)
	}
}
