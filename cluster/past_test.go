package cluster

import (
	"os"
	"testing"

	"github.com/hashicorp/raft"

	"carillon/cluster/clustertest"
	"carillon/fsm"
	"carillon/job"
)

// setBack makes two members, and stops them with the voter's folder set back to before its last jobs.
// meanwhile runs after the copy is made.
func setBack(t *testing.T, meanwhile func(voter *site)) (voter, other *site) {
	sites := startCluster(t, 2)
	voter, other = sites[0], sites[1]
	voter.create("in the copy")
	expectJobs(t, 1, voter, other)
	old := copyOf(t, voter.config.DataDir)
	meanwhile(voter)
	voter.create("only in the original")
	expectJobs(t, 2, voter, other)
	voter.kill()
	voter.config.DataDir = old
	return voter, other
}

func (s *site) expectHalted(text string) {
	s.t.Helper()
	expectError(s.t, s.failure(), text)
	s.kill()
	_, err := Open(s.config, fsm.New())
	expectError(s.t, err, text)
}

func TestVoterThatWasSetBackHaltsBeforeItLeads(t *testing.T) {
	t.Parallel()
	voter, other := setBack(t, func(*site) {})
	voter.start().expectHalted("has newer entries")
	if voter.Stats().Elections != 0 {
		t.Error("it has led")
	}
	other.kill()
	check(t, Recover(other.config.DataDir, func([]job.Record) error { return nil }))
	expectJobs(t, 2, other.start().ready())
}

func TestMemberHaltsWhenItsLeaderHasLostEntries(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(*site){
		"with the entries in its log": func(*site) {},
		"with them in a snapshot":     func(s *site) { check(t, s.consensus.replica().Snapshot().Error()) },
	} {
		t.Run(name, func(t *testing.T) {
			voter, other := setBack(t, func(*site) {})
			stop(other)
			other.kill()
			voter.start().ready().create("another job with the same id")
			other.start().expectHalted("has lost entries")

			// Its log is as it was, and a recovery ends the halt.
			check(t, Recover(other.config.DataDir, func([]job.Record) error { return nil }))
			expectJobs(t, 2, other.start().ready())
		})
	}
}

func TestMemberHaltsWhenATermIsUsedAgain(t *testing.T) {
	t.Parallel()
	voter, other := setBack(t, func(voter *site) { voter.kill(); voter.start().ready() })
	other.kill()
	voter.start().ready()
	for voter.Stats().LastIndex < other.Stats().LastIndex {
		voter.create("in the same term and place")
	}
	voter.kill()
	voter.start().ready()
	other.start().expectHalted("another command")
}

func TestCopyFromBeforeTheClusterGrewHaltsAlone(t *testing.T) {
	t.Parallel()
	first := startCluster(t, 1)[0]
	old := copyOf(t, first.config.DataDir)
	b, c := newSite(t, "b", first).start(), newSite(t, "c", first).start()
	settled(t, first, b, c)
	first.kill()
	first.config.DataDir = old
	first.start().expectHalted("second leader")
	b.create("they go on")
	expectJobs(t, 1, b, c)
}

func TestOneOfThreeThatWasSetBackIsRepaired(t *testing.T) {
	t.Parallel()
	sites := startCluster(t, 3)
	old := copyOf(t, sites[0].config.DataDir)
	sites[0].create("only in the original")
	expectJobs(t, 1, sites...)
	sites[0].kill()
	sites[0].config.DataDir = old
	sites[0].start()
	settled(t, sites...)
	expectJobs(t, 1, sites...)
}

func TestTwoLeadersOfOneTermHaltTheirFollower(t *testing.T) {
	t.Parallel()
	other := startCluster(t, 2)[1]
	req := &raft.AppendEntriesRequest{RPCHeader: raft.RPCHeader{ID: []byte("second")}, Term: other.Stats().Term}
	expectError(t, other.consensus.replica().shim.AppendEntries("", raft.ServerAddress(other.id), withEntry(req), new(raft.AppendEntriesResponse)), "second leader")
	other.expectHalted("second leader")
}

// withEntry keeps a request from being taken for a heartbeat.
func withEntry(req *raft.AppendEntriesRequest) *raft.AppendEntriesRequest {
	req.PrevLogEntry, req.PrevLogTerm = 1, 1
	return req
}

func (s *site) clone() *site {
	clone := newSite(s.t, s.config.Name)
	clone.config.DataDir = copyOf(s.t, s.config.DataDir)
	return clone
}

func TestCloneHaltsAndItsOriginalGoesOn(t *testing.T) {
	t.Parallel()
	sites := startCluster(t, 2)
	for _, s := range sites {
		s.clone().start().expectHalted("a copy of this node's data folder")
	}
	sites[1].create("they go on")
	expectJobs(t, 1, sites...)
}

func TestCloneHaltsWhenItsOriginalIsStartedLater(t *testing.T) {
	t.Parallel()
	original := startCluster(t, 1)[0]
	original.kill()
	clone := original.clone().start().ready()
	original.start().ready()
	clone.expectHalted("a copy of this node's data folder")
}

func TestOnlyACopyGivesUpTheGap(t *testing.T) {
	t.Parallel()
	s := startCluster(t, 1)[0]
	id := s.create("a job")
	gapClosed := func() bool {
		s.start().ready()
		defer s.kill()
		return fsm.Get(s.machine, func(state *fsm.State) bool { return len(state.Job(id).Ledger.Spent) > 0 })
	}
	s.kill()
	renamed := t.TempDir() + "/renamed"
	check(t, os.Rename(s.config.DataDir, renamed))
	s.config.DataDir, s.config.ClusterAddr = renamed, clustertest.FreeAddr(t)
	if gapClosed() {
		t.Fatal("a folder that was renamed was taken for a copy")
	}
	// A copy that is written over the old files keeps their inodes.
	check(t, rewrite(func(same []byte) []byte { return same })(renamed+"/storage.key"))
	if !gapClosed() {
		t.Fatal("a copy was not noticed")
	}
}
