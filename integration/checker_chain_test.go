package integration

import (
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"carillon/fsm"
	"carillon/job"
	"carillon/web/api"
	"carillon/web/client"
)

// chains is an every-second chain with a join and a clean-up, and a replay that lasts through all the faults.
type chains struct {
	t      *testing.T
	ids    map[string]job.ID
	replay api.RunStarted

	mu   sync.Mutex
	sent []stepRequest // In the order of their arrival.
}

type stepRequest struct {
	step    string
	planned int64
}

var chainSteps = []struct {
	name  string
	when  job.AfterWhen
	after []string
}{
	{name: "first"}, {name: "side"},
	{"middle", job.AfterSuccess, []string{"first"}},
	{"join", job.AfterSuccess, []string{"middle", "side"}},
	{"clean-up", job.AfterFailure, []string{"join"}},
	{name: "replayed"},
	{"replayed-step", job.AfterAlways, []string{"replayed"}},
}

func startChains(s *site) *chains {
	t, through := s.t, s.nodes()[0].api()
	c := &chains{t: t, ids: map[string]job.ID{}}
	server := &httptest.Server{Listener: must(net.Listen("tcp", bridgeIP+":0"))(t), Config: &http.Server{Handler: c}}
	server.Start()
	t.Cleanup(server.Close)
	var list []api.JobDetails
	for _, step := range chainSteps {
		j := job.New()
		j.Name, j.After, j.AfterWhen, j.Enabled, j.Timeout = step.name, step.after, step.when, step.name != "replayed", 5
		j.URL = server.URL + "/?planned=%carillon:planned%&step=" + step.name
		if !j.IsStep() {
			j.Schedule.Cron = everySecond
		}
		list = append(list, api.DetailsOf(&j))
	}
	must(through.Apply(t.Context(), list, client.ApplyOptions{}))(t)
	for _, step := range chainSteps {
		c.ids[step.name] = must(through.Jobs(t.Context(), api.JobQuery{Name: step.name}))(t).Jobs[0].JobID
	}
	from := time.Now().AddDate(-1, 0, 0).Unix()
	c.replay = must(through.Replay(t.Context(), c.ids["replayed"], api.RunRequest{From: &from, To: new(from + fsm.MaxRange - 1)}))(t)
	return c
}

func (r stepRequest) fails() bool { return r.step == "side" && r.planned%3 == 0 }

func (c *chains) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	request := stepRequest{step: r.FormValue("step")}
	request.planned, _ = strconv.ParseInt(r.FormValue("planned"), 10, 64)
	c.mu.Lock()
	c.sent = append(c.sent, request)
	c.mu.Unlock()
	<-time.After(150 * time.Millisecond) // So that faults find steps under way.
	if request.fails() {
		w.WriteHeader(http.StatusInternalServerError)
	}
}

// verify stops the chain and the replay, and wants no step sent twice, out of turn, or without a record.
func (c *chains) verify(nodes []*node) {
	t, first := c.t, nodes[0]
	first.cli("job", "pause", "first", "side")
	first.cli("job", "replay", "replayed", "--cancel")
	var silent []stepRequest
	defer func() {
		if len(silent) > 0 {
			t.Logf("not on record: %v", silent)
		}
	}()
	eventually(t, "every step and replay to be on record", func() bool {
		silent = c.silent(first)
		return len(silent) == 0
	})

	c.mu.Lock()
	defer c.mu.Unlock()
	seen, counts, replayed := map[stepRequest]bool{}, map[string]int{}, int64(0)
	for _, r := range c.sent {
		served := func(step string) bool {
			before := stepRequest{step, r.planned}
			return seen[before] && !before.fails()
		}
		switch {
		case seen[r]:
			t.Errorf("%+v was sent twice", r)
		case r.step == "middle" && !served("first"), r.step == "join" && (!served("middle") || !served("side")):
			t.Errorf("%+v was sent, though a job before it had not succeeded", r)
		case r.step == "replayed" && r.planned <= replayed:
			t.Errorf("%+v was sent after the replay for %d", r, replayed)
		case r.step == "replayed":
			replayed = r.planned
		}
		seen[r] = true
		counts[r.step]++
	}
	if t.Logf("the chain and the replay sent %v", counts); len(counts) != len(chainSteps) {
		t.Error("some step was never sent, so there was nothing of it to judge")
	}
}

// silent lists the steps of which the cluster says nothing, or that nothing was started, though their chain had begun.
func (c *chains) silent(n *node) (lacking []stepRequest) {
	c.mu.Lock()
	sent := slices.Clone(c.sent)
	c.mu.Unlock()
	for _, step := range chainSteps {
		// In this order, a run that ends meanwhile is in one or the other.
		attempts := must(n.api().Attempts(c.t.Context(), c.ids[step.name]))(c.t)
		history := n.wholeHistory(c.ids[step.name])
		beganWith := "first"
		if step.name == "replayed-step" {
			beganWith = "replayed"
		}
		owed := map[int64]bool{} // With whether it was sent.
		if step.name == "replayed" {
			for _, planned := range c.replay.Times {
				owed[planned] = false
			}
		}
		for _, r := range sent {
			if r.step == step.name || r.step == beganWith && step.after != nil {
				owed[r.planned] = owed[r.planned] || r.step == step.name
			}
		}
		for planned, wasSent := range owed {
			waits := slices.ContainsFunc(attempts, func(a api.Attempt) bool { return a.DatePlanned == planned && a.Node == "" })
			if !waits && !slices.ContainsFunc(history, func(e api.HistoryItem) bool {
				return e.FirstPlanned <= planned && planned <= e.DatePlanned && (!wasSent || begun(e))
			}) {
				lacking = append(lacking, stepRequest{step.name, planned})
			}
		}
	}
	return lacking
}
