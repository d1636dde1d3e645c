package node

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"carillon/filejobs"
	"carillon/fsm"
	"carillon/job"
)

const (
	// scriptsPerCommand keeps a command well below the size of a Raft entry.
	scriptsPerCommand = 500
	// syncAgain is the pause between looks at what may change without a scan showing it.
	syncAgain = 3 * time.Second
)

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
	var told, scoped map[job.ID]*job.Job
	for wait := forever; n.scripts.changed.wait(ctx, wait); {
		files, final := n.scriptFiles()
		if wait = forever; !final {
			wait = syncAgain
		}
		if n.tellScripts(ctx, files, told) != nil {
			wait = time.Second
			continue
		}
		// Only now has the cluster restarted the ledgers of changed schedules, so only now may they fire.
		before := scoped
		told, scoped = map[job.ID]*job.Job{}, map[job.ID]*job.Job{}
		for id, file := range files {
			if told[id] = file.Job; file.Cluster && file.Fault == "" {
				scoped[id] = file.Job
			}
		}
		if !maps.Equal(scoped, before) {
			n.scheduler.SetScripts(scoped)
		}
	}
}

// scriptFiles is what the cluster should know of this node's files. It is final if only a new scan can change it.
func (n *Node) scriptFiles() (files map[job.ID]filejobs.Script, final bool) {
	var version int
	known := map[string]*job.Job{} // By path.
	n.machine.Read(func(st *fsm.State) {
		version = st.Version()
		for id, c := range st.AllCopies() {
			if c.Node == n.Cluster.ID() {
				known[c.Path] = st.Job(id).Job
			}
		}
	})
	files = map[job.ID]filejobs.Script{}
	var broken []filejobs.Script
	for _, script := range n.scripts.get() {
		path := script.Job.URL
		switch old := known[path]; {
		case script.Fault == "":
			files[script.Job.ID] = script
		case old != nil: // It stays the job that it was, though its error may hide its scope.
			broken = append(broken, brokenScript(old, path, script.Fault))
		default:
			broken = append(broken, script)
		}
		delete(known, path)
	}
	if version < 2 { // It has no place for broken files, which must be told of once the upgrade is finished.
		return files, false
	}
	final = true
	for _, path := range slices.Sorted(maps.Keys(known)) {
		if why := n.files.Unseen(path); why != "" {
			broken, final = append(broken, brokenScript(known[path], path, why)), false
		}
	}
	for _, script := range broken {
		if _, taken := files[script.Job.ID]; !taken {
			files[script.Job.ID] = script
		}
	}
	return files, final
}

func brokenScript(was *job.Job, path, fault string) filejobs.Script {
	j := *was
	j.URL = path
	return filejobs.Script{Job: &j, Cluster: !j.Local, Fault: fault}
}

// tellScripts commits what differs from before. A file is announced once for each change to it, not
// whenever the state differs from it: during a deploy, other nodes hold other versions.
func (n *Node) tellScripts(ctx context.Context, files map[job.ID]filejobs.Script, told map[job.ID]*job.Job) error {
	self := n.Cluster.ID()
	var hold []*job.Job
	var drop []job.ID
	copies := map[job.ID]fsm.Copy{}
	n.machine.Read(func(st *fsm.State) {
		for id, file := range files {
			j := *file.Job
			j.Local = !file.Cluster
			news := file.Fault == "" && told[id] != file.Job && (!st.Holds(self, id) || !sameScript(*st.Job(id).Job, &j))
			if st.Version() >= 2 {
				copies[id] = fsm.Copy{Node: self, Path: j.URL, Digest: file.Digest, Fault: file.Fault, Owner: j.OwnerName}
				old, _ := st.AnnouncedCopy(self, id)
				news = news || old != copies[id]
			}
			if news {
				hold = append(hold, &j)
			}
		}
		drop = slices.DeleteFunc(st.ScriptsOf(self), func(id job.ID) bool { return files[id].Job != nil })
	})
	for len(hold)+len(drop) > 0 {
		op := fsm.HoldScripts{Node: self}
		op.Hold, hold = cut(hold, scriptsPerCommand)
		op.Drop, drop = cut(drop, scriptsPerCommand)
		if len(copies) > 0 {
			op.Copies = map[job.ID]fsm.Copy{}
			for _, j := range op.Hold {
				op.Copies[j.ID] = copies[j.ID]
			}
		}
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

// sameScript compares a script with what the catalog holds, which under format version 1 lacks the kind
// and the owner's name. From version 2 on, the Copy shows a change of that name.
func sameScript(held job.Job, script *job.Job) bool {
	held.StoredKind, held.OwnerName, held.Owner = held.Kind(), script.OwnerName, script.Owner
	return held.Equal(script)
}

func cut[T any](list []T, most int) (head, rest []T) {
	n := min(len(list), most)
	return list[:n], list[n:]
}

// recordScript puts an ordinary script's run in history, as soon as a majority takes it.
func (n *Node) recordScript(f filejobs.Finished) {
	n.scheduler.Record(f.Run(), f.Output)
}
