package scheduler

import (
	"bytes"
	"log/slog"
	"slices"
	"time"

	"carillon/fsm"
	"carillon/job"
)

// simNode is one member. Its events die with the process that made them.
type simNode struct {
	*world
	id      job.NodeID
	process fsm.ProcessID // 0 while it is dead.
	machine *fsm.Machine
	core    *core
	offset  time.Duration
	scripts map[job.ID]*job.Job

	frozen, cut, following bool
	applied                int
	settling               map[*claim]uint64
	seq                    uint64
	open                   []uint64 // Commands that have no answer yet.
	timer                  int
	gate                   *simGate
}

func (n *simNode) clock() time.Time { return n.now.Add(n.offset) }

// boot starts a new process, from a snapshot of the old one's state or from the start of the log.
func (n *simNode) boot() {
	old := n.machine
	n.machine = fsm.New()
	if old == nil || n.rand.IntN(4) == 0 {
		n.applied = 0
	} else if err := n.machine.Restore(bytes.NewReader(n.snapshot(old))); err != nil {
		n.t.Fatal(err)
	}
	n.world.process++
	n.process, n.frozen, n.following, n.settling, n.seq, n.open = n.world.process, false, false, map[*claim]uint64{}, 0, nil
	n.gate = &simGate{node: n}
	n.core = newCore(Config{
		Node: n.id, Process: n.process, Machine: n.machine, Now: n.clock, Log: slog.New(slog.DiscardHandler),
		Prepare: n.prepare, Burst: func(time.Time) {},
	})
	n.core.inbox.post(func(news *news) { news.scripts = n.scripts })
	hello := fsm.Hello{Member: fsm.Member{ID: n.id, Process: n.process, Version: fsm.Version}}
	if len(n.log) < len(n.nodes) {
		n.commit(hello)
	} else {
		n.propose(hello, func(fsm.Reply) {})
	}
}

func (n *simNode) kill() { n.process = 0 }

// when runs do after d, or as soon afterwards as the process is able to and ready says so.
func (n *simNode) when(d time.Duration, ready func() bool, do func()) {
	process := n.process
	var try func()
	try = func() {
		switch {
		case n.process != process || process == 0:
		case n.frozen || !ready():
			n.after(n.upTo(time.Second), try)
		default:
			do()
			n.wake()
		}
	}
	n.after(d, try)
}

func (n *simNode) later(d time.Duration, do func()) { n.when(d, func() bool { return true }, do) }

func (n *simNode) whenConnected(d time.Duration, do func()) {
	n.when(d, func() bool { return !n.cut && !n.outage }, do)
}

func (n *simNode) follow() {
	for n.following = false; n.applied < len(n.log); n.applied++ {
		if _, err := n.machine.Apply(uint64(n.applied+1), &n.log[n.applied]); err != nil {
			n.t.Fatal(err)
		}
	}
	n.settle()
}

func (n *simNode) settle() {
	var settled []*claim
	for cl, index := range n.settling {
		if index <= uint64(n.applied) {
			settled = append(settled, cl)
			delete(n.settling, cl)
		}
	}
	if len(settled) > 0 {
		slices.SortFunc(settled, func(a, b *claim) int { return a.made.Compare(b.made) })
		n.core.inbox.post(func(news *news) { news.settled = append(news.settled, settled...) })
	}
}

// propose sends a command as the cluster does. Now and then its answer is lost, so that it is sent again.
func (n *simNode) propose(op fsm.Op, answer func(fsm.Reply)) {
	n.seq++
	c := fsm.NewCommand(op)
	c.Process, c.Seq = n.process, n.seq
	n.open = append(n.open, c.Seq)
	var send func()
	send = func() {
		c.Floor = n.open[0]
		reply := n.append(c)
		if n.rand.IntN(20) == 0 {
			n.whenConnected(n.upTo(10*time.Millisecond), send)
			return
		}
		n.whenConnected(n.upTo(5*time.Millisecond), func() {
			n.open = slices.DeleteFunc(n.open, func(seq uint64) bool { return seq == c.Seq })
			answer(reply)
		})
	}
	n.whenConnected(n.upTo(5*time.Millisecond), send)
}

// wake ticks the core if it has news, as Scheduler.Run does.
func (n *simNode) wake() {
	select {
	case <-n.core.inbox.wake:
		n.tick()
	default:
	}
}

func (n *simNode) tick() {
	c := n.core
	out := c.tick(n.clock())
	for _, cl := range out.claims {
		op := cl.op
		if n.rewrite != nil {
			op = n.rewrite(op)
		}
		n.propose(op, func(reply fsm.Reply) {
			cl.reply, n.settling[cl] = reply, reply.Index
			c.inbox.post(func(news *news) { news.answered = append(news.answered, cl) })
			n.settle()
		})
	}
	if out.report != nil {
		n.later(n.reportDelay, func() {
			n.propose(*out.report, func(fsm.Reply) { c.inbox.post(func(news *news) { news.reported = true }) })
		})
	}
	n.timer++
	timer := n.timer
	n.later(out.sleep, func() {
		if timer == n.timer {
			c.inbox.ring()
		}
	})
}

func (n *simNode) prepare(tasks []job.Task) []job.Call {
	calls := make([]job.Call, len(tasks))
	for i, task := range tasks {
		calls[i] = &simCall{node: n, task: task}
	}
	return calls
}

type simCall struct {
	node                 *simNode
	task                 job.Task
	watcher              job.Watcher
	begun, ended, inLine bool
}

func (c *simCall) Start(w job.Watcher) {
	n := c.node
	c.watcher = w
	due := func() bool { return c.ended || !n.clock().Before(c.task.At) && !c.Queued() }
	n.when(max(c.task.At.Sub(n.clock()), 0), due, func() {
		if c.ended {
			return
		}
		if n.unreachable {
			n.later(c.task.Limits.TimeoutOf(c.task.Job), func() { c.end(job.Result{Status: job.FailedTimeout}) })
			return
		}
		if c.task.Access.Via().Limited() {
			n.gate.enter(c)
		} else {
			c.send(func() {})
		}
	})
}

// send reports whether the request left. If so, then is called at its end.
func (c *simCall) send(then func()) bool {
	n := c.node
	if c.begun = true; !c.watcher.Permit() {
		return false
	}
	n.sent = append(n.sent, send{firing{c.task.Job.ID, c.task.Planned}, n.clock(), n.id, c.task.Access})
	if n.received != nil {
		n.received(c.task)
	}
	result := job.Result{Started: n.clock().UnixMilli(), Status: job.OK, Stats: job.Stats{Total: n.runTime.Microseconds()}}
	if n.failing {
		result.Status, result.RetryAfter = job.FailedHTTP, n.retryAfter
	}
	n.later(n.runTime, func() { c.end(result); then() })
	return true
}

// simGate keeps to one destination's limits within a process, as the fetcher does.
type simGate struct {
	node *simNode
	line []*simCall
	open int32
	next time.Time
}

func (g *simGate) enter(c *simCall) {
	c.inLine, g.line = true, append(g.line, c)
	g.admit()
}

func (g *simGate) admit() {
	for n := g.node; len(g.line) > 0; g.line = g.line[1:] {
		c := g.line[0]
		d := c.task.Access.Via()
		if c.ended {
			continue
		}
		if d.Concurrency > 0 && g.open >= d.Concurrency {
			return
		}
		if n.now.Before(g.next) {
			n.later(g.next.Sub(n.now), g.admit)
			return
		}
		if c.inLine = false; c.send(func() { g.open--; g.admit() }) {
			g.open, g.next = g.open+1, n.now.Add(d.Spacing())
		}
	}
}

func (c *simCall) end(result job.Result) {
	if !c.ended {
		c.ended = true
		c.watcher.Done(result, nil)
	}
}

func (c *simCall) Queued() bool { return (c.inLine || c.task.Job.User == c.node.starved) && !c.ended }

func (c *simCall) Withdraw() bool {
	taken := !c.begun && !c.ended
	c.ended = c.ended || taken
	return taken
}

func (c *simCall) Cancel() { c.node.later(0, func() { c.end(job.Result{Outcome: job.Cancelled}) }) }
