package cluster

import (
	"context"
	"slices"
	"time"

	"carillon/fsm"
	"carillon/job"
)

// handoverTimeout bounds the wait for another member to take over shards or the leadership.
const handoverTimeout = 5 * time.Second

var errNotLeader = job.Errorf(job.CodeUnavailable, "the cluster has no leader; `carillon cluster status` shows who is missing")

// inOffice makes a handler that runs f on an up-to-date leader, one at a time.
func inOffice[Req, Resp any](n *Node, f func(context.Context, *core, Req) (Resp, error)) func(context.Context, Req) (Resp, error) {
	return func(ctx context.Context, req Req) (resp Resp, err error) {
		r := n.currentReign()
		if r.leader != n.id {
			return resp, errNotLeader
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(r.ctx, cancel)()
		if n.office.Acquire(ctx, 1) != nil {
			return resp, errNotLeader
		}
		defer n.office.Release(1)
		if err := n.Barrier(ctx); err != nil {
			return resp, err
		}
		return f(ctx, n.core.Load(), req)
	}
}

// atLeader calls a method that is safe to repeat on the leader, following it through elections.
func atLeader[Req, Resp any](ctx context.Context, n *Node, m Method[Req, Resp], req Req) (resp Resp, err error) {
	err = errNotLeader
	for {
		changed := n.changed.next()
		if r := n.currentReign(); r.leader != "" {
			attempt, cancel := context.WithCancel(ctx)
			release := context.AfterFunc(r.ctx, cancel)
			resp, err = m.call(attempt, n, r.leader, req)
			release()
			cancel()
			if !job.Is(err, job.CodeUnavailable) && !job.Is(err, job.CodeUncertain) {
				return resp, err
			}
			err = job.Errorf(job.CodeUncertain, "the leader did not finish in time, so this may or may not have taken effect; it is safe to repeat")
		}
		if !pause(ctx, tick, changed) || n.life.Err() != nil {
			return resp, err
		}
	}
}

// Leave hands this node's shards and leadership to the others, as far as any can take them. The node
// is not Ready afterwards, but Propose works until Close. An error only means that the others will
// have to notice for themselves.
func (n *Node) Leave(ctx context.Context) error {
	n.leaving.Store(true)
	n.changed.fire()
	c := n.core.Load()
	if c == nil || !n.listed() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, handoverTimeout)
	defer cancel()
	left := make(chan error, 1)
	go func() { left <- n.leave(ctx, c) }()
	for {
		select {
		case err := <-left:
			return err
		case <-time.After(tick):
			if n.leaderLost.Load() && !n.seesMajority(ctx, c) {
				cancel()
				return <-left
			}
		}
	}
}

func (n *Node) seesMajority(ctx context.Context, c *core) bool {
	seats := c.seats()
	return seats.spare(among(n.poll(ctx, seats.voters, pollTimeout))) >= 0
}

func among(reports map[job.NodeID]report) func(job.NodeID) bool {
	return func(id job.NodeID) bool {
		_, ok := reports[id]
		return ok
	}
}

func (n *Node) leave(ctx context.Context, c *core) error {
	if err := n.enact(ctx, fsm.Leave{Node: n.id}); err != nil {
		return err
	}
	for {
		changed := n.changed.next()
		if n.relieved(c) {
			return nil
		}
		if !pause(ctx, retryAfter, changed) { // Nothing signals a change of voters on a follower.
			return job.Errorf(job.CodeUnavailable, "no other member took over in time")
		}
	}
}

// relieved reports whether the others have taken all that they can from this node.
func (n *Node) relieved(c *core) bool {
	roster, seats, leader := n.roster(), c.seats(), n.currentReign().leader
	if roster.shardsOf(n.id) > 0 && roster.hasHeir(n.id) {
		return false
	}
	staying := func(m fsm.Member) bool { return m.ID != n.id && !m.Leaving && m.DownSince == 0 }
	if len(seats.voters) < 3 { // Its vote has to go too, or the rest have no majority.
		return !seats.votes(n.id) || !slices.ContainsFunc(roster.members, staying)
	}
	return leader != n.id && leader != "" ||
		!slices.ContainsFunc(roster.members, func(m fsm.Member) bool { return staying(m) && seats.votes(m.ID) })
}

const drainMethod Method[fsm.Drain, struct{}] = "cluster.drain"

// Drain moves all shards off a member and keeps them off, or with on false lets them back. It refuses
// to drain the last member that could take shards.
func (n *Node) Drain(ctx context.Context, id job.NodeID, on bool) error {
	if _, err := atLeader(ctx, n, drainMethod, fsm.Drain{Node: id, On: on}); err != nil {
		return err
	}
	if n.Barrier(ctx) != nil || on && n.await(ctx, &n.changed, func() bool { return n.roster().shardsOf(id) == 0 }) != nil {
		return job.Errorf(job.CodeUncertain, "the change is made, but the shards have not moved yet; see `carillon cluster status`")
	}
	return nil
}

func (n *Node) drainMember(ctx context.Context, c *core, op fsm.Drain) (struct{}, error) {
	roster := n.roster()
	heir := func(m condition) bool { return m.ID != op.Node && m.takesShards(true) }
	if m, ok := roster.member(op.Node); ok && op.On && !slices.ContainsFunc(n.survey(c, n.currentReign(), roster.members), heir) {
		return struct{}{}, job.Errorf(job.CodeConflict,
			"no other member is ready to take the shards of %s; `carillon cluster pause` stops all firing", m.Name)
	}
	return struct{}{}, n.enact(ctx, op)
}

const removeMethod Method[job.NodeID, struct{}] = "cluster.remove"

// Remove ends a membership for good, and the node stops if it is running. It refuses if the voters
// that remain would have no majority.
func (n *Node) Remove(ctx context.Context, id job.NodeID) error {
	_, err := atLeader(ctx, n, removeMethod, id)
	switch {
	case id == n.id && (err == nil || job.Is(context.Cause(n.life), job.CodeForbidden)): // It may stop before it hears the answer.
		return nil
	case err != nil:
		return err
	}
	n.catchUp(ctx)
	return nil
}

// catchUp tries to have this node show a change that the leader has made. The change stands either way.
func (n *Node) catchUp(ctx context.Context) {
	if n.Barrier(ctx) != nil {
		n.log.Debug("a change is made, but this node does not show it yet")
	}
}

func (n *Node) removeMember(ctx context.Context, c *core, id job.NodeID) (none struct{}, err error) {
	roster, seats := n.roster(), c.seats()
	m, listed := roster.member(id)
	switch {
	case n.wasRemoved(id):
		return none, nil
	case !listed:
		return none, job.Errorf(job.CodeNotFound, "no member has the id %q", id)
	case len(roster.members) == 1:
		return none, job.Errorf(job.CodeConflict, "%s is the only member", m.Name)
	}
	up := among(n.poll(ctx, seats.all, statusTimeout))
	rest := seats
	rest.voters = slices.DeleteFunc(slices.Clone(seats.voters), func(voter job.NodeID) bool { return voter == id })
	if len(rest.voters) > 0 && rest.spare(up) < 0 {
		return none, job.Errorf(job.CodeConflict,
			"without %s the voters that are up would be no majority; first remove or bring back those that are down", m.Name)
	}
	if id != n.id {
		return none, n.expel(ctx, c, id)
	}
	// The leader does not remove itself. It hands over, and the caller asks its successor.
	conditions := n.survey(c, n.currentReign(), roster.members)
	to := n.successor(conditions, seats)
	if len(rest.voters) == 0 {
		if to = n.successor(conditions, seats.ifAllVoted()); to != "" {
			err = c.promote(to)
		}
	}
	if to == "" {
		return none, job.Errorf(job.CodeConflict, "%s leads the cluster, and no other member is ready to take over", m.Name)
	}
	if err == nil {
		err = n.handOver(c, to, "this node is being removed")
	}
	n.log.Debug("left the removal to the next leader", "error", err)
	return none, errNotLeader
}

// expel takes the seat first: a node stops when it sees itself removed, and its vote may be needed until then.
func (n *Node) expel(ctx context.Context, c *core, id job.NodeID) error {
	if err := c.unseat(id); err != nil {
		return job.Errorf(job.CodeUncertain, "removing a member from Raft: %v", err)
	}
	return n.enact(ctx, fsm.Remove{Node: id})
}

const upgradeMethod Method[struct{}, int] = "cluster.upgrade"

// FinishUpgrade raises the cluster's format version to the newest that every member knows, and
// returns it. All members must be up. After that, older binaries are refused.
func (n *Node) FinishUpgrade(ctx context.Context) (version int, err error) {
	if version, err = atLeader(ctx, n, upgradeMethod, struct{}{}); err != nil {
		return 0, err
	}
	n.catchUp(ctx)
	return version, nil
}

func (n *Node) finishUpgrade(ctx context.Context, c *core, _ struct{}) (int, error) {
	reports, err := n.rollCall(ctx, c)
	if err != nil {
		return 0, err
	}
	newest := fsm.Version
	for _, r := range reports {
		newest = max(newest, r.Format)
	}
	for id, r := range reports {
		if r.Format < newest {
			return 0, job.Errorf(job.CodeConflict, "%s knows only format version %d, and others %d: upgrade it first", n.nameOf(id), r.Format, newest)
		}
	}
	if newest > n.roster().version {
		err = n.enact(ctx, fsm.Upgrade{To: newest})
	}
	return newest, err
}

// rollCall gets a report from every node that has a seat, or names one that is missing.
func (n *Node) rollCall(ctx context.Context, c *core) (map[job.NodeID]report, error) {
	all := c.seats().all
	reports := n.poll(ctx, all, connectTimeout)
	for _, id := range all {
		if _, ok := reports[id]; !ok {
			return nil, job.Errorf(job.CodeConflict, "this needs every member, and %s does not answer: start it or remove it", n.nameOf(id))
		}
	}
	return reports, nil
}
