package service

import (
	"maps"
	"slices"

	"carillon/filejobs"
	"carillon/fsm"
	"carillon/job"
)

// This file works out what the cluster is to be told of a host's files, be that host this node or an agent.

// scriptsPerCommand keeps a command well below the size of a Raft entry.
const scriptsPerCommand = 500

// ScriptFiles is what the cluster should know of a host's files, given its last scan. unseen is as
// [filejobs.Daemon.Unseen]. The answer is final if only a new scan can change it.
func (s *Service) ScriptFiles(host job.NodeID, scanned []filejobs.Script, unseen func(path string) string) (files map[job.ID]filejobs.Script, final bool) {
	var version int
	known := map[string]*job.Job{} // By path.
	s.parts.Machine.Read(func(st *fsm.State) {
		version = st.Version()
		for id, c := range st.CopiesOn(host) {
			known[c.Path] = st.Job(id).Job
		}
	})
	files = map[job.ID]filejobs.Script{}
	var broken []filejobs.Script
	for _, script := range scanned {
		path := script.Job.URL
		switch old := known[path]; {
		case version < 2 && script.Job.IsStep(): // That version has no chains.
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
		if why := unseen(path); why != "" {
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

// ScriptNews gives the commands for what differs from the last that the host has told. A file is announced once
// for each change to it, not whenever the state differs from it: during a deploy, other hosts hold other versions.
func (s *Service) ScriptNews(host job.NodeID, files map[job.ID]filejobs.Script, told map[job.ID]*job.Job) (ops []fsm.HoldScripts) {
	var hold []*job.Job
	var drop []job.ID
	copies := map[job.ID]fsm.Copy{}
	s.parts.Machine.Read(func(st *fsm.State) {
		for id, file := range files {
			j := *file.Job
			j.Local = !file.Cluster
			news := file.Fault == "" && told[id] != file.Job && (!st.Holds(host, id) || !sameScript(*st.Job(id).Job, &j))
			if st.Version() >= 2 {
				copies[id] = fsm.Copy{Node: host, Path: j.URL, Digest: file.Digest, Fault: file.Fault, Owner: j.OwnerName}
				old, _ := st.AnnouncedCopy(host, id)
				news = news || old != copies[id]
			}
			if a := st.Agent(host); a != nil && file.Fault == "" {
				news = news || a.Files[id] != j.Schedule
			}
			if news {
				hold = append(hold, &j)
			}
		}
		drop = slices.DeleteFunc(st.ScriptsOf(host), func(id job.ID) bool { return files[id].Job != nil })
	})
	for len(hold)+len(drop) > 0 {
		op := fsm.HoldScripts{Node: host}
		op.Hold, hold = cut(hold, scriptsPerCommand)
		op.Drop, drop = cut(drop, scriptsPerCommand)
		if len(copies) > 0 {
			op.Copies = map[job.ID]fsm.Copy{}
			for _, j := range op.Hold {
				op.Copies[j.ID] = copies[j.ID]
			}
		}
		ops = append(ops, op)
	}
	return ops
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
