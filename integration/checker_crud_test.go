package integration

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"carillon/web/api"
	"carillon/web/client"
)

// To the model a job's name is a register. A job that is made there is known by its URL, since a
// client that gets no answer never learns the id.
type named struct{ url, title string }

type verb int

const (
	create verb = iota
	read
	update
	remove
)

type crudCall struct {
	name string
	verb verb
	named
}

type crudAnswer struct {
	// refused is a taken name or a job that is gone. An uncertain call may take effect at any later time.
	refused, uncertain bool
	seen               named
}

var crudModel = porcupine.Model{
	Partition: func(history []porcupine.Operation) (parts [][]porcupine.Operation) {
		byName := map[string][]porcupine.Operation{}
		for _, op := range history {
			name := op.Input.(crudCall).name
			byName[name] = append(byName[name], op)
		}
		for _, part := range byName {
			parts = append(parts, part)
		}
		return parts
	},
	Init: func() any { return named{} },
	Step: func(state, input, output any) (bool, any) {
		now, call, answer := state.(named), input.(crudCall), output.(crudAnswer)
		applies, next := now.url == call.url, call.named
		switch call.verb {
		case read:
			return answer.seen == now, now
		case create:
			applies = now == named{}
		case remove:
			next = named{}
		}
		if !applies {
			next = now
		}
		return answer.uncertain || answer.refused != applies, next
	},
}

// crud is clients that make, read, change and delete the same few jobs, each call through any node.
type crud struct {
	through atomic.Pointer[[]*client.Client]
	began   time.Time
	count   atomic.Int64
	stop    func()

	mu        sync.Mutex
	history   []porcupine.Operation
	uncertain int
}

// callsPerName keeps each register's history short, as the search is exponential in its uncertain calls.
const callsPerName = 60

func startCRUD(t testing.TB, seed uint64, nodes []*node) *crud {
	c := &crud{began: time.Now()}
	c.use(nodes)
	ctx, cancel := context.WithCancel(context.Background())
	var clients sync.WaitGroup
	for id := range 4 {
		clients.Go(func() { c.run(ctx, id, rand.New(rand.NewPCG(seed, uint64(id)))) })
	}
	c.stop = func() { cancel(); clients.Wait() }
	t.Cleanup(c.stop)
	return c
}

func (c *crud) use(nodes []*node) { c.through.Store(new(clientsOf(nodes))) }

func clientsOf(nodes []*node) (clients []*client.Client) {
	for _, n := range nodes {
		clients = append(clients, n.api())
	}
	return clients
}

func (c *crud) run(ctx context.Context, self int, random *rand.Rand) {
	const beat = 200 * time.Millisecond
	var known api.Job
	for ctx.Err() == nil {
		// The clients share a beat, so that their calls overlap. Each makes two, so that a read follows
		// hard on a write through another node.
		<-time.After(beat - time.Since(c.began)%beat)
		for _, v := range []verb{verb(random.IntN(4)), read} {
			n, clients := c.count.Add(1), *c.through.Load()
			call := crudCall{name: fmt.Sprint("crud-", n/callsPerName), verb: v, named: named{known.URL, fmt.Sprint("title ", n)}}
			if v == create || v != read && known.Name != call.name {
				call.verb, call.url = create, fmt.Sprint("http://127.0.0.1/", n)
			}
			c.call(self, clients[random.IntN(len(clients))], call, &known)
		}
	}
}

func (c *crud) call(self int, through *client.Client, call crudCall, known *api.Job) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	var answer crudAnswer
	var err error
	op := porcupine.Operation{ClientId: self, Input: call, Call: int64(time.Since(c.began))}
	switch call.verb {
	case create:
		j := api.NewJob()
		j.Name, j.URL, j.Title = call.name, call.url, call.title
		if j.JobID, err = through.CreateJob(ctx, j); err == nil {
			*known = j.Job
		}
	case read:
		var list api.JobList
		if list, err = through.Jobs(ctx, api.JobQuery{Name: call.name}); len(list.Jobs) > 0 {
			*known, answer.seen = list.Jobs[0], named{list.Jobs[0].URL, list.Jobs[0].Title}
		}
	case update:
		err = through.PatchJob(ctx, known.JobID, fmt.Appendf(nil, `{"title":%q}`, call.title))
	case remove:
		err = through.DeleteJobs(ctx, known.JobID)
	}
	op.Return = int64(time.Since(c.began))
	failure, _ := errors.AsType[*net.OpError](err)
	switch {
	case err == nil:
	case call.verb == read || client.Is(err, api.Unavailable) || failure != nil && failure.Op == "dial":
		return // It changed nothing. If it did, a read will see what no call wrote.
	case client.Is(err, api.NotFound) || call.verb == create && client.Is(err, api.Conflict):
		answer.refused = true
	default:
		answer.uncertain, op.Return = true, math.MaxInt64
	}
	op.Output = answer
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.history = append(c.history, op); answer.uncertain {
		c.uncertain++
		c.count.Add(callsPerName / 8) // Move on sooner, so that no name gathers more than about a dozen.
	}
}

func (c *crud) verify(t testing.TB) {
	t.Helper()
	c.stop()
	t.Logf("porcupine checks %d calls, of which %d have an uncertain outcome", len(c.history), c.uncertain)
	if c.uncertain*2 >= len(c.history) {
		t.Error("too few calls were answered to show anything")
	}
	for _, part := range crudModel.Partition(c.history) {
		if result := porcupine.CheckOperationsTimeout(crudModel, part, patience); result != porcupine.Ok {
			t.Errorf("porcupine's verdict on these calls is %s: %+v", result, part)
		}
	}
}
