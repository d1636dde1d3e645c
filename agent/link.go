package agent

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"carillon/agent/wire"
	"carillon/web/api"
	"carillon/web/client"
)

// How long a call may take. A node answers within 8 s even without a majority. A sign gives up sooner, so that
// several nodes can be tried before the agent counts as silent.
const (
	callPatience = 10 * time.Second
	signPatience = 4 * time.Second
	// complainEvery is how often a trouble that lasts is logged.
	complainEvery = time.Minute
)

// link is the way to the cluster. All calls go to one node, until one of them fails there.
type link struct {
	key func() (string, error)
	log *slog.Logger

	mu    sync.Mutex
	nodes []*client.Client
	turn  *turn
	// failures counts the calls that have failed in a row, and complained has when each route's was last logged.
	failures   int
	complained map[string]time.Time
}

// turn is the time for which one node is used.
type turn struct {
	node int
	life context.Context
	end  context.CancelFunc
}

func newTurn(node int) *turn {
	life, end := context.WithCancel(context.Background())
	return &turn{node, life, end}
}

func newLink(urls []string, readKey func() (string, error), log *slog.Logger) (*link, error) {
	key, err := readKey()
	if err != nil {
		return nil, err
	}
	l := &link{key: readKey, log: log, turn: newTurn(rand.IntN(len(urls))), complained: map[string]time.Time{}}
	for _, url := range urls {
		node, err := client.New(url, key)
		if err != nil {
			return nil, err
		}
		if !node.Loopback() && !strings.HasPrefix(node.Addr(), "https:") {
			log.Warn("the agent key and scripts' output go to this node unencrypted", "url", node.Addr())
		}
		l.nodes = append(l.nodes, node)
	}
	return l, nil
}

// call makes one attempt. A poll or a claim is broken off when another call has given its node up.
func call[Request, Answer any](ctx context.Context, l *link, route wire.Route[Request, Answer], request Request) (Answer, error) {
	l.mu.Lock()
	turn, node := l.turn, l.nodes[l.turn.node]
	l.mu.Unlock()

	patience := callPatience
	switch string(route) {
	case string(wire.Alive):
		patience = signPatience
	case string(wire.Poll):
		patience += wire.PollWait
	}
	attempt, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if string(route) == string(wire.Poll) || string(route) == string(wire.Claim) {
		defer context.AfterFunc(turn.life, cancel)()
	}
	answer, err := client.CallAsAgent(attempt, node, route, request)
	if ctx.Err() == nil {
		l.note(turn, string(route), err)
	}
	return answer, err
}

// note takes in how a call went, and moves on to the next node after a failure.
func (l *link) note(t *turn, route string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	node := l.nodes[t.node]
	if err == nil {
		if _, failed := l.complained[route]; failed {
			l.log.Info("the cluster takes this call again", "call", route, "url", node.Addr())
			delete(l.complained, route)
		}
		l.failures = 0
		return
	}
	if t != l.turn {
		return
	}
	if refusal, ok := errors.AsType[*api.Error](err); ok && refusal.Code == api.Unauthenticated {
		l.renewKey()
	}
	t.end()
	l.turn = newTurn((t.node + 1) % len(l.nodes))
	l.failures++
	if l.failures >= len(l.nodes) && time.Since(l.complained[route]) >= complainEvery {
		l.complained[route] = time.Now()
		l.log.Error("a call to the cluster fails; ordinary scripts go on, and their results wait", "call", route, "url", node.Addr(), "error", err)
	}
}

// renewKey lets a key be replaced without a restart. It needs l.mu held.
func (l *link) renewKey() {
	if key, err := l.key(); err == nil { // Otherwise the old one is refused again, which is logged.
		for i, node := range l.nodes {
			l.nodes[i] = node.WithKey(key)
		}
	}
}

// backOff waits after a failure, but only briefly while there are nodes left to try.
func (l *link) backOff(ctx context.Context) {
	l.mu.Lock()
	wait := retryAfter
	if l.failures > 0 && l.failures < len(l.nodes) {
		wait /= 10
	}
	l.mu.Unlock()
	pause(ctx, wait/2+rand.N(wait), nil)
}
