package cluster

import (
	"bytes"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"carillon/fsm"
	"carillon/job"
)

func TestWritesAreSeenByTheNextReadAnywhere(t *testing.T) {
	t.Parallel()
	sites := startCluster(t, 3)
	for i := range 30 {
		sites[i%3].create("one")
		expectJobs(t, i+1, sites[(i+1+i/3%2)%3])
	}
	_, err := sites[1].Propose(deadline(t), fsm.Drain{Node: "nobody"})
	expectCode(t, err, job.CodeNotFound)
	_, err = sites[1].Propose(deadline(t), putJob(strings.Repeat("x", MaxCommand)))
	expectCode(t, err, job.CodeLimit)
}

func TestIdleClusterWritesNothing(t *testing.T) {
	t.Parallel()
	sites := startCluster(t, 3)
	leader, _ := roles(t, sites...)
	before := leader.Stats()
	leader.passTime(2 * time.Second)
	if after := leader.Stats(); after != before {
		t.Fatalf("it went from %+v to %+v", before, after)
	}
}

func TestCrowdSharesEntriesOfBoundedSize(t *testing.T) {
	t.Parallel()
	sites := startCluster(t, 2)
	c, ctx := sites[0].core.Load(), deadline(t)
	first := c.LastIndex() + 1
	const commands = 200
	var callers sync.WaitGroup
	for range commands {
		callers.Go(func() {
			if _, err := sites[1].Propose(ctx, putJob(strings.Repeat("x", 20<<10))); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	expectJobs(t, commands, sites...)
	if entries := c.LastIndex() - first; entries >= commands {
		t.Errorf("%d commands took %d entries", commands, entries)
	}
	for index := first; index <= c.LastIndex(); index++ {
		var log raft.Log
		if check(t, c.store.GetLog(index, &log)); len(log.Data) >= 512<<10 {
			t.Errorf("entry %d has %d bytes", index, len(log.Data))
		}
	}
}

// holdCommits lets a test step in when the site, as leader, has committed a forwarded batch.
func holdCommits(after func(context.Context, batch) error) func(*site) {
	return func(s *site) {
		s.prepare = func(n *Node) {
			commitMethod.Handle(n, func(ctx context.Context, b batch) (outcome, error) {
				result, err := n.commit(ctx, b)
				if err == nil {
					err = after(ctx, b)
				}
				return result, err
			})
		}
	}
}

func carries(b batch, op fsm.Op) bool {
	return len(b.Commands) > 0 && b.Commands[0].Kind == fsm.NewCommand(op).Kind
}

func TestLostAnswerMakesOneJob(t *testing.T) {
	t.Parallel()
	var attempts atomic.Int32
	sites := startCluster(t, 2, holdCommits(func(_ context.Context, b batch) error {
		if carries(b, fsm.PutJobs{}) && attempts.Add(1) < 3 {
			return raft.ErrLeadershipLost
		}
		return nil
	}))
	sites[1].create("once")
	expectJobs(t, 1, sites...)
	if attempts.Load() != 3 {
		t.Fatalf("it was committed %d times", attempts.Load())
	}
}

func TestClaimPassesHeldUpBulkWhichIsUncertain(t *testing.T) {
	t.Parallel()
	held := make(chan struct{}, 1)
	sites := startCluster(t, 2, holdCommits(func(ctx context.Context, b batch) error {
		if carries(b, fsm.PutJobs{}) {
			nudge(held)
			<-ctx.Done()
		}
		return nil
	}))
	s := sites[1]
	ctx, giveUp := context.WithCancel(deadline(t))
	defer giveUp()
	bulk := make(chan error)
	go func() {
		_, err := s.Propose(ctx, putJob("held"))
		bulk <- err
	}()
	<-held
	_, err := s.Propose(deadline(t), fsm.Claim{Node: s.id, Made: time.Now().UnixMilli()})
	check(t, err)
	giveUp()
	expectCode(t, <-bulk, job.CodeUncertain)
}

func TestLeadershipGoesRoundUnderWrites(t *testing.T) {
	t.Parallel()
	var leading, reigns atomic.Int32
	var acknowledged atomic.Int64
	sites := startCluster(t, 3, func(s *site) {
		var running atomic.Bool
		s.prepare = func(n *Node) {
			n.Lead(func(ctx context.Context) {
				if running.Swap(true) {
					t.Error("two of one node's Lead functions overlap")
				}
				if want := acknowledged.Load(); int64(fsm.Get(n.machine, (*fsm.State).TotalJobs)) < want {
					t.Error("Lead began before the state had caught up")
				}
				leading.Add(1)
				reigns.Add(1)
				<-ctx.Done()
				leading.Add(-1)
				running.Store(false)
			})
		}
	})
	eventually(t, "the founder leads", func() bool { return reigns.Load() > 0 })
	for round := range 6 {
		leader, followers := roles(t, sites...)
		stopHere, stopThere := leader.keepCreating(), followers[1].keepCreating()
		before := reigns.Load()
		check(t, leader.handOver(leader.core.Load(), followers[0].id, "a test"))
		eventually(t, "one new Lead function runs", func() bool { return reigns.Load() > before && leading.Load() == 1 })
		expectJobs(t, int(acknowledged.Add(int64(stopHere()+stopThere()))), sites[round%3])
	}
}

func TestSnapshotsBoundTheLogAndHideSecrets(t *testing.T) {
	t.Parallel()
	var prepared atomic.Int32
	first := startCluster(t, 1, func(s *site) {
		s.config.BeforeSnapshot = func(context.Context) error { prepared.Add(1); return fs.ErrInvalid }
	})[0]
	const secret, jobs = "swordfish", minGrowth>>18 + 1
	for range jobs {
		first.create(secret + strings.Repeat("x", 1<<18))
	}
	c := first.core.Load()
	eventually(t, "the log is cut", func() bool {
		oldest, err := c.store.FirstIndex()
		return err == nil && c.LastIndex()-oldest <= trailingWeight>>18+2
	})
	if prepared.Load() != 1 || first.Stats().LastSnapshot.IsZero() {
		t.Fatalf("BeforeSnapshot ran %d times; %+v", prepared.Load(), first.Stats())
	}
	first.create(secret)
	second := newSite(t, "second", first).start().ready()
	expectJobs(t, jobs+1, second)
	first.kill()
	expectJobs(t, jobs+1, first.start().ready())

	for _, s := range []*site{first, second} {
		s.kill()
		check(t, filepath.WalkDir(s.config.DataDir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := os.ReadFile(path)
			if bytes.Contains(content, []byte(secret)) {
				t.Errorf("%s holds the secret in the clear", path)
			}
			return err
		}))
	}
	check(t, save(first.folder, storageKeyFile, newStorageKey()))
	_, err := Open(first.config, fsm.New())
	expectError(t, err, storageKeyFile)
}

func TestSnapshotsGrowRarerWithTheState(t *testing.T) {
	var g growth
	var state, written int64
	for range 1_000_000 {
		state += 200
		if g.add(200); g.due() {
			g.sinceSnapshot, g.snapshotSize = 0, state
			written += state
		}
	}
	if written == 0 || written > 8*state || g.recentSum > trailingWeight {
		t.Fatalf("a state of %d bytes took %d in snapshots, and %d of log are kept", state, written, g.recentSum)
	}
}

func TestUnknownCommandStopsTheNode(t *testing.T) {
	t.Parallel()
	s := startCluster(t, 1)[0]
	future := fsm.Command{Version: fsm.Version + 1, Kind: 60000}
	later := fsm.NewCommand(putJob("later"))
	if _, err := s.commit(deadline(t), batch{Commands: []fsm.Command{future, later}}); err == nil {
		t.Fatal("the command was taken")
	}
	expectError(t, s.failure(), "install a newer carillon")
	if s.Ready() || fsm.Get(s.machine, (*fsm.State).TotalJobs) != 0 || s.core.Load().snapshot() == nil {
		t.Fatal("the node went on")
	}
	s.kill()
	expectError(t, s.start().failure(), "install a newer carillon")
}

func TestPeerCalls(t *testing.T) {
	t.Parallel()
	const echo, hang Method[[]byte, []byte] = "test.echo", "test.hang"
	entered, released := make(chan struct{}), make(chan struct{})
	sites := startCluster(t, 2, func(s *site) {
		s.prepare = func(n *Node) {
			echo.Handle(n, func(_ context.Context, body []byte) ([]byte, error) {
				if len(body) == 0 {
					return nil, job.Invalid("body", "it is empty")
				}
				return body, nil
			})
			hang.Handle(n, func(ctx context.Context, _ []byte) ([]byte, error) {
				close(entered)
				<-ctx.Done()
				close(released)
				return nil, nil
			})
		}
	})
	from, ctx, big := sites[0].Node, deadline(t), random(MaxBody-5)
	for _, to := range sites {
		_, err := Method[int, int]("test.unknown").Call(ctx, from, to.id, 1)
		expectError(t, err, "does not know the call")
		if _, err = echo.Call(ctx, from, to.id, nil); err == nil || *job.AsError(err) != *job.Invalid("body", "it is empty") {
			t.Fatalf("the error arrived as %v", err)
		}
		if got, err := echo.Call(ctx, from, to.id, big); err != nil || !bytes.Equal(got, big) {
			t.Fatalf("the echo has %d bytes; %v", len(got), err)
		}
	}
	_, err := echo.Call(ctx, from, sites[1].id, append(big, 0))
	expectCode(t, err, job.CodeLimit)

	brief, giveUp := context.WithCancel(ctx)
	go func() { <-entered; giveUp() }()
	_, err = hang.Call(brief, from, sites[1].id, nil)
	expectCode(t, err, job.CodeUnavailable)
	<-released

	sites[1].kill()
	_, err = echo.Call(ctx, from, sites[1].id, []byte("x"))
	expectCode(t, err, job.CodeUnavailable)
}
