package cluster

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"carillon/job"
)

// reign is a stretch of time with one term and one leader, or none, as this node sees it.
type reign struct {
	leader job.NodeID
	term   uint64
	began  moment
	ctx    context.Context // Ends with the reign.
	end    context.CancelFunc

	mu sync.Mutex
	// followers is what this node knows of the others, if it leads.
	followers map[job.NodeID]*follower
	// standing is what it knows of the leader, if it follows.
	standing standing
}

func (n *Node) newReign(leader job.NodeID, term uint64) *reign {
	r := &reign{leader: leader, term: term, began: n.lookout.now(), followers: map[job.NodeID]*follower{}}
	r.standing.contact, r.standing.accepted = r.began, r.began
	r.ctx, r.end = context.WithCancel(n.life)
	return r
}

// currentReign asks Raft rather than trusting its signals, which can be dropped or repeated.
func (n *Node) currentReign() *reign {
	n.reignMu.Lock()
	defer n.reignMu.Unlock()
	c, old := n.core.Load(), n.reign
	if c == nil {
		return old
	}
	_, id := c.LeaderWithID()
	leader, term := job.NodeID(id), c.CurrentTerm()
	if leader == old.leader && term == old.term {
		return old
	}
	old.end()
	n.reign = n.newReign(leader, term)
	if leader != "" {
		n.elections.Add(1)
	}
	n.changed.fire()
	return n.reign
}

// trackLeader ends each reign as soon as Raft knows that it is over.
func (n *Node) trackLeader(c *core) {
	events := make(chan raft.Observation, 1)
	c.RegisterObserver(raft.NewObserver(events, false, func(o *raft.Observation) bool {
		_, ok := o.Data.(raft.LeaderObservation)
		return ok
	}))
	var last *reign
	for {
		if r := n.currentReign(); r != last && r.leader != "" {
			last = r
			n.lookAround(c)
			n.log.Info("the cluster has a leader", "leader", n.nameOf(r.leader), "term", r.term)
		}
		select {
		case <-events:
		case <-n.life.Done():
			return
		}
	}
}

// eachReign calls f for each reign that has a leader, one after another, until ctx ends.
func (n *Node) eachReign(ctx context.Context, f func(*reign)) {
	var last *reign
	for ctx.Err() == nil && n.life.Err() == nil {
		r := last
		if n.await(ctx, &n.changed, func() bool { r = n.currentReign(); return r != last && r.leader != "" }) != nil {
			return
		}
		last = r
		f(r)
	}
}

// follower is what the leader knows of another node, within one reign.
type follower struct {
	id          job.NodeID
	news, hurry chan struct{}

	mu sync.Mutex
	followerView
	// Its log is known to match up to held, an entry of heldTerm. It knows of commits up to told, and
	// a caller on it waits for wanted.
	held, heldTerm, told, wanted uint64
}

type followerView struct {
	contact  moment // Its last answer to Raft.
	reached  bool
	pulsedAt moment
	pulse    pulse // Zero until the first.
	// It is asked to apply up to goal. caughtUp is when it last had, which set the next goal.
	goal     uint64
	caughtUp time.Duration
}

func (n *Node) followerOf(r *reign, id job.NodeID) *follower {
	r.mu.Lock()
	defer r.mu.Unlock()
	f := r.followers[id]
	if f == nil {
		now := n.lookout.now()
		f = &follower{id: id, news: make(chan struct{}, 1), hurry: make(chan struct{}, 1)}
		f.contact, f.pulsedAt, f.caughtUp = now, now, now.awake
		r.followers[id] = f
		n.crew.spawn(func() { n.tellCommits(r, f) })
	}
	return f
}

func (f *follower) view() followerView {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.followerView
}

func (f *follower) answered(now moment, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.contact, f.reached = now, true
	if !resp.Success {
		return
	}
	index, term := req.PrevLogEntry, req.PrevLogTerm
	if len(req.Entries) > 0 {
		last := req.Entries[len(req.Entries)-1]
		index, term = last.Index, last.Term
	}
	f.told = max(f.told, min(req.LeaderCommitIndex, index))
	if index > f.held {
		f.held, f.heldTerm = index, term
		f.wake()
	}
}

// committed notes a commit, which a caller on the follower may be waiting for.
func (f *follower) committed(index uint64, wanted bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if wanted {
		f.wanted = max(f.wanted, index)
	}
	f.wake()
}

func (f *follower) wake() {
	if f.wanted > f.told && f.held >= f.wanted {
		nudge(f.hurry)
	}
	nudge(f.news)
}

// untold makes the message that tells the follower of commits among the entries it holds, if any are
// news to it, and says whether a caller is waiting for that.
func (f *follower) untold(commit uint64) (req *raft.AppendEntriesRequest, wanted bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if commit = min(commit, f.held); commit <= f.told {
		return nil, false
	}
	return &raft.AppendEntriesRequest{PrevLogEntry: f.held, PrevLogTerm: f.heldTerm, LeaderCommitIndex: commit}, f.wanted > f.told
}
