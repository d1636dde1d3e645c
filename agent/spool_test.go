package agent

import (
	"log/slog"
	"os"
	"strings"
	"testing"

	"carillon/agent/wire"
	"carillon/job"
)

func openTestSpool(t *testing.T, dir string, process uint64) *spool {
	s, err := openSpool(dir, process, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func resultOf(file string, planned int64, status job.Status) wire.Result {
	return wire.Result{File: file, Run: job.Run{Planned: planned, Result: job.Result{Status: status}}}
}

func drain(s *spool) (batches []batch) {
	for s.len() > 0 {
		b := s.next()
		s.forget(b, nil)
		batches = append(batches, b)
	}
	return batches
}

func TestResultsOutlastARestartInOrderAndByProcess(t *testing.T) {
	dir := t.TempDir()
	first := openTestSpool(t, dir, 1)
	for planned := range int64(3) {
		first.add(resultOf("/a", planned, job.OK))
	}
	if err := os.WriteFile(first.path(first.items[1]), []byte("torn"), 0o600); err != nil {
		t.Fatal(err)
	}
	second := openTestSpool(t, dir, 2)
	second.add(resultOf("/a", 3, job.OK))
	if !second.hasEarlier() {
		t.Error("it sees nothing of the earlier process")
	}
	got := drain(second)
	if len(got) != 2 || got[0].process != 1 || len(got[0].results) != 2 || got[0].results[1].Run.Planned != 2 || got[1].process != 2 {
		t.Errorf("the batches are %+v", got)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 || second.bytes != 0 {
		t.Errorf("%v and %d bytes are left", left, second.bytes)
	}
}

func TestAFullSpoolCountsWhatItDropsAndKeepsGrantedRuns(t *testing.T) {
	dir := t.TempDir()
	s := openTestSpool(t, dir, 1)
	s.most = 2
	for planned := range int64(10) {
		s.add(resultOf("/a", 100+planned, []job.Status{job.OK, job.FailedOther}[planned%2]))
	}
	s.add(resultOf("/b", 110, job.OK))
	s.add(wire.Result{Run: job.Run{ID: 7}})

	got := drain(openTestSpool(t, dir, 2))[0].results
	if len(got) != 5 || got[4].Run.ID != 7 || got[3].File != "/b" || got[3].Run.Outcome != job.Unknown {
		t.Fatalf("the results are %+v", got)
	}
	if run := got[2].Run; run.Outcome != job.Unknown || run.First != 102 || run.Planned != 109 || run.Count != 8 || !strings.Contains(run.Text, "4 of the 8") {
		t.Errorf("the dropped ones are on record as %+v", run)
	}
}

func TestACountThatHasBeenSentIsNotChanged(t *testing.T) {
	s := openTestSpool(t, t.TempDir(), 1)
	s.mostBytes = 0
	s.add(resultOf("/a", 1, job.OK))
	sent := s.next()
	s.add(resultOf("/a", 2, job.OK))
	s.forget(sent, nil)
	if rest := s.next().results; len(rest) != 1 || rest[0].Run.Planned != 2 || rest[0].Run.Count != 0 {
		t.Errorf("what is left is %+v", rest)
	}
}

func TestAResultThatCannotBeSavedIsStillDelivered(t *testing.T) {
	s := openTestSpool(t, t.TempDir(), 1)
	if err := os.Remove(s.dir); err != nil {
		t.Fatal(err)
	}
	s.add(resultOf("/a", 1, job.OK))
	if got := drain(s); len(got) != 1 || len(got[0].results) != 1 {
		t.Errorf("the batches are %+v", got)
	}
}
