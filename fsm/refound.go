package fsm

import (
	"maps"
	"slices"

	"carillon/job"
)

// Detach cuts the state loose from the cluster that it came from, for a restore or a recovery: all
// members but keep are removed, and nothing can be claimed until a Refound. It changes the state
// outside the log, so the caller must start a new log from a snapshot taken afterwards.
func (m *Machine) Detach(keep job.NodeID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, member := range m.state.Members() {
		if member.ID != keep {
			m.state.t.Cluster.drop(member)
		}
	}
	m.state.t.Cluster.Detached = true
}

// RestartHistory counts records from 1 again. A backup holds no history, and the new cluster would
// otherwise look for it. Like Detach, it changes the state outside the log.
func (m *Machine) RestartHistory() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state.t.Counters.Record = 0
}

// Refound ends a Detach. The old cluster may have started any firing up to now without this state
// knowing, so all of those are spent, and are recorded as unknown.
type Refound struct{}

func (Refound) kind() Kind { return kindRefound }

func (Refound) apply(st *step) Reply {
	if !st.Detached() {
		return Reply{}
	}
	const why = "the cluster was restored or recovered, and has no record of it"
	for _, f := range sorted(st.t.Flights) {
		st.closeFlight(f, job.Unknown, why)
	}
	through := st.second() + 1
	for shard := range Shards {
		for _, e := range slices.Collect(st.entriesIn(shard)) {
			st.lapse(e, through, job.Unknown, why)
			spent := *e
			spent.Ledger = e.Ledger.spend(Span{min(e.Ledger.Through, through), through})
			st.store(&spent)
		}
	}
	for _, node := range slices.Sorted(maps.Keys(st.t.Cluster.Departed)) {
		st.releaseScripts(node, "")
	}
	clear(st.t.Logins) // Some may have been signed out of since the backup.
	st.t.Cluster.Detached = false
	st.effects.Cluster, st.effects.Restored = true, true
	return Reply{}
}
