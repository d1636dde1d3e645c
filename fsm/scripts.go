package fsm

import (
	"slices"

	"carillon/job"
)

// HoldScripts says which .godoit files a node has gained, changed or lost. The entry that it makes
// for a script carries its ledger and counters, and lives as long as some node holds the file. What
// runs is always the node's own file: nothing in the state can make a node run anything else.
type HoldScripts struct {
	Node job.NodeID `cbor:"1,keyasint,omitzero"`
	Hold []*job.Job `cbor:"2,keyasint,omitzero"`
	Drop []job.ID   `cbor:"3,keyasint,omitzero"`
}

func (HoldScripts) kind() Kind { return kindHoldScripts }

func (op HoldScripts) apply(st *step) Reply {
	if _, ok := st.Member(op.Node); !ok {
		return refuse(job.CodeForbidden, "node %s is not a member", op.Node)
	}
	for _, j := range op.Hold {
		if !st.Holds(op.Node, j.ID) {
			st.t.Holders[j.ID] = append(slices.Clone(st.t.Holders[j.ID]), op.Node)
		}
		if e := st.entry(j.ID); e == nil {
			st.create(j, 0)
		} else {
			st.update(*e, j)
		}
	}
	st.releaseScripts(op.Node, op.Drop)
	return Reply{}
}

func (st *step) releaseScripts(node job.NodeID, ids []job.ID) {
	for _, id := range ids {
		if !st.Holds(node, id) {
			continue
		}
		rest := without(st.t.Holders[id], func(n job.NodeID) bool { return n == node })
		setList(st.t.Holders, id, rest)
		if len(rest) == 0 {
			st.remove(st.entry(id))
		}
	}
}

// Holds reports whether the node has said that it has the script's file.
func (s *State) Holds(node job.NodeID, id job.ID) bool { return slices.Contains(s.t.Holders[id], node) }

// Holders lists the nodes that have the script's file.
func (s *State) Holders(id job.ID) []job.NodeID { return s.t.Holders[id] }

// ScriptsOf lists the scripts that a node holds, by id.
func (s *State) ScriptsOf(node job.NodeID) []job.ID {
	var ids []job.ID
	for id := range s.t.Holders {
		if s.Holds(node, id) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}
