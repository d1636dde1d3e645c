package scheduler

import (
	"bytes"
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"carillon/fsm"
	"carillon/job"
	"carillon/job/schedule"
)

// world is a cluster under a driven clock. Its log is a slice, its network a queue of delayed events,
// and its runner a list of the requests that reached the target. The fsm and the cores are the real ones.
type world struct {
	t    testing.TB
	rand *rand.Rand
	now  time.Time // The true time.
	// skew is how far the leader's clock is off.
	skew time.Duration

	log     []fsm.Command
	leader  *fsm.Machine
	nodes   []*simNode
	events  []event
	outage  bool // No majority.
	process fsm.ProcessID
	seq     uint64 // Of the operator's and the leader's commands.

	runTime time.Duration
	failing bool
	// unreachable has each run spend its whole timeout on connecting.
	unreachable bool

	sent    []send
	history map[job.RunID]job.Run
}

type event struct {
	at time.Time
	do func()
}

// send is one request that reached the target.
type send struct {
	firing
	at   time.Time // By its sender's clock.
	node job.NodeID
}

type firing struct {
	job     job.ID
	planned int64
}

var epoch = time.Date(2027, 3, 28, 0, 59, 0, 0, time.UTC) // A minute before Europe's clocks change.

func newWorld(t testing.TB, seed uint64, nodes int) *world {
	w := &world{
		t: t, rand: rand.New(rand.NewPCG(seed, 0)), now: epoch, leader: fsm.New(), process: 1,
		runTime: 20 * time.Millisecond, history: map[job.RunID]job.Run{},
	}
	w.leader.Observe(w.record)
	for i := range nodes {
		w.nodes = append(w.nodes, &simNode{world: w, id: job.NodeID(rune('a' + i))})
		w.nodes[i].boot()
	}
	w.assign(w.nodes...)
	var sweep func()
	sweep = func() {
		if !w.outage && fsm.Get(w.leader, func(st *fsm.State) bool { return st.NeedsSweep(w.stamp()) }) {
			w.commit(fsm.Sweep{})
		}
		w.after(time.Second, sweep)
	}
	sweep()
	return w
}

// record keeps history as the store does: only an unknown entry gives way to a later one.
func (w *world) record(e *fsm.Effects) {
	runs := slices.Clone(e.Record.Runs)
	for _, lapse := range e.Record.Lapses {
		if run, ok := lapse.Resolve(); ok {
			runs = append(runs, run)
		}
	}
	for _, run := range runs {
		if old, ok := w.history[run.ID]; ok && old.Outcome != job.Unknown {
			w.t.Errorf("entry %+v is followed by %+v", old, run)
		}
		w.history[run.ID] = run
	}
}

func (w *world) stamp() int64 { return w.now.Add(w.skew).UnixMilli() }

func (w *world) after(d time.Duration, do func()) {
	at := w.now.Add(d)
	i, _ := slices.BinarySearchFunc(w.events, at, func(e event, at time.Time) int {
		if e.at.After(at) {
			return 1
		}
		return -1
	})
	w.events = slices.Insert(w.events, i, event{at, do})
}

func (w *world) run(d time.Duration) {
	end := w.now.Add(d)
	for len(w.events) > 0 && !w.events[0].at.After(end) {
		e := w.events[0]
		w.now, w.events = e.at, w.events[1:]
		e.do()
	}
	w.now = end
}

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.rand.Int64N(int64(d))) }

// commit applies a command of the operator or the leader.
func (w *world) commit(op fsm.Op) fsm.Reply {
	w.seq++
	c := fsm.NewCommand(op)
	c.Process, c.Seq, c.Floor = 1, w.seq, w.seq
	return w.append(c)
}

func (w *world) append(c fsm.Command) fsm.Reply {
	c.Stamp = w.stamp()
	w.log = append(w.log, c)
	reply, err := w.leader.Apply(uint64(len(w.log)), &c)
	if err != nil {
		w.t.Fatal(err)
	}
	for _, n := range w.nodes {
		if !n.following {
			n.following = true
			n.whenConnected(w.upTo(100*time.Millisecond), n.follow)
		}
	}
	return reply
}

// assign gives the shards to the given nodes, and calls the others down.
func (w *world) assign(up ...*simNode) {
	op := fsm.Assign{Moves: map[job.NodeID][]int{}}
	turn := w.rand.IntN(len(up))
	for id := range job.ID(simJobs + 1) {
		owner := up[(fsm.ShardOf(id)+turn)%len(up)].id
		op.Moves[owner] = append(op.Moves[owner], fsm.ShardOf(id))
	}
	for _, n := range w.nodes {
		if !slices.Contains(up, n) {
			op.Down = append(op.Down, n.id)
		}
	}
	w.commit(op)
}

// simJobs is the highest job id whose shard gets an owner.
const simJobs = 8

// put saves job id with the given schedule.
func (w *world) put(id job.ID, cron string, edits ...func(*job.Job)) {
	j := job.New()
	j.ID, j.User, j.Group, j.Enabled, j.Timeout = id, 1, job.StandardGroup, true, 5
	j.Schedule = schedule.Spec{Cron: cron, Zone: "Europe/Berlin"}
	for _, edit := range edits {
		edit(&j)
	}
	put := fsm.Put{Job: &j}
	if e := w.entry(id); e != nil {
		put.Over = e.Revision
	}
	if reply := w.commit(fsm.PutJobs{Puts: []fsm.Put{put}}); reply.Err != nil {
		w.t.Fatal(reply.Err)
	}
}

func (w *world) entry(id job.ID) *fsm.Entry {
	if e := fsm.Get(w.leader, func(st *fsm.State) fsm.Entry { return st.Job(id) }); e.Exists() {
		return &e
	}
	return nil
}

func (w *world) snapshot(m *fsm.Machine) []byte {
	var saved bytes.Buffer
	if err := m.Snapshot().Encode(&saved); err != nil {
		w.t.Fatal(err)
	}
	return saved.Bytes()
}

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
		n.propose(cl.op, func(reply fsm.Reply) {
			cl.reply, n.settling[cl] = reply, reply.Index
			c.inbox.post(func(news *news) { news.answered = append(news.answered, cl) })
			n.settle()
		})
	}
	if out.report != nil {
		n.propose(*out.report, func(fsm.Reply) { c.inbox.post(func(news *news) { news.reported = true }) })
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
	node         *simNode
	task         job.Task
	watcher      job.Watcher
	begun, ended bool
}

func (c *simCall) Start(w job.Watcher) {
	n := c.node
	c.watcher = w
	due := func() bool { return c.ended || !n.clock().Before(c.task.At) }
	n.when(max(c.task.At.Sub(n.clock()), 0), due, func() {
		if c.ended {
			return
		}
		if n.unreachable {
			n.later(c.task.Limits.TimeoutOf(c.task.Job), func() { c.end(job.Result{Status: job.FailedTimeout}) })
			return
		}
		if c.begun = true; !w.Permit() {
			return
		}
		n.sent = append(n.sent, send{firing{c.task.Job.ID, c.task.Planned}, n.clock(), n.id})
		result := job.Result{Started: n.clock().UnixMilli(), Status: job.OK}
		if n.failing {
			result.Status = job.FailedHTTP
		}
		n.later(n.runTime, func() { c.end(result) })
	})
}

func (c *simCall) end(result job.Result) {
	if !c.ended {
		c.ended = true
		c.watcher.Done(result, nil)
	}
}

func (c *simCall) Withdraw() bool {
	taken := !c.begun && !c.ended
	c.ended = c.ended || taken
	return taken
}

func (c *simCall) Cancel() { c.node.later(0, func() { c.end(job.Result{Outcome: job.Cancelled}) }) }
