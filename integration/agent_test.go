package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"carillon/job"
	"carillon/web/api"
)

// newAgent makes a machine that runs `carillon godoit` for the files in a folder, and reports to the nodes.
// Of a node's methods, those for its process work on it.
func newAgent(t testing.TB, name, files, key string, nodes ...*node) *node {
	a := newNode(t, name)
	a.command = []string{"godoit", filepath.Join(t.TempDir(), "godoit.conf")}
	a.reportTo(files, nodes...)
	check(t, os.WriteFile(a.agentKeyFile(), []byte(key), 0o600))
	return a
}

// reportTo writes an agent's configuration, for its next start.
func (n *node) reportTo(files string, nodes ...*node) {
	var urls []string
	for _, member := range nodes {
		urls = append(urls, "http://"+member.httpAddr)
	}
	config := fmt.Sprintf("include = ['%s']\nname = '%s'\ndata-dir = '%s'\ncluster-url = '%s'\nagent-key-file = '%s'\nlog-file = ''\n",
		files, n.name, n.dir, strings.Join(urls, ","), n.agentKeyFile())
	check(n.t, os.WriteFile(n.command[1], []byte(config), 0o600))
}

func (n *node) agentKeyFile() string { return n.command[1] + ".key" }

func (n *node) awaitAgent(name, state string) (found api.Agent) {
	n.t.Helper()
	eventually(n.t, "agent "+name+" to be "+state, func() bool {
		agents, _ := n.api().Agents(n.t.Context()) // There may be no leader just now.
		return slices.ContainsFunc(agents, func(a api.Agent) bool { found = a; return a.Name == name && a.State == state && a.Scripts > 0 })
	})
	return found
}

// withAgent adds an agent named web as the cluster's fourth machine.
func (c *scriptCluster) withAgent(key api.AgentKey) (agent *node, index int) {
	dir := c.t.TempDir()
	agent = newAgent(c.t, "web", dir, must(c.nodes[0].api().CreateAgentKey(c.t.Context(), key))(c.t).Secret, c.nodes...)
	agent.env = []string{"MARKS=" + c.marks, "NODE=web"}
	c.nodes, c.dirs = append(c.nodes, agent), append(c.dirs, dir)
	return agent, len(c.nodes) - 1
}

func TestAnAgentsResultsArriveOnceThroughAnOutageAKillAndANewKey(t *testing.T) {
	t.Parallel()
	c := startScriptCluster(t)
	members, viewer := slices.Clone(c.nodes), c.nodes[2]
	agent, web := c.withAgent(api.AgentKey{Title: "first"})
	c.deploy("x x x x x x tick", "echo $CARILLON_PLANNED >>$MARKS/tick; echo said on $NODE", web)
	agent.launch()
	id := c.file(web, "tick").JobID
	for _, n := range members { // The output is on one of them.
		if out := n.cli("files", "run", "tick", "--wait"); !strings.Contains(out, "said on web") {
			t.Errorf("a run by hand gave\n%s", out)
		}
	}
	firings := func() (planned []string) {
		for _, entry := range viewer.history(id) {
			if entry.Succeeded() && !entry.Manual {
				planned = append(planned, fmt.Sprint(entry.DatePlanned))
			}
		}
		return planned
	}
	awaitRecorded := func(planned []string) {
		t.Helper()
		eventually(t, fmt.Sprint("the runs for ", planned), func() bool {
			recorded := firings()
			return !slices.ContainsFunc(planned, func(p string) bool { return !slices.Contains(recorded, p) })
		})
	}

	for _, n := range members {
		n.kill()
	}
	before := len(c.lines("tick"))
	c.awaitMore("tick", 4)
	agent.kill()
	kept := c.lines("tick")[before : before+2]
	agent.launch()
	c.awaitMore("tick", 2)
	for _, n := range members {
		n.launch()
	}
	awaitSettled(t, members...)
	awaitRecorded(append(kept, c.lines("tick")[len(c.lines("tick"))-1]))

	viewer.cli("agent", "key", "rm", "first")
	eventually(t, "the agent to be refused", func() bool { return strings.Contains(agent.output.String(), "unknown or revoked") })
	if out := viewer.cli("files", "status"); !strings.Contains(out, "key was revoked") {
		t.Errorf("the status is\n%s", out)
	}
	c.awaitMore("tick", 2)
	unseen := c.lines("tick")[len(c.lines("tick"))-1:]
	if slices.Contains(firings(), unseen[0]) {
		t.Error("a result was taken under a revoked key")
	}
	second := must(viewer.api().CreateAgentKey(t.Context(), api.AgentKey{Title: "second"}))(t)
	check(t, os.WriteFile(agent.agentKeyFile(), []byte(second.Secret), 0o600))
	awaitRecorded(unseen)

	agent.stop()
	if a := viewer.awaitAgent("web", "stopped"); a.KeyTitle != "second" {
		t.Errorf("the agent is %+v", a)
	}
	if all := firings(); len(slices.Compact(slices.Clone(all))) != len(all) {
		t.Errorf("history has %v", all)
	}
	viewer.cli("agent", "rm", "web")
	if out := viewer.cli("files", "status"); strings.Contains(out, "tick") {
		t.Errorf("the status is\n%s", out)
	}
}

func TestAnAgentThatIsKilledAlertsAndThenRecovers(t *testing.T) {
	t.Parallel()
	n, target, files := newNode(t, "a").start(), newTarget(t), t.TempDir()
	must(n.api().CreateChannel(t.Context(), job.Webhook, target.URL+"/hook"))(t)
	check(t, os.WriteFile(filepath.Join(files, "x x x x x x tick.godoit"), []byte("#!/bin/sh\n"), 0o700))
	agent := newAgent(t, "web", files, must(n.api().CreateAgentKey(t.Context(), api.AgentKey{}))(t).Secret, n).launch()
	n.awaitAgent("web", "up")

	agent.kill()
	silent := n.awaitAgent("web", "silent").SilentSince
	if out := n.cli("files", "status"); !strings.Contains(out, "unknown") || !strings.Contains(out, "agent web is down") {
		t.Errorf("the status is\n%s", out)
	}
	// The alert comes a minute later, which is as long as one wait may last.
	eventually(t, "half of that minute", func() bool { return time.Now().Unix() > silent+30 })
	target.awaitAlert(t, "tick", "missed")
	agent.launch()
	eventually(t, "the recovery", func() bool { return strings.Contains(n.cli("alert", "history"), "recovery") })
}
