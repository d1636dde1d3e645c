package cluster

import (
	"cmp"
	"context"
	"time"

	"github.com/hashicorp/raft"

	"carillon/job"
)

const (
	// electionGrace is the time that an election or a handover gets before anyone calls another.
	electionGrace = time.Second
	pollTimeout   = 500 * time.Millisecond
)

// lookAround decides whether this node is in touch with a working leader.
func (n *Node) lookAround(c *core) {
	n.looking.Lock()
	defer n.looking.Unlock()
	r := n.currentReign()
	var lost bool
	switch r.leader {
	case "":
		lost = n.leaderLost.Load() || n.lookout.since(r.began) >= 3*tick
	case n.id:
		lost = c.seats().spare(func(id job.NodeID) bool { return id == n.id || !n.gone(id, n.followerOf(r, id).view().contact) }) < 0
	default:
		s := r.noteContact(c.LastContact(), n.lookout.now())
		n.forsaken = ""
		if n.gone(r.leader, s.contact) || n.gone(r.leader, s.accepted) {
			n.forsaken = r.leader
		}
		lost = n.forsaken != "" || s.denials > 2
	}
	if n.leaderLost.Swap(lost) != lost {
		n.changed.fire()
	}
}

// gaveUpOn reports whether id is the last leader that this node followed, and was found to be gone.
func (n *Node) gaveUpOn(id job.NodeID) bool {
	n.looking.Lock()
	defer n.looking.Unlock()
	return n.forsaken == id
}

// report is a node's own account of itself, for elections and for Status.
type report struct {
	Leader     job.NodeID    `cbor:"1,keyasint,omitzero"` // Empty if it has lost it.
	Term       uint64        `cbor:"2,keyasint,omitzero"`
	LastTerm   uint64        `cbor:"3,keyasint,omitzero"`
	LastIndex  uint64        `cbor:"4,keyasint,omitzero"`
	Applied    uint64        `cbor:"5,keyasint,omitzero"`
	Ready      bool          `cbor:"6,keyasint,omitzero"`
	Leaving    bool          `cbor:"7,keyasint,omitzero"`
	Disk       string        `cbor:"8,keyasint,omitzero"` // Why it cannot write.
	Offset     time.Duration `cbor:"9,keyasint,omitzero"`
	WrongClock bool          `cbor:"10,keyasint,omitzero"`
	Keys       int           `cbor:"11,keyasint,omitzero"`
	Format     int           `cbor:"12,keyasint,omitzero"`
}

const reportMethod Method[struct{}, report] = "cluster.report"

func (n *Node) report(context.Context, struct{}) (report, error) {
	c := n.core.Load()
	if c == nil {
		return report{}, errNotJoined
	}
	n.lookAround(c)
	r := n.currentReign()
	clock := r.standingNow().clock
	own := report{
		Leader: r.leader, Term: r.term, LastTerm: c.lastTerm(), LastIndex: c.LastIndex(), Applied: n.applied.Load(),
		Ready: n.Ready(), Leaving: n.leaving.Load(), Disk: c.store.problem(), Offset: clock.Offset,
		WrongClock: clock.Verdict == clockWrong, Keys: len(n.keys.Load().keys), Format: n.greeting().Format,
	}
	if n.leaderLost.Load() {
		own.Leader = ""
	}
	return own, nil
}

// poll asks the given nodes for their reports. Those that do not answer in time are left out.
func (n *Node) poll(ctx context.Context, ids []job.NodeID, timeout time.Duration) map[job.NodeID]report {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return gather(ids, func(id job.NodeID) (report, error) { return reportMethod.call(ctx, n, id, struct{}{}) })
}

// campaign does what Raft's timers would do, but sooner. A leader that has lost its majority steps
// down, and a voter that has lost its leader stands if it would win.
func (n *Node) campaign(c *core) {
	for n.await(n.life, &n.changed, n.leaderLost.Load) == nil {
		wait, winnable := tick/2, n.lookout.now()
		for ; n.leaderLost.Load(); pause(n.life, wait, nil) {
			if n.life.Err() != nil {
				return
			}
			r, seats := n.currentReign(), c.seats()
			if r.leader == n.id {
				n.resign(c, r)
				continue
			}
			rank, wins := 0, false
			if seats.votes(n.id) {
				rank, wins = chances(n.id, seats, n.poll(n.life, seats.voters, pollTimeout))
			}
			switch {
			case !wins:
				winnable, wait = n.lookout.now(), min(wait+tick/10, 3*tick)
			case n.lookout.since(winnable) >= time.Duration(rank)*electionGrace && n.currentReign() == r:
				n.standForElection(c)
				winnable = n.lookout.now()
			}
		}
	}
}

func (n *Node) resign(c *core, r *reign) {
	if n.lookAround(c); !n.leaderLost.Load() {
		return
	}
	n.log.Warn("stepping down as leader: a majority of the voters is out of reach")
	if err := c.becomeFollower(r.term); err != nil {
		n.calm.warn("cannot step down", "error", err)
	}
}

func (n *Node) standForElection(c *core) {
	if c.State() == raft.Leader {
		return
	}
	if err := c.stand(); err != nil {
		n.calm.warn("cannot call an election", "error", err)
	}
	ctx, cancel := context.WithTimeout(n.life, electionGrace)
	defer cancel()
	if n.await(ctx, &n.changed, func() bool { return !n.leaderLost.Load() }) != nil {
		n.log.Debug("the election has brought no leader yet")
	}
}

// chances says whether self would win an election among the voters that have lost their leader, and
// how many of them should try first. As all rank alike, votes are seldom split.
func chances(self job.NodeID, seats seats, reports map[job.NodeID]report) (rank int, wins bool) {
	own, ok := reports[self]
	if !ok || own.Leader != "" {
		return 0, false
	}
	ahead := func(r report) int {
		return cmp.Or(cmp.Compare(r.LastTerm, own.LastTerm), cmp.Compare(r.LastIndex, own.LastIndex))
	}
	for id, r := range reports {
		if r.Leader == id && r.Term >= own.Term {
			return 0, false // It has just won, or else is about to notice that it has no majority.
		}
		if r.Leader == "" && cmp.Or(cmp.Compare(own.handicap(), r.handicap()), ahead(r), cmp.Compare(self, id)) > 0 {
			rank++
		}
	}
	if own.Disk != "" {
		rank++ // Even alone, it need not try more than once a second.
	}
	return rank, seats.spare(func(id job.NodeID) bool {
		r, ok := reports[id]
		return ok && r.Leader == "" && ahead(r) <= 0
	}) >= 0
}

func (r report) handicap() int {
	switch {
	case r.Disk != "":
		return 2
	case r.Leaving:
		return 1
	}
	return 0
}
