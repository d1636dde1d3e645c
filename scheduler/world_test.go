package scheduler

import (
	"bytes"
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
	healed  bool // The faults are over, so a restart that is still to come is called off.
	process fsm.ProcessID
	seq     uint64 // Of the operator's and the leader's commands.

	runTime    time.Duration
	failing    bool
	retryAfter job.Seconds // What a failure asks for.
	// unreachable has each run spend its whole timeout on connecting.
	unreachable bool
	// reportDelay holds up each report, as a busy node does.
	reportDelay time.Duration
	// starved is a user whose calls wait for a socket, or -1.
	starved job.UserID
	// rewrite, if set, changes each claim on its way, as a faulty scheduler would have made it.
	rewrite func(fsm.Claim) fsm.Claim
	// received, if set, is told of each request that reaches the target.
	received func(job.Task)

	sent    []send
	history map[job.RunID]job.Run
	// grantedAhead has the firings that were granted only because the leader's clock was ahead.
	grantedAhead map[firing]bool
}

type event struct {
	at time.Time
	do func()
}

// send is one request that reached the target.
type send struct {
	firing
	at     time.Time // By its sender's clock.
	node   job.NodeID
	access *job.Access
}

type firing struct {
	job     job.ID
	planned int64
}

var epoch = time.Date(2027, 3, 28, 0, 59, 0, 0, time.UTC) // A minute before Europe's clocks change.

func newWorld(t testing.TB, seed uint64, nodes int) *world {
	w := &world{
		t: t, rand: rand.New(rand.NewPCG(seed, 0)), now: epoch, leader: fsm.New(), process: 1, starved: -1,
		runTime: 20 * time.Millisecond, history: map[job.RunID]job.Run{}, grantedAhead: map[firing]bool{},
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

// record keeps history as the store does: only an unknown entry, or a skipped stretch that grows, gives way to a later one.
func (w *world) record(e *fsm.Effects) {
	runs := slices.Clone(e.Record.Runs)
	for _, lapse := range e.Record.Lapses {
		if run, ok := lapse.Resolve(); ok {
			runs = append(runs, run)
		}
	}
	for _, run := range runs {
		old, ok := w.history[run.ID]
		grown := old.Outcome == job.Skipped && run.Text == old.Text && run.Count > max(old.Count, 1)
		if ok && old.Outcome != job.Unknown && !grown {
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
	w.noteGrantsAhead()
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
	op.Moves[up[turn].id] = append(op.Moves[up[turn].id], simQueue.Shard())
	for _, n := range w.nodes {
		if !slices.Contains(up, n) {
			if op.Down = append(op.Down, n.id); n.process == 0 {
				op.Stopped = append(op.Stopped, n.id)
			}
		}
	}
	w.commit(op)
}

// simQueue is that of the one destination whose shard gets an owner.
var simQueue = fsm.QueueID{User: 1, Destination: "api"}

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
