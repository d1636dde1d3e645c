package integration

import (
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"carillon/job"
)

// rollout is a busy cluster of three whose nodes change binaries, and what it must hold throughout.
type rollout struct {
	*scriptCluster
	workload *workload
	target   *target
	tenants  []*tenant
	// scriptRuns is the history of the scripts that were run by hand, by its path in the API.
	scriptRuns map[string][]runV1
	// steadyScript is cluster-scoped, and fires every second.
	steadyScript job.ID
	began        time.Time
	stepHolder   int // The node with the script that is a step.
}

func startRollout(t *testing.T, program string) *rollout {
	r := &rollout{began: time.Now(), scriptCluster: startScriptClusterOf(t, program), target: newTarget(t), scriptRuns: map[string][]runV1{}}
	r.deploy("steady", "#:godoit cronspec * * * * * *\n#:godoit scope cluster\necho $NODE >>$MARKS/steady", 0, 1, 2)
	r.deploy("local", "#:godoit cronspec * * * * * *\necho $NODE >>$MARKS/local-$NODE", 0, 1, 2)
	for i := range r.nodes {
		r.steadyScript = r.file(i, "steady").JobID
	}
	r.workload = startWorkload(r.nodes[0], 50).mix(r.nodes...)
	return r
}

// stage does something that must cost no firing, and after which every node must hold all that was made.
func (r *rollout) stage(name string, do func()) {
	r.t.Helper()
	r.t.Logf("at %.0f s: %s", time.Since(r.began).Seconds(), name)
	r.workload.gently(name, func() {
		do()
		awaitSettled(r.t, r.nodes...)
	})
	for _, n := range r.nodes {
		r.wantWhole(n)
	}
	r.wantLocalScriptsToFire()
}

// restart gives the nodes the program, one after the other.
func (r *rollout) restart(program string, nodes ...*node) {
	r.t.Helper()
	for _, n := range nodes {
		n.stop()
		n.binary = program
		n.start()
		awaitSettled(r.t, r.nodes...)
	}
}

// follower is a node that runs the program and does not lead, if there is one, and otherwise the leader.
func (r *rollout) follower(program string) *node {
	leader := leaderOf(r.nodes...)
	if i := slices.IndexFunc(r.nodes, func(n *node) bool { return n != leader && n.binary == program }); i >= 0 {
		return r.nodes[i]
	}
	return leader
}

// lead sees to it that the leader runs the program, which two of the nodes must have.
func (r *rollout) lead(program string) {
	r.t.Helper()
	eventually(r.t, "a leader with the right binary", func() bool {
		leader := leaderOf(r.nodes...)
		if leader.binary != program {
			r.restart(leader.binary, leader) // It hands over as it stops.
		}
		return leader.binary == program
	})
}

// write makes every kind of change through the node.
func (r *rollout) write(n *node) {
	r.t.Helper()
	te := newTenant(n, len(r.tenants)+1, r.target)
	r.tenants = append(r.tenants, te)

	holder := slices.Index(r.nodes, n)
	for _, scope := range []string{"node", "cluster"} {
		script := te.name + "-" + scope
		r.deploy(script, "#:godoit cronspec 0 0 0 29 2 *\n#:godoit scope "+scope+"\necho on $NODE", holder)
		path := fmt.Sprint("/jobs/", r.file(holder, script).JobID)
		other := r.nodes[(holder+1)%len(r.nodes)].asAdmin()
		other.do("POST "+path+"/run", "")
		path += "/history"
		eventually(r.t, "the output of "+script, func() bool {
			r.scriptRuns[path] = other.runs(path)
			return len(r.scriptRuns[path]) == 1 && r.scriptRuns[path][0].Body == "on "+n.name+"\n"
		})
	}

	n.cli("cluster", "drain", n.name)
	n.cli("cluster", "resume", n.name)
	n.cli("cluster", "pause")
	n.cli("cluster", "resume")
	n.cli("cluster", "rotate-key")
	n.cli("user", "recover", "--data-dir", n.dir)
}

// wantWhole compares what the node tells with what was made.
func (r *rollout) wantWhole(n *node) {
	r.t.Helper()
	n.awaitHistory()
	for _, te := range r.tenants {
		wantSame(n, te.name, te.readCatalog(n), te.catalog)
		awaitSame(n, "the runs of "+te.name, func() past { return te.readPast(n) }, te.past)
	}
	for path, runs := range r.scriptRuns {
		awaitSame(n, path, func() []runV1 { return n.asAdmin().runs(path) }, runs)
	}
}

func wantSame[T any](n *node, what string, got, want T) {
	n.t.Helper()
	if !reflect.DeepEqual(got, want) {
		n.t.Fatalf("of %s, node %s tells\n%+v\nand should tell\n%+v", what, n.name, got, want)
	}
}

// awaitSame is wantSame for history, which a node that was away may still be copying.
func awaitSame[T any](n *node, what string, read func() T, want T) {
	n.t.Helper()
	var got T
	deadline := time.Now().Add(patience / 2)
	eventually(n.t, what, func() bool {
		got = read()
		return reflect.DeepEqual(got, want) || time.Now().After(deadline)
	})
	wantSame(n, what, got, want)
}

func (r *rollout) wantLocalScriptsToFire() {
	r.t.Helper()
	before := make([]int, len(r.nodes))
	for i, n := range r.nodes {
		before[i] = len(r.lines("local-" + n.name))
	}
	for i, n := range r.nodes {
		eventually(r.t, "the ordinary script of "+n.name, func() bool { return len(r.lines("local-"+n.name)) > before[i] })
	}
}

// visit has an empty node join, learn all that the cluster holds, fire its share, and leave.
func (r *rollout) visit(name, program string) {
	r.t.Helper()
	guest := newNode(r.t, name).joining(r.nodes[0])
	guest.binary = program
	awaitSettled(r.t, append(slices.Clone(r.nodes), guest.start())...)
	r.wantWhole(guest)
	r.workload.awaitFiring()
	guest.stop()
	r.nodes[0].cli("cluster", "remove", name)
}

// wantBackupToOpen saves a backup through the node, and has the program restore and serve it.
func (r *rollout) wantBackupToOpen(n *node, program string) {
	r.t.Helper()
	backup, restored := filepath.Join(r.t.TempDir(), "carillon.backup"), newNode(r.t, "restored")
	n.cli("backup", "save", backup)
	// It may call no address of this machine, or it would fire the workload too.
	restored.binary, restored.key, restored.env = program, n.key, []string{"CARILLON_ALLOW_TARGETS="}
	restored.cli("backup", "restore", backup, "--data-dir", restored.dir)
	restored.start()
	for _, te := range r.tenants {
		wantSame(restored, te.name, te.readCatalog(restored), te.catalog)
	}
	restored.kill()
}

// verify pauses the cluster, and judges every firing of the workload and of the cluster-scoped script.
func (r *rollout) verify() {
	r.t.Helper()
	r.workload.verify(r.nodes...)
	entries := agreedHistory(r.steadyScript, r.nodes...)
	for i, entry := range entries {
		if !entry.Ran() || entry.DatePlanned != entries[0].DatePlanned+int64(i) {
			r.t.Fatalf("the cluster-scoped script began at %d, and its entry %d is %+v", entries[0].DatePlanned, i, entry)
		}
	}
	started, seconds := len(r.lines("steady")), int(r.workload.last-r.workload.first)
	if started != len(entries) || started < seconds {
		r.t.Errorf("in %d s the cluster-scoped script started %d times, and history has %d", seconds, started, len(entries))
	}
	r.t.Logf("%d requests and %d runs of the cluster-scoped script", r.workload.requests(), len(entries))
}
