package integration

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"carillon/web/api"
	"carillon/web/client"
)

// timerStory is what an application does with one timer after setting it.
type timerStory int

const (
	repeatedTimer timerStory = iota // It makes the same call again, before the firing and after it.
	atMostOnceTimer
	movedTimer
	cancelledTimer
	timerStories
)

// toldTimer is one timer's story, as the application and its target saw it.
type toldTimer struct {
	story timerStory
	// owed is the time that must fire, or 0. takenBack is one that was moved or cancelled in good time, at takenBackAt.
	owed, takenBack int64
	takenBackAt     time.Time
	requests        []timerRequest
}

type timerRequest struct {
	setFor, key string
	at          time.Time
}

// timerApplication sets a few timers each second, through each node in turn, and repeats a call until it is answered.
type timerApplication struct {
	t       *testing.T
	url     string
	through atomic.Pointer[[]*node]
	turn    atomic.Int64
	stop    context.CancelFunc
	stories sync.WaitGroup

	mu   sync.Mutex
	told map[string]*toldTimer
}

func startTimers(s *site) *timerApplication {
	a := &timerApplication{t: s.t, told: map[string]*toldTimer{}}
	a.use(s.nodes())
	server := &httptest.Server{Listener: must(net.Listen("tcp", bridgeIP+":0"))(s.t), Config: &http.Server{Handler: a}}
	server.Start()
	ctx, stop := context.WithCancel(s.t.Context())
	a.url, a.stop = server.URL, stop
	s.t.Cleanup(func() { server.Close(); a.stories.Wait() })
	a.stories.Go(func() {
		for n, tick := 0, time.Tick(230*time.Millisecond); ctx.Err() == nil; n++ {
			a.stories.Go(func() { a.tell(fmt.Sprint("order-", n), timerStory(n)%timerStories) })
			<-tick
		}
	})
	return a
}

func (a *timerApplication) use(nodes []*node) { a.through.Store(&nodes) }

func (a *timerApplication) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	told := a.told[r.FormValue("name")]
	told.requests = append(told.requests, timerRequest{r.FormValue("at"), r.Header.Get("Idempotency-Key"), time.Now()})
}

// insist reports whether the first try was answered. One that was not may take effect at any later time.
func (a *timerApplication) insist(call func(context.Context, *client.Client) error) (atOnce bool) {
	for try := 0; a.t.Context().Err() == nil; try++ {
		nodes := *a.through.Load()
		n := nodes[int(a.turn.Add(1))%len(nodes)]
		brief, cancel := context.WithTimeout(a.t.Context(), 3*time.Second)
		rest, err := client.New(n.httpAddr, n.key)
		if err == nil {
			err = call(brief, rest)
		}
		if err == nil {
			cancel()
			return try == 0
		}
		<-brief.Done()
		cancel()
	}
	return false
}

func (a *timerApplication) tell(name string, story timerStory) {
	told := &toldTimer{story: story}
	a.mu.Lock()
	a.told[name] = told
	a.mu.Unlock()
	set := func(at int64) bool {
		return a.insist(func(ctx context.Context, rest *client.Client) error {
			more := []byte(`{"retry": {"backoff": 1}}`)
			if story == atMostOnceTimer {
				more = []byte(`{"delivery": "at-most-once", "retry": {"count": 0}}`)
			}
			_, err := rest.SetTimer(ctx, api.NewTimer{Name: name, At: at, URL: fmt.Sprintf("%s/?name=%s&at=%d", a.url, name, at), More: more})
			return err
		})
	}
	cancel := func(ctx context.Context, rest *client.Client) error {
		_, err := rest.CancelTimer(ctx, name)
		if refusal, ok := errors.AsType[*api.Error](err); ok && refusal.Code == api.NotFound {
			return nil
		}
		return err
	}
	first := time.Now().Unix() + 3
	inOrder, owed := set(first), first
	switch story {
	case movedTimer:
		owed++
		inOrder = set(owed) && inOrder
	case cancelledTimer:
		owed = 0
		inOrder = a.insist(cancel) && inOrder
	default:
		for _, at := range []time.Time{time.Unix(first, 0), time.Unix(first+2, 0)} {
			<-time.After(time.Until(at))
			set(first)
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if inOrder || owed == first {
		told.owed = owed
	}
	if inOrder && owed != first && time.Now().Unix() < first-1 {
		told.takenBack, told.takenBackAt = first, time.Now()
	}
}

func (a *timerApplication) verify(nodes []*node) {
	t := a.t
	a.stop()
	a.stories.Wait()
	kept := map[string]bool{}
	eventually(t, "every timer to be over, or to have failed for good", func() bool {
		list := must(nodes[0].api().Timers(t.Context(), api.TimerQuery{Failed: true}))(t)
		for _, timer := range list.Timers {
			kept[timer.Name] = true
		}
		return list.Total == list.Failed
	})
	a.mu.Lock()
	defer a.mu.Unlock()
	var judged [timerStories]int
	var repeated int
	for name, told := range a.told {
		requestsFor := func(at int64) []timerRequest {
			return slices.DeleteFunc(slices.Clone(told.requests), func(r timerRequest) bool { return r.setFor != fmt.Sprint(at) })
		}
		sent := requestsFor(told.owed)
		switch {
		case told.owed != 0 && len(sent) == 0 && !kept[name]:
			t.Errorf("timer %s was never sent, and is not kept as failed", name)
		case len(sent) > 1 && told.story == atMostOnceTimer || slices.ContainsFunc(sent, func(r timerRequest) bool { return r.key != sent[0].key }):
			t.Errorf("timer %s fired twice: %+v", name, sent)
		// A clock that is ahead can fire a timer before it is taken back, but not afterwards.
		case slices.ContainsFunc(requestsFor(told.takenBack), func(r timerRequest) bool { return r.at.Sub(told.takenBackAt) > time.Second }):
			t.Errorf("timer %s fired for a time that was taken back at %v: %+v", name, told.takenBackAt, told.requests)
		}
		if told.takenBack != 0 || told.story < movedTimer {
			judged[told.story]++
		}
		repeated += max(len(sent)-1, 0)
	}
	if slices.Contains(judged[:], 0) {
		t.Errorf("a kind of timer was never judged: %v", judged)
	}
	t.Logf("timers repeated, at most once, moved, cancelled: %v; %d are kept as failed, and %d requests were repeats under the same key",
		judged, len(kept), repeated)
}
