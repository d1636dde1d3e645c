package scheduler

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"carillon/fsm"
	"carillon/job"
)

const (
	firstDestined job.ID = 100
	atSecond5            = "5 59 * * * *"
)

// newLimitedWorld has the destination of simQueue, with the given limits.
func newLimitedWorld(t testing.TB, concurrency int32, rate float64) *world {
	w := newWorld(t, 1, 3)
	w.limit(concurrency, rate)
	return w
}

func (w *world) limit(concurrency int32, rate float64) {
	w.commit(fsm.Upgrade{To: fsm.Version})
	d := job.Destination{User: simQueue.User, Name: simQueue.Destination, Concurrency: concurrency, Rate: rate}
	if old := fsm.Get(w.leader, func(st *fsm.State) *job.Destination { return st.Destination(d.User, d.Name) }); old != nil {
		d.Revision = old.Revision
	}
	if reply := w.commit(fsm.PutDestination{Destination: d}); reply.Err != nil {
		w.t.Fatal(reply.Err)
	}
}

func viaDestination(j *job.Job) { j.Destination = simQueue.Destination }

func (w *world) putDestined(n int, cron string, edits ...func(*job.Job)) {
	for i := range job.ID(n) {
		w.put(firstDestined+i, cron, append(edits, viaDestination)...)
	}
}

// mostWithin is the greatest number of requests that the target got within any such span.
func (w *world) mostWithin(span time.Duration) (most int) {
	first := 0
	for last, s := range w.sent {
		for s.at.Sub(w.sent[first].at) >= span {
			first++
		}
		most = max(most, last-first+1)
	}
	return most
}

func (w *world) countOutcomes() map[job.Outcome]int {
	counts := map[job.Outcome]int{}
	for _, run := range w.history {
		counts[run.Outcome]++
	}
	return counts
}

func (w *world) wantAllRanInOrder(n int) {
	w.t.Helper()
	if counts := w.countOutcomes(); counts[job.Ran] != n || len(counts) != 1 || len(w.sent) != n {
		w.t.Fatalf("%d were sent, and history has %v; want %d runs", len(w.sent), counts, n)
	}
	// Claims that are on their way together may overtake each other, so it is the runs' ids that give the order.
	turns := map[job.ID]job.RunID{}
	for id, run := range w.history {
		turns[run.Job.ID] = id
	}
	if !slices.IsSortedFunc(w.sent, func(a, b send) int { return int(turns[a.job] - turns[b.job]) }) {
		w.t.Error("they did not start in order")
	}
}

func TestAQueueKeepsItsDestinationBusyAndMissesNothing(t *testing.T) {
	for _, c := range []struct {
		jobs, concurrency int
		rate              float64
		runTime, ideal    time.Duration
	}{
		{3000, 20, 0, 100 * time.Millisecond, 15 * time.Second},
		{3000, 4, 0, 20 * time.Millisecond, 15 * time.Second},
		{300, 1, 0, 3 * time.Second, 15 * time.Minute}, // Far beyond the catch-up time.
		{3000, 0, 200, time.Second, 15 * time.Second},
		{30, 0, 0.1, 20 * time.Millisecond, 5 * time.Minute},
		{300, 5, 100, 250 * time.Millisecond, 15 * time.Second},
	} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			w := newLimitedWorld(t, int32(c.concurrency), c.rate)
			w.runTime = c.runTime
			w.putDestined(c.jobs, atSecond5)
			w.run(5*time.Second + c.ideal*5/4 + c.runTime)
			w.wantAllRanInOrder(c.jobs)
			if open := w.mostWithin(c.runTime); c.concurrency > 0 && open != c.concurrency {
				t.Errorf("%d were open at once", open)
			}
		})
	}
}

func TestQueuedRunsAreSkippedRefusedAndCancelledOnRecord(t *testing.T) {
	w := newLimitedWorld(t, 1, 0)
	w.runTime = time.Hour
	forAnHour := func(j *job.Job) { j.Timeout = 3600 }
	w.put(1, "1 59 * * * *", viaDestination, forAnHour)
	w.put(2, "2-4 59 * * * *", viaDestination, func(j *job.Job) { j.SkipOverlap = true })
	w.put(3, "* * * * * *", viaDestination)
	w.until(102.5)
	w.want(2, "skipped@3 skipped@4")
	w.want(3, "refused@101 refused@102")
	for _, run := range w.history {
		if run.Outcome == job.Refused && !strings.Contains(run.Text, "no room in the queue of api") {
			t.Errorf("the refusal says %q", run.Text)
		}
	}
	w.commit(fsm.Cancel{User: 1, Job: 2})
	w.want(2, "cancelled@2 skipped@3 skipped@4")

	// What is switched off leaves the queue although there is no place.
	w.put(3, "* * * * * *", viaDestination, func(j *job.Job) { j.Enabled = false })
	w.run(5 * time.Second)
	if counts := w.countOutcomes(); len(w.flights(true)) > 0 || counts[job.Cancelled] != 101 || len(w.sent) != 1 {
		t.Errorf("%d wait and %d were sent; history has %v", len(w.flights(true)), len(w.sent), counts)
	}
}

func TestAQueueFollowsChangesToItsDestinationAndJobs(t *testing.T) {
	w := newLimitedWorld(t, 1, 0)
	w.runTime = 4 * time.Second
	w.put(1, atSecond5, viaDestination)
	w.put(2, atSecond5, viaDestination)
	w.putDestined(8, atSecond5)
	w.until(6)
	w.put(2, atSecond5)
	w.until(7)
	if len(w.sent) != 2 {
		t.Fatalf("%d were sent after a job left the destination", len(w.sent))
	}
	for _, step := range [][2]int{{3, 4}, {0, 10}} {
		w.limit(int32(step[0]), 0)
		if w.run(500 * time.Millisecond); len(w.flights(false)) != step[1] {
			t.Errorf("%d are running under a concurrency of %d", len(w.flights(false)), step[0])
		}
	}
}

func TestADeadNodesPlacesComeFreeSoonAndASilentOnesAtTheTimeout(t *testing.T) {
	for dead, pause := range map[bool][2]time.Duration{true: {time.Second, 2 * time.Second}, false: {34 * time.Second, 36 * time.Second}} {
		w := newLimitedWorld(t, 5, 0)
		w.runTime = 100 * time.Millisecond
		w.putDestined(200, atSecond5, func(j *job.Job) { j.Timeout = 30 })
		w.until(6.05)
		owner, others := w.owner(firstDestined)
		if owner.frozen = true; dead {
			owner.kill()
		}
		before := len(w.sent)
		w.assign(others...)
		w.until(60)
		if took := w.sent[before].at.Sub(w.sent[before-1].at); took < pause[0] || took > pause[1] {
			t.Errorf("dead: %v; the queue stood still for %v", dead, took)
		}
		if counts := w.countOutcomes(); counts[job.Ran]+counts[job.Unknown] != 200 || counts[job.Unknown] > 15 {
			t.Errorf("dead: %v; history has %v", dead, counts)
		}
	}
}

func TestLimitsHoldThroughSimulatedFaults(t *testing.T) {
	simulateEach(t, *schedules/10, func(w *world) {
		concurrency, rate := w.rand.Int32N(4), []float64{0, 2, 10}[w.rand.IntN(3)]
		w.limit(concurrency, rate)
		w.runTime = []time.Duration{20 * time.Millisecond, 300 * time.Millisecond, 2 * time.Second}[w.rand.IntN(3)]
		leastOnce := w.rand.IntN(3) == 0
		const jobs = 12
		w.putDestined(jobs, "*/10 * * * * *", func(j *job.Job) { j.AtLeastOnce = leastOnce })
		for range 6 {
			w.run(w.upTo(12 * time.Second))
			w.fault(faultsOfNodes)
		}
		w.heal()
		w.run(15 * time.Second)
		end := w.now.Unix() - 1
		w.run(5 * time.Minute)

		if starts := w.mostWithin(time.Second); rate > 0 && float64(starts) > rate {
			w.t.Errorf("%d started in a second, under a rate of %v", starts, rate)
		}
		sends := w.sends()
		for id := range job.ID(jobs) {
			for _, f := range w.planned(firstDestined+id, epoch.Unix(), end) {
				if outcomes := w.outcomes(f); len(outcomes) == 0 || sends[f] > 1 && !leastOnce || sends[f] > 0 && outcomes[0] == job.Missed && !leastOnce {
					w.t.Errorf("%+v was sent %d times, and history says %v", f, sends[f], outcomes)
				}
			}
		}
		// A run that a shutdown has broken off takes up no place.
		w.sent = slices.DeleteFunc(w.sent, func(s send) bool { return slices.Contains(w.outcomes(s.firing), job.Cancelled) })
		if open := w.mostWithin(w.runTime); concurrency > 0 && open > int(concurrency) {
			w.t.Errorf("%d were open at once, under a concurrency of %d", open, concurrency)
		}
	})
}

func TestARotatedSecretGovernsTheNextFiring(t *testing.T) {
	w := newLimitedWorld(t, 0, 0)
	set := func(value string) {
		secret := job.Secret{User: 1, Name: "token", Value: value}
		if old := fsm.Get(w.leader, func(st *fsm.State) *job.Secret { return st.Secret(1, "token") }); old != nil {
			secret.Revision = old.Revision
		}
		w.commit(fsm.PutSecret{Secret: secret})
	}
	set("first")
	w.put(1, "5,10 * * * * *", func(j *job.Job) { j.Body = "%secret:token%" })
	w.until(4) // The request has been prepared.
	set("second")
	w.until(9.9) // The owner has not heard of this one when it makes its claim.
	owner, _ := w.owner(1)
	owner.following = true
	set("third")
	w.until(10.05)
	owner.later(0, owner.follow)
	w.until(11)
	var values []string
	for _, s := range w.sent {
		values = append(values, s.access.Secret("token").Value)
	}
	if !slices.Equal(values, []string{"second", "third"}) {
		t.Errorf("%q were sent", values)
	}
}

func TestRetriesWaitAsLongAsTheServerAsks(t *testing.T) {
	for asked, wait := range map[job.Seconds]time.Duration{3: 10 * time.Second, 90: 90 * time.Second, 7200: 2 * time.Hour, job.MaxRetryAfter + 1: 0} {
		w := newLimitedWorld(t, 0, 0)
		w.failing, w.retryAfter = true, asked
		w.put(1, "5 59 1 * * *", func(j *job.Job) { j.Retry.Count = 1 })
		w.run(wait + time.Minute)
		if wait == 0 {
			if text := w.history[1].Text; len(w.sent) != 1 || len(w.flights(true)) > 0 || !strings.Contains(text, "not retried: Retry-After") {
				t.Errorf("%d were sent, and history says %q", len(w.sent), text)
			}
		} else if len(w.sent) != 2 || w.sent[1].at.Sub(w.sent[0].at).Truncate(time.Second) != wait {
			t.Errorf("with a Retry-After of %d, these were sent: %v", asked, w.sent)
		}
	}
}
