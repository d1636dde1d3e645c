package node

import (
	"carillon/codec"
	"carillon/fsm"
	"carillon/job"
)

// saveResponse keeps a response in history. Until the cluster has left format version 1, it leaves
// out the mark of a cut answer, which would make it unreadable for a node that goes back.
func (n *Node) saveResponse(user job.UserID, planned int64, r *job.Response) int64 {
	if needed := codec.Needs(r); needed > 1 && needed > fsm.Get(n.machine, (*fsm.State).Version) {
		r = &job.Response{Headers: r.Headers, Body: r.Body}
	}
	return n.history.SaveResponse(user, planned, r)
}
