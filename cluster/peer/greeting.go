package peer

import (
	"errors"
	"fmt"
	"strconv"

	"carillon/codec"
	"carillon/job"
)

const maxGreeting = 4096

var (
	errOtherNode = errors.New("another node answers at its address")
	// The leader calls a node as soon as it has added it to Raft, which is before the node hears of that.
	errStillJoining = errors.New("it has not finished joining")
)

// Versions is the range of format versions that a binary speaks, both ends included.
type Versions struct{ Oldest, Newest int }

func (v Versions) String() string {
	if v.Oldest == v.Newest {
		return strconv.Itoa(v.Newest)
	}
	return fmt.Sprintf("%d to %d", v.Oldest, v.Newest)
}

// purpose is what a connection carries after the greetings.
type purpose uint8

const (
	forCalls purpose = iota + 1
	forRaft
)

// Greeting is the first message each way on a connection.
type Greeting struct {
	// Oldest and Newest are the sender's Versions. A version 1 binary refuses any Oldest but 1.
	Oldest  int        `cbor:"1,keyasint,omitzero"`
	Newest  int        `cbor:"2,keyasint,omitzero"`
	Cluster string     `cbor:"3,keyasint,omitzero"` // Empty from a node that has none yet.
	Node    job.NodeID `cbor:"4,keyasint,omitzero"`
	Addr    string     `cbor:"5,keyasint,omitzero"`
	// Only the caller sets these. To is the node that it wants, or empty if any will do.
	To      job.NodeID `cbor:"6,keyasint,omitzero"`
	Purpose purpose    `cbor:"7,keyasint,omitzero"`
	// Refusal ends the connection. CodeForbidden tells the caller that trying again will never help.
	Refusal *job.Error `cbor:"8,keyasint,omitzero"`
	// Process is zero from a version 1 binary.
	Process uint64 `cbor:"9,keyasint,omitzero" since:"2"`
}

// agree gives the highest version that the senders of two greetings both speak. The two sides work it
// out alike, so it takes no further message.
func agree(caller, callee Greeting) (int, *job.Error) {
	version := min(caller.Newest, callee.Newest)
	if version < max(caller.Oldest, callee.Oldest) {
		return 0, job.Errorf(job.CodeConflict,
			"the node at %s speaks peer protocol %v, and the one at %s speaks %v: upgrade the older one, a release at a time",
			callee.Addr, Versions{callee.Oldest, callee.Newest}, caller.Addr, Versions{caller.Oldest, caller.Newest})
	}
	return version, nil
}

func (n *Network) greeting() Greeting {
	return Greeting{
		Oldest: n.config.Versions.Oldest, Newest: n.config.Versions.Newest,
		Cluster: n.config.ClusterID(), Node: n.config.Node, Addr: n.addr.String(), Process: n.config.Process,
	}
}

// SameCluster reports whether the greeting came from a node of this node's cluster.
func (n *Network) SameCluster(g Greeting) bool {
	return g.Cluster != "" && g.Cluster == n.config.ClusterID()
}

// greet is the caller's side of the greetings, on a link to the cluster address addr.
func (n *Network) greet(l *link, addr string, to job.NodeID, p purpose) error {
	own := n.greeting()
	own.To, own.Purpose = to, p
	if err := send(l, own); err != nil {
		return err
	}
	callee, err := receive(l, maxGreeting, codec.DecodeKnown[Greeting])
	switch {
	case err != nil:
		return err
	case callee.Node == own.Node && callee.Process != own.Process && n.SameCluster(callee):
		n.config.OnClone(addr)
		return errOtherNode
	case to != "" && callee.Node == to && callee.Cluster == "":
		return errStillJoining
	case to != "" && (callee.Node != to || !n.SameCluster(callee)):
		return errOtherNode
	case callee.Refusal != nil:
		if callee.Refusal.Code == job.CodeForbidden {
			n.config.OnForbidden(fmt.Errorf("the member at %s refused this node: %w", addr, callee.Refusal))
		}
		return callee.Refusal
	}
	version, mismatch := agree(own, callee)
	if mismatch != nil {
		return mismatch
	}
	l.peer, l.version = callee, version
	return nil
}

// answer is the called node's side of the greetings.
func (n *Network) answer(l *link) error {
	caller, err := receive(l, maxGreeting, codec.DecodeKnown[Greeting])
	if err != nil {
		return err
	}
	own := n.greeting()
	l.peer = caller
	if caller.To != "" { // A version 1 binary gives no server name.
		n.noteSeeker(caller.Cluster, l)
	}
	l.version, own.Refusal = agree(caller, own)
	if own.Refusal == nil {
		own.Refusal = n.objection(caller, own)
	}
	if err := send(l, own); err != nil || own.Refusal == nil {
		return err
	}
	return own.Refusal
}

// objection says why a caller may not connect, or is nil.
func (n *Network) objection(caller, own Greeting) *job.Error {
	switch {
	case caller.To != "" && caller.To != own.Node:
		return job.Errorf(job.CodeNotFound, "it is not node %s", caller.To)
	case caller.Cluster != "" && own.Cluster != "" && caller.Cluster != own.Cluster:
		return job.Errorf(job.CodeConflict, "it belongs to cluster %s, and this node to %s", own.Cluster, caller.Cluster)
	}
	if refusal := n.config.Screen(caller); refusal != nil {
		return refusal
	}
	if caller.Purpose == forRaft && (!n.SameCluster(caller) || !n.raftOpen.Load()) {
		return job.Errorf(job.CodeUnavailable, "it has not joined yet")
	}
	return nil
}
