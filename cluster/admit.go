package cluster

import (
	"context"
	"maps"

	"carillon/job"
)

// applicant is an empty node that asks to join.
type applicant struct {
	Node job.NodeID `cbor:"1,keyasint,omitzero"`
	Name string     `cbor:"2,keyasint,omitzero"`
	Addr string     `cbor:"3,keyasint,omitzero"`
	// Chosen is set if an operator gave the name, so that it must not be changed.
	Chosen bool `cbor:"4,keyasint,omitzero"`
}

// welcome is all that a new member needs in order to follow the log.
type welcome struct {
	Cluster string                `cbor:"1,keyasint,omitzero"`
	Name    string                `cbor:"2,keyasint,omitzero"`
	Keys    []clusterKey          `cbor:"3,keyasint,omitzero"`
	Storage storageKey            `cbor:"4,keyasint,omitzero"`
	Peers   map[job.NodeID]string `cbor:"5,keyasint,omitzero"`
}

const admitMethod Method[applicant, welcome] = "cluster.admit"

// admit passes an application on to the leader, or is the leader.
func (n *Node) admit(ctx context.Context, a applicant) (welcome, error) {
	if leader := n.currentReign().leader; leader != "" && leader != n.id {
		return admitMethod.call(ctx, n, leader, a)
	}
	return inOffice(n, n.seatApplicant)(ctx, a)
}

func (n *Node) seatApplicant(ctx context.Context, c *core, a applicant) (welcome, error) {
	if there, err := meetMethod.callAddr(ctx, n, a.Addr, overture{From: n.id}); err != nil || there.Node != a.Node {
		return welcome{}, job.Errorf(job.CodeUnavailable,
			"the leader cannot reach this node at %s; check --cluster-addr and --advertise, and that the next port is open too", a.Addr)
	}
	var err error
	if a.Name, err = n.nameFor(ctx, c, a); err != nil {
		return welcome{}, err
	}
	n.directory.saw(a.Node, a.Addr)
	if err := c.seat(a.Node); err != nil {
		return welcome{}, err
	}
	n.admitted[a.Node] = a
	n.log.Info("admitted a node", "name", a.Name, "addr", a.Addr)
	w := welcome{
		Cluster: n.clusterID(), Name: a.Name, Keys: n.keys.Load().keys, Storage: c.applier.key,
		Peers: map[job.NodeID]string{n.id: n.Addr()},
	}
	for _, m := range n.roster().members {
		if addrs := n.directory.lookup(m.ID); len(addrs) > 0 && m.ID != n.id {
			w.Peers[m.ID] = addrs[0]
		}
	}
	return w, nil
}

// nameFor keeps names apart. A node may take the name of a member only in order to replace it: it
// has that member's address, or was given the name while the member does not answer.
func (n *Node) nameFor(ctx context.Context, c *core, a applicant) (string, error) {
	roster, seats := n.roster(), c.seats()
	maps.DeleteFunc(n.admitted, func(id job.NodeID, _ applicant) bool {
		_, listed := roster.member(id)
		return listed || !seats.has(id)
	})
	known := maps.Clone(n.admitted)
	for _, m := range roster.members {
		known[m.ID] = applicant{Name: m.Name, Addr: m.Addr}
	}
	known[n.id] = applicant{Name: n.Name(), Addr: n.Addr()}
	for id, other := range known {
		switch {
		case id == a.Node || other.Name != a.Name || other.Addr == a.Addr:
		case !a.Chosen:
			return a.Name + "@" + a.Addr, nil
		case len(n.poll(ctx, []job.NodeID{id}, connectTimeout)) > 0:
			return "", job.Errorf(job.CodeForbidden, "the running member at %s is already named %q; choose another --name", other.Addr, a.Name)
		}
	}
	return a.Name, nil
}
