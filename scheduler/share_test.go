package scheduler

import (
	"slices"
	"strings"
	"testing"
	"time"

	"carillon/fsm"
	"carillon/job"
)

const heavy job.UserID = 2

// crowd gives a lone node every shard, and the heavy user n jobs with ids from 100.
func (w *world) crowd(n int, cron string) {
	all := make([]int, fsm.Shards)
	for shard := range all {
		all[shard] = shard
	}
	w.commit(fsm.Assign{Moves: map[job.NodeID][]int{w.nodes[0].id: all}})
	var op fsm.PutJobs
	for id := range job.ID(n) {
		j := job.New()
		j.ID, j.User, j.Group, j.Timeout, j.Schedule.Cron = 100+id, heavy, job.StandardGroup, 3600, cron
		j.SwitchOn()
		op.Puts = append(op.Puts, fsm.Put{Job: &j})
	}
	if reply := w.commit(op); reply.Err != nil {
		w.t.Fatal(reply.Err)
	}
}

// onRecord counts, for each planned second of a job since the world began, the entries that cover it.
func (w *world) onRecord(id job.ID) (covered map[int64]int, entries int) {
	covered = map[int64]int{}
	for _, run := range w.history {
		if run.Job.ID == id {
			entries++
			for back := range max(run.Count, 1) {
				covered[run.Planned-back-epoch.Unix()]++
			}
		}
	}
	return covered, entries
}

func TestFiringsThatWaitForSocketsEndOnRecordAndDoNotPileUp(t *testing.T) {
	const jobs, seconds, allowed = 20, 200, 65
	w := newWorld(t, 1, 1)
	w.starved = heavy
	w.crowd(jobs, "* * * * * *")
	w.put(1, "* * * * * *")
	for second := range int64(seconds) {
		w.until(float64(second) + 0.5)
		if held := len(w.nodes[0].core.granted); held > jobs*10 {
			t.Fatalf("after %d s, %d claims are held", second, held)
		}
		if covered, _ := w.onRecord(100); second > allowed && covered[second-allowed] != 1 {
			t.Fatalf("after %d s, firing %d has %d entries: %s", second, second-allowed, covered[second-allowed], w.story(100))
		}
	}
	if _, entries := w.onRecord(100); entries > seconds/3 {
		t.Errorf("the missed firings are not in stretches: %s", w.story(100))
	}
	if len(w.sent) != seconds-1 || slices.ContainsFunc(w.sent, func(s send) bool { return !s.at.Equal(time.Unix(s.planned, 0)) }) {
		t.Errorf("the other user's job was not always on time: %s", w.story(1))
	}

	w.starved = -1
	w.until(seconds + 70.5)
	covered, _ := w.onRecord(100)
	for second := range int64(seconds + 70) {
		if covered[second+1] != 1 {
			t.Fatalf("with sockets again, firing %d has %d entries: %s", second+1, covered[second+1], w.story(100))
		}
	}
	if !strings.Contains(w.story(100), "ran@270") {
		t.Errorf("the job has not come back: %s", w.story(100))
	}
}

func TestAFiringThatWaitsForASocketIsKeptForItsCatchUpTime(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.starved = heavy
	w.crowd(2, "@hourly")
	w.until(200)
	w.starved = -1
	w.until(300)
	w.want(100, "ran@60")
}

func TestAStuckBurstIsBoundedAndShutsNobodyOut(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.starved = heavy
	w.crowd(window+2*claimSize, "@hourly")
	w.commit(fsm.PutGroups{Groups: []job.Group{{ID: 2, Limits: job.Limits{MaxTimeout: 5, DefaultTimeout: 5, Priority: -1}}}})
	const others = 2 * headStart // Half of them come after all of the heavy user's.
	for id := range job.ID(others) {
		w.put(100_000+id, "@hourly", func(j *job.Job) { j.Group = 2 })
	}
	w.until(62)
	if held := len(w.nodes[0].core.granted); held != window || len(w.sent) != others {
		t.Errorf("%d claims are held, and %d of the other user's %d jobs have fired", held, len(w.sent), others)
	}
}

func TestAResultDoesNotWaitForTheEndOfAnotherUsers(t *testing.T) {
	c := newCore(Config{Machine: fsm.New()})
	var n news
	for id := range job.RunID(maxResults) {
		n.runs = append(n.runs, &job.Run{ID: id + 1, User: heavy})
	}
	n.runs = append(n.runs, &job.Run{ID: maxResults + 1, User: 1})
	c.collect(&n, epoch)
	if c.room(c.shares.of(heavy)) > 0 || c.room(c.shares.of(1)) == 0 {
		t.Error("the results that wait should hold back the heavy user's claims, and only those")
	}
	first := c.reports.next("a", epoch.Add(time.Second), 0)
	if !slices.ContainsFunc(first.Runs, func(run job.Run) bool { return run.User == 1 }) {
		t.Error("the first report has only the heavy user's results")
	}
	rest := slices.DeleteFunc(c.reports.unreported(), func(run job.Run) bool { return run.User != heavy })
	if len(rest) != maxResults || !slices.IsSortedFunc(rest, func(a, b job.Run) int { return int(a.ID - b.ID) }) {
		t.Errorf("%d of the heavy user's results are left, or they are out of order", len(rest))
	}
}

func TestARunThatIsOverSkipsNothingWhileItsResultIsHeldUp(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.reportDelay = 2200 * time.Millisecond
	w.put(1, "@every 2s", skipOverlap)
	w.until(9.5)
	w.want(1, "ran@2 ran@4 ran@6")
}
