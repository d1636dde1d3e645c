package cluster

import (
	"time"

	"carillon/cluster/internal/wait"
)

// RestoredNotice is what the log and the status say until a restored cluster is resumed.
const RestoredNotice = "this cluster was restored or recovered, and is PAUSED: no job fires and no alert is sent. " +
	"Make sure that the old cluster is stopped for good, then run `carillon cluster resume`"

// logNotices repeats in the log what keeps this node from working, for as long as that lasts.
func (m *membership) logNotices() {
	behindSince := time.Now()
	for delay := time.Duration(0); wait.Pause(m.life, delay, nil); delay = time.Second {
		if m.roster().awaitsResume {
			m.log.WarnThrottled(RestoredNotice)
		}
		if m.ready() || m.leaving.Load() || m.consensus.term().leader == "" {
			behindSince = time.Now()
		}
		if behind := time.Since(behindSince); behind > maxLag {
			m.log.WarnThrottled("this node has not caught up with its leader, and takes no work; if this lasts, check the link between them, and the disk",
				"for", behind.Round(time.Second), "received", m.consensus.replica().LastIndex(), "applied", m.consensus.applied.Index())
		}
	}
}
