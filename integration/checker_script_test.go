package integration

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"carillon/job"
	"carillon/web/api"
)

// verifyScript judges the cluster-scoped script as any job. Its own notes of its starts stand for the target's log.
func (s *site) verifyScript() {
	t := s.t
	var id job.ID
	for _, n := range must(s.members[0].api().Files(t.Context()))(t).Nodes {
		id = n.Jobs[0].JobID
	}
	eventually(t, "the agent's last results", func() bool { return len(must(s.members[0].api().Attempts(t.Context(), id))(t)) == 0 })
	script := record{id: int64(id), history: agreedHistory(id, s.nodes()...)}
	for note := range strings.FieldsSeq(string(must(os.ReadFile(filepath.Join(s.scripts, "runs")))(t))) {
		parts := strings.Split(note, "/")
		planned, began := must(strconv.ParseInt(parts[1], 10, 64))(t), time.Unix(0, must(strconv.ParseInt(parts[2], 10, 64))(t))
		if parts[0] == s.agent.name {
			script.sent = append(script.sent, s.agentStart(planned, began))
		} else {
			script.sent = append(script.sent, s.scriptStart(parts[0], planned, script.history))
		}
	}
	onAgent := countOf(script.sent, func(start sending) bool { return start.node == s.agent.name })
	s.work.mu.Lock()
	defer s.work.mu.Unlock()
	ev := s.work.evidence
	ev.records = []record{script}
	for _, entry := range script.history {
		ev.alerted[entry.JobLogID] = true // The evidence holds only the alerts of the workload's own jobs.
	}
	t.Logf("the script started %d times, %d of them on the agent, and has %d history entries", len(script.sent), onAgent, len(script.history))
	for _, complaint := range ev.judge().complaints() {
		t.Error("the script:", complaint)
	}
}

// scriptStart describes one start. The script cannot read its node's clock, so the time is history's if that has one.
func (s *site) scriptStart(machine string, planned int64, history []api.HistoryItem) sending {
	at := time.Unix(planned, 0)
	ranThere := func(entry api.HistoryItem) bool {
		return entry.Ran() && entry.DatePlanned == planned && entry.Node == machine
	}
	if i := slices.IndexFunc(history, ranThere); i >= 0 {
		at = at.Add(time.Duration(history[i].Jitter) * time.Millisecond)
	}
	// Its clock may have been set back between the last look at it and the start of the process.
	m := s.all[slices.IndexFunc(s.all, func(m *host) bool { return m.name == machine })]
	allowed := slices.MaxFunc([]time.Time{at, m.clock.latest(at)}, time.Time.Compare)
	return sending{planned: planned, at: at, ended: at, senderTime: allowed, node: machine}
}
