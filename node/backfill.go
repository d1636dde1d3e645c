package node

import (
	"context"
	"time"

	"carillon/cluster"
	"carillon/fsm"
	"carillon/history"
)

const exportHistory cluster.Method[history.ExportRequest, history.Page] = "history"

const (
	copyEvery    = 5 * time.Second
	pagePatience = 30 * time.Second
	// hopelessRounds is how often every member must have had nothing to give before a gap is given up.
	// A member may itself be about to copy it from a third.
	hopelessRounds = 12
)

// copyHistory fills this node's gaps in history from its peers: it is new, was given a snapshot, or
// had to drop records.
func (n *Node) copyHistory(ctx context.Context) {
	var hopeless int
	var since uint64
	for ok := true; ok; ok = n.restored.wait(ctx, copyEvery) {
		through := fsm.Get(n.machine, (*fsm.State).LastRecord)
		allAnswered := n.copyFromPeers(ctx, through)
		if !allAnswered || len(n.history.Missing(through)) == 0 || n.history.Status().Problem != "" {
			hopeless = 0
			continue
		}
		if hopeless++; hopeless == 1 {
			since = through
		}
		if hopeless == hopelessRounds {
			n.log.Warn("no member holds a part of the history, so it is given up", "records", n.history.Missing(since))
			n.history.Forget(since)
			hopeless = 0
		}
	}
}

func (n *Node) copyFromPeers(ctx context.Context, through uint64) (allAnswered bool) {
	allAnswered = true
	for _, m := range fsm.Get(n.machine, (*fsm.State).Members) {
		if m.ID == n.Cluster.ID() || len(n.history.Missing(through)) == 0 {
			continue
		}
		if m.DownSince != 0 {
			allAnswered = false
			continue
		}
		err := n.history.CopyFrom(ctx, through, func(ctx context.Context, request history.ExportRequest) (history.Page, error) {
			ctx, cancel := context.WithTimeout(ctx, pagePatience)
			defer cancel()
			return exportHistory.Call(ctx, n.Cluster, m.ID, request)
		})
		if err != nil {
			allAnswered = false
			n.log.Debug("copying history failed, and will be tried again", "from", m.Name, "error", err)
		}
	}
	return allAnswered
}

// historyGap is the number of records that this node has yet to copy.
func (n *Node) historyGap() (records uint64) {
	for _, span := range n.history.Missing(fsm.Get(n.machine, (*fsm.State).LastRecord)) {
		records += span.To - span.From + 1
	}
	return records
}
