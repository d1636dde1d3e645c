package node

import (
	"context"
	"slices"
	"sync"
	"time"

	"carillon/fsm"
	"carillon/job"
	"carillon/notify"
)

// Master is the master of a cron-job.org site whose nodes this cluster replaces.
type Master interface {
	notify.Site
	Groups(context.Context) ([]job.Group, error)
	ReportStats(ctx context.Context, nodeID int32, minute time.Time, jobs int64, meanJitterMs float64) error
}

const (
	groupsEvery = time.Minute
	masterRetry = 5 * time.Second
	statsEvery  = 10 * time.Second
)

// followSite copies the site's user groups into the replicated state, on the leader. Firing reads only
// that copy, so it never waits for the master.
func (n *Node) followSite(ctx context.Context) {
	master := n.config.Master
	on := master != nil
	for wait := time.Duration(0); on != fsm.Get(n.machine, (*fsm.State).Site) && pause(ctx, wait); wait = time.Second {
		_, _ = n.Cluster.Propose(ctx, fsm.SetSite{On: on}) // The state shows whether it worked.
	}
	reachable := true
	for wait := time.Duration(0); master != nil && pause(ctx, wait); {
		err := n.copyGroups(ctx, master)
		if err != nil && reachable && ctx.Err() == nil {
			n.log.Warn("cannot get the user groups from the master; the last ones stay", "error", err)
		}
		if reachable, wait = err == nil, groupsEvery; !reachable {
			wait = masterRetry
		}
	}
}

func (n *Node) copyGroups(ctx context.Context, master Master) error {
	groups, err := master.Groups(ctx)
	if err != nil {
		return err
	}
	var gone []job.GroupID
	var changed []job.Group
	n.machine.Read(func(st *fsm.State) {
		for _, old := range st.Groups() {
			listed := slices.ContainsFunc(groups, func(g job.Group) bool { return g.ID == old.ID })
			if !listed && old.ID.OfSite() && old.ID != job.ChronosGroup {
				gone = append(gone, old.ID)
			}
		}
		for _, g := range groups {
			old, _ := st.Group(g.ID)
			g.Revision = old.Revision
			if g != old && g.ID.OfSite() {
				changed = append(changed, g)
			}
		}
	})
	for _, id := range gone {
		_, _ = n.Cluster.Propose(ctx, fsm.DeleteGroup{Group: id}) // One that a user or a job is in stays, with its last limits.
	}
	if len(changed) > 0 {
		_, err = n.Cluster.Propose(ctx, fsm.PutGroups{Groups: changed})
	}
	return err
}

// siteStats adds up this node's runs by planned minute. The master adds up the nodes' reports.
type siteStats struct {
	mu sync.Mutex
	// minutes is nil unless there is a master to tell.
	minutes map[int64]minuteStats
}

type minuteStats struct{ runs, jitter int64 }

func (s *siteStats) count(self job.NodeID, runs []job.Run) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := 0; s.minutes != nil && i < len(runs); i++ {
		if run := &runs[i]; run.Node == self && run.Outcome == job.Ran && run.Attempt == 0 && run.Trigger <= job.Manual && run.Kind() == job.HTTP {
			sum := s.minutes[run.Planned/60]
			s.minutes[run.Planned/60] = minuteStats{sum.runs + 1, sum.jitter + run.Jitter()}
		}
	}
}

func (s *siteStats) take() map[int64]minuteStats {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := s.minutes
	s.minutes = map[int64]minuteStats{}
	return taken
}

func (n *Node) reportStats(ctx context.Context) {
	for ok := n.config.Master != nil; ok; ok = pause(ctx, statsEvery) {
		for minute, sum := range n.stats.take() {
			mean := float64(sum.jitter) / float64(sum.runs)
			if err := n.config.Master.ReportStats(ctx, n.config.MasterNodeID, time.Unix(minute*60, 0), sum.runs, mean); err != nil {
				n.log.Debug("cannot report statistics to the master", "error", err)
			}
		}
	}
}
