package integration

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"carillon/job"
	"carillon/service"
	"carillon/web/api"
)

// checkInGrace outlasts what a fault on one node, or a busy test machine, keeps a client from getting through.
const checkInGrace = 15

// checkIns is three check-ins: one with a schedule and one with a period, which a host pings through any node that
// takes it, and one that nobody pings.
type checkIns struct {
	t       *testing.T
	through atomic.Pointer[[]*node]
	pinged  []*pingedCheckIn
	silent  job.ID
	made    int64 // Unix seconds, after all three were.
	stop    context.CancelFunc
	hosts   sync.WaitGroup
}

type pingedCheckIn struct {
	id   job.ID
	path string

	mu           sync.Mutex
	acknowledged int
}

func startCheckIns(s *site) *checkIns {
	c, first := &checkIns{t: s.t}, s.nodes()[0]
	c.use(s.nodes())
	ctx, stop := context.WithCancel(s.t.Context())
	c.stop = stop
	s.t.Cleanup(c.hosts.Wait)
	scheduled := func(j *api.JobDetails) { j.Schedule.Cron, j.Own.Grace = "*/2 * * * * *", checkInGrace }
	periodic := func(j *api.JobDetails) { j.Period, j.Own.Grace = 2, checkInGrace }
	for i, timing := range []func(*api.JobDetails){scheduled, periodic} {
		p := &pingedCheckIn{}
		p.id, p.path = first.addCheckIn("pinged"+strconv.Itoa(i), timing)
		c.pinged = append(c.pinged, p)
		c.hosts.Go(func() { c.host(ctx, p) })
	}
	c.silent, _ = first.addCheckIn("silent", func(j *api.JobDetails) { j.Schedule.Cron, j.Own.Grace = everySecond, 1 })
	c.made = time.Now().Unix()
	return c
}

func (c *checkIns) use(nodes []*node) { c.through.Store(&nodes) }

// host pings once a second, through each node in turn. It repeats nothing, so an outage does cost pings.
func (c *checkIns) host(ctx context.Context, p *pingedCheckIn) {
	for turn, tick := 0, time.Tick(time.Second); ctx.Err() == nil; turn++ {
		nodes := *c.through.Load()
		c.hosts.Go(func() {
			brief, cancel := context.WithTimeout(c.t.Context(), 10*time.Second)
			defer cancel()
			if callBack(brief, nodes[turn%len(nodes)].httpAddr, p.path, "") == http.StatusOK {
				p.mu.Lock()
				defer p.mu.Unlock()
				p.acknowledged++
			}
		})
		<-tick
	}
}

func (c *checkIns) verify(nodes []*node) {
	t, first := c.t, nodes[0]
	end := time.Now().Unix()
	eventually(t, "the silent check-in to fail after the last fault", func() bool {
		return slices.ContainsFunc(first.wholeHistory(c.silent), func(e api.HistoryItem) bool {
			return failed(e) && e.DatePlanned >= end && e.DatePlanned <= time.Now().Unix()
		})
	})
	first.cli("job", "pause", "pinged0", "pinged1", "silent")
	c.stop()
	c.hosts.Wait()

	onRecord, unknown := map[int64]bool{}, 0
	for _, e := range agreedHistory(c.silent, nodes...) {
		for planned := max(e.FirstPlanned, c.made); planned <= min(e.DatePlanned, end); planned++ {
			onRecord[planned] = true
		}
		if e.Outcome == job.Unknown.String() {
			unknown++
		}
	}
	// A new job owes only the times that come a whole second or more after its save.
	for planned := c.made + 2; planned <= end; planned++ {
		if !onRecord[planned] {
			t.Errorf("the silent check-in has no entry for %d", planned)
		}
	}
	alerts := must(first.api().Alerts(t.Context(), service.MaxRuns))(t)
	alerted := func(id job.ID) bool {
		return slices.ContainsFunc(alerts, func(a api.Alert) bool { return a.Run.JobID == id })
	}
	if !alerted(c.silent) {
		t.Error("the silent check-in has not alerted")
	}
	for _, p := range c.pinged {
		var history []api.HistoryItem
		eventually(t, "every acknowledged ping to be in history", func() bool {
			history = agreedHistory(p.id, nodes...)
			return countOf(history, func(e api.HistoryItem) bool { return e.Succeeded() }) >= p.acknowledged
		})
		if at := slices.IndexFunc(history, failed); at >= 0 {
			t.Errorf("a check-in that was pinged throughout is blamed: %+v", history[at])
		}
		if alerted(p.id) || p.acknowledged == 0 {
			t.Errorf("check-in %d had %d pings acknowledged, and has alerted: %v", p.id, p.acknowledged, alerted(p.id))
		}
	}
	t.Logf("%d pings were acknowledged; the silent check-in has %d planned times, and %d unknown entries",
		c.pinged[0].acknowledged+c.pinged[1].acknowledged, len(onRecord), unknown)
}
