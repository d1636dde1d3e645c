package node

import (
	"context"
	"slices"
	"sync"
	"time"

	"carillon/filejobs"
	"carillon/fsm"
	"carillon/job"
)

// scriptsPerCommand keeps a HoldScripts well below the size of a Raft entry.
const scriptsPerCommand = 500

// scriptSync holds the latest scan until the cluster has been told of it.
type scriptSync struct {
	changed signal

	mu     sync.Mutex
	latest []filejobs.Script
}

func (s *scriptSync) set(all []filejobs.Script) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.latest = all
	s.changed.raiseIf(true)
}

func (s *scriptSync) get() []filejobs.Script {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.latest
}

// syncScripts tells the cluster which scripts this node has, after each change to the files.
func (n *Node) syncScripts(ctx context.Context) {
	told := map[job.ID]*job.Job{}
	for n.scripts.changed.wait(ctx, forever) {
		scripts := n.scripts.get()
		for n.tellScripts(ctx, scripts, told) != nil {
			if !pause(ctx, time.Second) {
				return
			}
		}
		// Only now has the cluster restarted the ledgers of changed schedules, so only now may they fire.
		clear(told)
		scoped := map[job.ID]*job.Job{}
		for _, script := range scripts {
			if told[script.Job.ID] = script.Job; script.Cluster {
				scoped[script.Job.ID] = script.Job
			}
		}
		n.scheduler.SetScripts(scoped)
	}
}

// tellScripts commits what differs from before. A file is announced once for each change to it, not
// whenever the state differs from it: during a deploy, other nodes hold other versions.
func (n *Node) tellScripts(ctx context.Context, scripts []filejobs.Script, told map[job.ID]*job.Job) error {
	self := n.Cluster.ID()
	var hold []*job.Job
	var drop []job.ID
	n.machine.Read(func(st *fsm.State) {
		present := map[job.ID]bool{}
		for _, script := range scripts {
			j := *script.Job
			j.Local, present[j.ID] = !script.Cluster, true
			if told[j.ID] != script.Job && (!st.Holds(self, j.ID) || !sameScript(*st.Job(j.ID).Job, &j)) {
				hold = append(hold, &j)
			}
		}
		drop = slices.DeleteFunc(st.ScriptsOf(self), func(id job.ID) bool { return present[id] })
	})
	for len(hold)+len(drop) > 0 {
		op := fsm.HoldScripts{Node: self}
		op.Hold, hold = cut(hold, scriptsPerCommand)
		op.Drop, drop = cut(drop, scriptsPerCommand)
		reply, err := n.Cluster.Propose(ctx, op)
		if err == nil {
			err = n.Cluster.WaitApplied(ctx, reply.Index)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sameScript compares a script with what the catalog holds, which under format version 1 lacks the kind.
func sameScript(held job.Job, script *job.Job) bool {
	held.StoredKind = held.Kind()
	return held.Equal(script)
}

func cut[T any](list []T, most int) (head, rest []T) {
	n := min(len(list), most)
	return list[:n], list[n:]
}

// recordScript puts an ordinary script's run in history, as soon as a majority takes it.
func (n *Node) recordScript(f filejobs.Finished) {
	run := job.Run{Job: job.Ref{ID: f.Job.ID}, User: job.System, Planned: f.Planned, Trigger: f.Trigger, Result: f.Result}
	n.scheduler.Record(run, f.Output)
}
