package integration

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"carillon/job"
	"carillon/protocol"
	"carillon/web/api"
)

func TestChangesOutliveTheirMachineAndARestore(t *testing.T) {
	t.Parallel()
	ctx, nodes, target := t.Context(), startCluster(t, 3), newTarget(t)
	lost := leaderOf(nodes...)
	left := slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return n == lost })
	id := lost.addJob(target.url("/first"), leapDay)
	site := must(protocol.Dial(ctx, left[0].thriftAddr))(t)
	defer site.Close()
	j := must(site.Job(ctx, job.FirstAdmin, id))(t)
	j.URL = target.url("/second")
	check(t, site.Save(ctx, j))
	lost.cli("job", "rm", fmt.Sprint(id))
	lost.kill()

	wantLog := func(n *node, want string) []api.RecordedChange {
		t.Helper()
		var said []string
		var log api.ChangeList
		eventually(t, "the job's log", func() (ok bool) {
			var err error
			log, err = n.api().Changes(ctx, api.ChangeQuery{JobID: id})
			return err == nil
		})
		for _, c := range log.Changes {
			said = append(said, fmt.Sprint(c.Action, " by ", c.Actor.Via))
		}
		wantSame(n, "the job's log", strings.Join(said, ", "), want)
		return log.Changes
	}
	const story = "delete by api, update by thrift, create by api"
	first := wantLog(left[1], story)[2].Revision
	left[0].cli("cluster", "remove", lost.name)
	forceSnapshots(left...)
	heir := newNode(t, "heir").joining(left[0]).start()
	wantLog(heir, story)

	backup, restored := filepath.Join(t.TempDir(), "carillon.backup"), newNode(t, "restored")
	heir.cli("backup", "save", backup)
	restored.key = heir.key
	restored.cli("backup", "restore", backup, "--data-dir", restored.dir)
	restored.start().cli("cluster", "resume")
	restored.cli("job", "revert", fmt.Sprint(id), fmt.Sprint(first))
	wantLog(restored, "revert by api, "+story)
	restored.cli("job", "run", fmt.Sprint(id), "--wait")
	wantSame(restored, "the requests of the restored job", len(target.at("/first")), 1)
	audit := restored.cli("audit", "--limit", "0")
	for _, entry := range []string{"restore cluster", "backup cluster", "join node heir", "delete node " + lost.name} {
		if !strings.Contains(strings.Join(strings.Fields(audit), " "), entry) {
			t.Errorf("the audit lacks %q:\n%s", entry, audit)
		}
	}
}
