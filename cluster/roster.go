package cluster

import (
	"cmp"
	"context"
	"fmt"

	"carillon/fsm"
	"carillon/job"
)

// roster is a copy of what the state says of the cluster itself.
type roster struct {
	members  []fsm.Member
	owners   [fsm.Shards]job.NodeID
	version  int
	paused   bool
	detached bool
}

func (n *Node) roster() *roster {
	return fsm.Get(n.machine, func(s *fsm.State) *roster {
		return &roster{s.Members(), s.Owners(), s.Version(), s.Paused(), s.Detached()}
	})
}

func (r *roster) member(id job.NodeID) (fsm.Member, bool) {
	for _, m := range r.members {
		if m.ID == id {
			return m, true
		}
	}
	return fsm.Member{}, false
}

func (r *roster) shardsOf(id job.NodeID) int {
	return count(r.owners[:], func(owner job.NodeID) bool { return owner == id })
}

// hasHeir reports whether a member other than id is up and willing to take shards.
func (r *roster) hasHeir(id job.NodeID) bool {
	return count(r.members, func(m fsm.Member) bool { return m.ID != id && !m.Drained && !m.Leaving && m.DownSince == 0 }) > 0
}

func (n *Node) nameOf(id job.NodeID) string {
	if id == n.id {
		return n.Name()
	}
	return cmp.Or(fsm.Get(n.machine, func(s *fsm.State) string { return s.NodeName(id) }), string(id))
}

func (n *Node) wasRemoved(id job.NodeID) bool {
	return fsm.Get(n.machine, func(s *fsm.State) bool { return s.Removed(id) })
}

// listed reports whether the state shows this process at its address.
func (n *Node) listed() bool {
	return fsm.Get(n.machine, func(s *fsm.State) bool {
		m, _ := s.Member(n.id)
		return m.Process == n.process && m.Addr == n.Addr()
	})
}

// followRoster acts on what the state says of this node, and of the others' addresses.
func (n *Node) followRoster(*core) {
	addrs := map[job.NodeID]string{}
	err := n.await(n.life, &n.changed, func() bool {
		r := n.roster()
		for _, m := range r.members {
			if addrs[m.ID] != m.Addr {
				addrs[m.ID] = m.Addr
				n.directory.hear(m.ID, m.Addr)
			}
		}
		if introduced := n.listed() && !r.detached; n.introduced.Swap(introduced) != introduced {
			n.changed.fire()
		}
		return n.wasRemoved(n.id)
	})
	if err == nil {
		n.fail(errRemoved)
	}
}

// introduce says Hello whenever the state does not show this process.
func (n *Node) introduce() {
	for n.await(n.life, &n.changed, func() bool { return !n.listed() }) == nil {
		reply, err := n.Propose(n.life, fsm.Hello{Member: fsm.Member{
			ID: n.id, Name: n.Name(), Addr: n.Addr(), Process: n.process,
			Version: fsm.Version, Build: n.config.Build, Rules: n.config.Rules,
		}})
		if job.Is(err, job.CodeForbidden) {
			n.fail(fmt.Errorf("the cluster refused this node: %w", err))
		}
		if (err != nil || n.WaitApplied(n.life, reply.Index) != nil) && !pause(n.life, tick, nil) {
			return
		}
	}
}

// enact proposes op and waits until this node has applied it.
func (n *Node) enact(ctx context.Context, op fsm.Op) error {
	reply, err := n.Propose(ctx, op)
	if err != nil {
		return err
	}
	return n.WaitApplied(ctx, reply.Index)
}
