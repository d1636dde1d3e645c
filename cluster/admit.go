package cluster

import (
	"context"
	"maps"

	"carillon/cluster/peer"
	"carillon/cluster/storage"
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
	Keys    []peer.Key            `cbor:"3,keyasint,omitzero"`
	Storage storage.Key           `cbor:"4,keyasint,omitzero"`
	Peers   map[job.NodeID]string `cbor:"5,keyasint,omitzero"`
}

const admitMethod peer.Method[applicant, welcome] = "cluster.admit"

// admission is the cluster's side of joining. It adds a node to Raft as a nonvoter, and the node then
// makes itself a member with its Hello.
type admission struct {
	*local
	net       *peer.Network
	consensus *consensus
	leader    *leader
	// pending holds the nodes that were admitted and have not said Hello, whose names are taken all the
	// same. It needs no lock, since it is used only exclusively.
	pending map[job.NodeID]applicant
}

// admit passes a request on to the leader, unless this node is the leader.
func (ad *admission) admit(ctx context.Context, a applicant) (welcome, error) {
	if leader := ad.consensus.term().leader; leader != "" && leader != ad.id {
		return admitMethod.Call(ctx, ad.net, leader, a)
	}
	return exclusively(ad.leader, ad.add)(ctx, a)
}

func (ad *admission) add(ctx context.Context, a applicant) (welcome, error) {
	if there, err := meetMethod.CallAddr(ctx, ad.net, a.Addr, meetRequest{From: ad.id}); err != nil || there.Node != a.Node {
		return welcome{}, job.Errorf(job.CodeUnavailable,
			"the leader cannot reach this node at %s; check --cluster-addr and --advertise, and that the next port is open too", a.Addr)
	}
	name, err := ad.nameFor(ctx, a)
	if err != nil {
		return welcome{}, err
	}
	a.Name = name
	ad.net.Directory.Confirm(a.Node, a.Addr)
	r := ad.consensus.replica()
	if err := r.addNonvoter(a.Node); err != nil {
		return welcome{}, err
	}
	ad.pending[a.Node] = a
	ad.consensus.savePeers()
	ad.log.Info("admitted a node", "name", a.Name, "addr", a.Addr)

	var members []job.NodeID
	for _, m := range ad.roster().members {
		members = append(members, m.ID)
	}
	peers := ad.net.Directory.Likeliest(members...)
	peers[ad.id] = ad.net.Addr().String()
	return welcome{Cluster: ad.clusterID(), Name: a.Name, Keys: ad.net.Keys(), Storage: r.applier.Key, Peers: peers}, nil
}

// nameFor keeps names apart. A node may take the name of a member only in order to replace it: it
// has that member's address, or was given the name while the member does not answer.
func (ad *admission) nameFor(ctx context.Context, a applicant) (string, error) {
	roster, config := ad.roster(), ad.consensus.configuration()
	maps.DeleteFunc(ad.pending, func(id job.NodeID, _ applicant) bool {
		_, listed := roster.member(id)
		return listed || !config.has(id)
	})
	known := maps.Clone(ad.pending)
	for _, m := range roster.members {
		known[m.ID] = applicant{Name: m.Name, Addr: m.Addr}
	}
	known[ad.id] = applicant{Name: ad.name(), Addr: ad.net.Addr().String()}
	for id, other := range known {
		switch {
		case id == a.Node || other.Name != a.Name || other.Addr == a.Addr:
		case !a.Chosen:
			return a.Name + "@" + a.Addr, nil
		case poll(ctx, ad.net, []job.NodeID{id}, peer.ConnectTimeout).has(id):
			return "", job.Errorf(job.CodeForbidden, "the running member at %s is already named %q; choose another --name", other.Addr, a.Name)
		}
	}
	return a.Name, nil
}
