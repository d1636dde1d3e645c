package fsm

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/google/btree"

	"carillon/codec"
	"carillon/job"
)

// replica is a machine that keeps the effects of its last command.
type replica struct {
	*Machine
	t       *testing.T
	effects Effects
}

func newReplica(t *testing.T) *replica {
	r := &replica{Machine: New(), t: t}
	r.Observe(func(e *Effects) { r.effects = *e })
	return r
}

func (r *replica) apply(c Command) Reply {
	r.t.Helper()
	reply, err := r.Apply(c.Seq, &c)
	if err != nil {
		r.t.Fatal(err)
	}
	return reply
}

func encode(t *testing.T, snapshot *Snapshot) []byte {
	t.Helper()
	var saved bytes.Buffer
	if err := snapshot.Encode(&saved); err != nil {
		t.Fatal(err)
	}
	return saved.Bytes()
}

// substance is the state without its memory of answers, which even a refused command adds to.
func (r *replica) substance() []byte {
	snapshot := r.Snapshot()
	snapshot.tables.Sessions, snapshot.tables.Counters.Command = nil, 0
	return encode(r.t, snapshot)
}

// event is one step of a made-up history: a command, or a recovery that keeps node a.
type event struct {
	Command Command `cbor:"1,keyasint,omitzero"`
	Detach  bool    `cbor:"2,keyasint,omitzero"`
}

// play makes up a history for the replica, and has follow apply each step to it. The cluster goes to the
// newest version at step upgradeAt.
func (r *replica) play(seed uint64, steps, upgradeAt int, follow func(event)) {
	d := &dice{Rand: rand.New(rand.NewPCG(seed, 0)), now: 1_800_000_000_000}
	for i := range steps {
		d.State = r.state
		d.now += pick[int64](d, 300, 700, 1000, 1000, 1000, 2000, 2000, 30_000, -5000)
		op := d.op()
		switch i {
		case upgradeAt:
			op = Upgrade{To: Version}
		case steps * 9 / 10:
			follow(event{Detach: true})
			op = Refound{}
		}
		c, err := r.Command(op)
		if err != nil {
			continue // Under version 1 the sender judges the actor.
		}
		c.Process, c.Seq, c.Floor, c.Stamp = 1, uint64(i+1), uint64(max(i-2, 1)), d.now
		follow(event{Command: c})
	}
}

// Each history is applied to two replicas, of which one keeps being replaced by a snapshot of itself.
func TestEveryCommandKeepsTheRules(t *testing.T) {
	const seeds, mostSeeds, steps = 12, 40, 600
	accepted, refused := map[Kind]int{}, map[Kind]int{}
	// Some commands suit only a rare state, so more histories follow until each kind has been accepted.
	for seed := uint64(0); seed < seeds || len(accepted) < len(kinds) && seed < mostSeeds; seed++ {
		replayed, restored := newReplica(t), newReplica(t)
		replayed.play(seed, steps, []int{0, steps / 2, -1}[seed%3], func(e event) {
			if e.Detach {
				replayed.Detach("a")
				restored.Detach("a")
				return
			}
			if err := checkStep(replayed, restored, e.Command, accepted, refused); err != nil {
				op, _ := e.Command.op()
				t.Fatalf("seed %d, step %d, %T%+[3]v: %v", seed, e.Command.Seq, op, err)
			}
		})
	}
	for kind := range kinds {
		if accepted[kind] == 0 {
			t.Errorf("no command of kind %d was accepted: see draws", kind)
		}
	}
	if len(refused) < len(kinds)*3/4 {
		t.Errorf("only %d kinds of command were ever refused", len(refused))
	}
}

func checkStep(replayed, restored *replica, c Command, accepted, refused map[Kind]int) error {
	earlier, before := replayed.Snapshot(), replayed.substance()
	earlierBytes := encode(replayed.t, earlier)
	if c.Seq%3 == 0 {
		if err := restored.Restore(bytes.NewReader(encode(restored.t, restored.Snapshot()))); err != nil {
			return err
		}
	}
	reply := replayed.apply(c)
	if reply.Err == nil {
		accepted[c.Kind]++
	} else {
		refused[c.Kind]++
	}
	a, b := replayed.state, restored.state
	switch other := restored.apply(c); {
	case !reflect.DeepEqual(reply, other) || !reflect.DeepEqual(replayed.effects, restored.effects):
		return fmt.Errorf("it gave %+v and %+v, but after a restore %+v and %+v", reply, replayed.effects, other, restored.effects)
	case !bytes.Equal(encode(replayed.t, replayed.Snapshot()), encode(restored.t, restored.Snapshot())):
		return errors.New("the state is another after a restore")
	case !reflect.DeepEqual(derived(a), derived(b)):
		return fmt.Errorf("what is derived is %+v, but after a restore %+v", derived(a), derived(b))
	case !bytes.Equal(encode(replayed.t, earlier), earlierBytes):
		return errors.New("it changed a snapshot that was taken before it")
	case reply.Err != nil && (!bytes.Equal(replayed.substance(), before) || !reflect.DeepEqual(replayed.effects, Effects{})):
		return fmt.Errorf("it was refused with %w, and yet changed something", reply.Err)
	}
	if !reflect.DeepEqual([]any{a.people.byIdentity, a.people.sessions, sessionEnds(a)}, []any{b.people.byIdentity, b.people.sessions, sessionEnds(b)}) {
		return fmt.Errorf("the sessions are %+v, but after a restore %+v", a.people, b.people)
	}
	if !reflect.DeepEqual(a.teamsOf, b.teamsOf) {
		return fmt.Errorf("users are in the teams %+v, but after a restore %+v", a.teamsOf, b.teamsOf)
	}
	if !reflect.DeepEqual(a.accounts, b.accounts) {
		return fmt.Errorf("the index of accounts is %+v, but after a restore %+v", a.accounts, b.accounts)
	}
	if !reflect.DeepEqual(a.agentIndex, b.agentIndex) {
		return fmt.Errorf("the index of agents is %+v, but after a restore %+v", a.agentIndex, b.agentIndex)
	}
	if !reflect.DeepEqual(a.scriptCount, b.scriptCount) || a.byOwner.Len() != b.byOwner.Len() {
		return fmt.Errorf("users own %v scripts, but after a restore %v", a.scriptCount, b.scriptCount)
	}
	for id := range a.Scripts() {
		name, _ := a.ownerNamed(id)
		if owner := a.entry(id).Job.Owner; owner != (&step{State: a}).ownerCalled(name) {
			return fmt.Errorf("script %d names the owner %q, and belongs to user %d", id, name, owner)
		}
	}
	if agendaOf(a) != agendaOf(b) {
		return fmt.Errorf("the check-ins' agenda is %s, but after a restore %s", agendaOf(a), agendaOf(b))
	}
	if a.slowAgenda.Len() != b.slowAgenda.Len() {
		return fmt.Errorf("%d runs are timed, but after a restore %d", a.slowAgenda.Len(), b.slowAgenda.Len())
	}
	if err := checkPages(a, b); err != nil {
		return err
	}
	for e := range a.timers.scan(FromStart) {
		if flying := len(a.busy[e.Job.ID].flights); flying > 1 || e.claimed() && !e.pending() && e.Job.Enabled && (flying == 1) == e.failed() {
			return fmt.Errorf("timer %s has %d flights, and is %+v", e.Job.Name, flying, e)
		}
	}
	if err := errors.Join(checkWatchlists(a, c.Stamp), checkWatchlists(b, c.Stamp)); err != nil {
		return err
	}
	if err := checkAgents(a); err != nil {
		return err
	}
	if needed := newestIn(a, &replayed.effects); needed > a.Version() {
		return fmt.Errorf("it stored something of version %d in a cluster of version %d", needed, a.Version())
	}
	return nil
}

// indexes is what a State derives from what it stores.
type indexes struct {
	jobs                int
	names               [2]map[ownedName]job.ID
	jobCount            map[job.UserID]int
	groups              map[job.GroupID]int
	busy                map[job.ID]jobFlights
	waiting             map[job.UserID]int
	keys                map[[32]byte]job.KeyID
	uses                [2]tally[namedThing]
	timers              string
	queued              map[QueueID][]*Flight
	held                map[QueueID]tally[ProcessID]
	links               links
	awaited, rangeTimes tally[job.UserID]
	passFlights         tally[job.RunID]
	doubtful            []ownedID
	inFolder            tally[ownedFolder]
	timed               tally[job.UserID]
	inTeam              map[job.UserID]tally[job.KeyID]
}

func derived(s *State) indexes {
	all := indexes{
		s.byUser.Len(), [2]map[ownedName]job.ID{namesIn(s.jobs), namesIn(s.timers)}, s.jobCount, s.groupJobs, s.busy, s.waiting, s.keyByHash,
		[2]tally[namedThing]{s.jobsNaming, s.timersNaming}, timerIndexOf(s), map[QueueID][]*Flight{}, map[QueueID]tally[ProcessID]{},
		s.links, s.awaited, s.rangeTimes, s.passFlights,
		nil, s.listing.inFolder, s.listing.timed, s.people.inTeam,
	}
	s.listing.doubtful.Ascend(func(o ownedID) bool {
		all.doubtful = append(all.doubtful, o)
		return true
	})
	for id, q := range s.queues {
		all.queued[id], all.held[id] = slices.Collect(s.InQueue(id)), q.held
	}
	return all
}

// namesIn looks up each name that is in the index.
func namesIn(s *store) map[ownedName]job.ID {
	found := map[ownedName]job.ID{}
	for _, bucket := range s.names.buckets {
		for _, id := range bucket.ids {
			name := ownedName{s.get(id).Job.User, s.get(id).Job.Name}
			found[name] += s.named(name).Job.ID
		}
	}
	return found
}

func timerIndexOf(s *State) string {
	x, due := &s.timerIndex, map[job.ID]DueTimer{}
	for t := range s.TimersDue(0, math.MaxInt64) {
		due[t.ID] = t
	}
	listed := func(index *btree.BTreeG[ownedID]) (ids []ownedID) {
		index.Ascend(func(o ownedID) bool { ids = append(ids, o); return true })
		return ids
	}
	return fmt.Sprint(listed(x.blocks), listed(x.failed), due, x.delayed.Len(), x.counts, x.total, x.retrying, x.awaited, x.dropped)
}

// newestIn is the format version that the state's snapshot, and the last record for history, need.
func newestIn(s *State, effects *Effects) int {
	needed := max(codec.Needs(&s.t), codec.Needs(&effects.Record))
	for _, user := range s.JobOwners() {
		for e := range s.entriesOf(user, FromStart) {
			needed = max(needed, codec.Needs(e))
		}
	}
	return needed
}

func sessionEnds(s *State) (ends []sessionEnd) {
	s.people.byEnd.Ascend(func(e sessionEnd) bool {
		ends = append(ends, e)
		return true
	})
	return ends
}
