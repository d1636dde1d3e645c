package peer

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"carillon/cluster/clustertest"
	"carillon/cluster/internal/throttle"
	"carillon/job"
)

func TestCallsCarryAnswersAndErrors(t *testing.T) {
	a, b := listen(t, "a"), listen(t, "b")
	serve(a, b)
	ctx, big := deadline(t), bytes.Repeat([]byte("x"), MaxBody-5)
	for _, to := range []job.NodeID{"a", "b"} {
		_, err := Method[int, int]("test.unknown").Call(ctx, a, to, 1)
		expectError(t, err, job.CodeInternal, "does not know the call")
		_, err = echo.Call(ctx, a, to, nil)
		expectError(t, err, job.CodeInvalid, "body: it is empty")
		if got, err := echo.CallQueued(ctx, a, to, big); !bytes.Equal(got, big) {
			t.Fatalf("the echo has %d bytes; %v", len(got), err)
		}
	}
	_, err := echo.Call(ctx, a, "b", append(big, 0))
	expectError(t, err, job.CodeLimit, "over the limit")
}

func TestFullQueueHoldsUpOnlyQueuedCalls(t *testing.T) {
	const hang Method[struct{}, struct{}] = "test.hang"
	a, b := listen(t, "a"), listen(t, "b")
	entered, cancelled := make(chan struct{}, maxQueuedCalls), make(chan struct{}, maxQueuedCalls)
	hang.Handle(b, func(ctx context.Context, none struct{}) (struct{}, error) {
		entered <- none
		<-ctx.Done()
		cancelled <- none
		return none, nil
	})
	serve(a, b)
	hanging, giveUp := context.WithCancel(deadline(t))
	defer giveUp()
	failures := make(chan error, maxQueuedCalls)
	for range maxQueuedCalls {
		go func() {
			_, err := hang.CallQueued(hanging, a, "b", struct{}{})
			failures <- err
		}()
	}
	eventually(t, "the queue is full", func() bool { return len(entered) == maxQueuedCalls })

	brief, cancel := context.WithTimeout(hanging, 50*time.Millisecond)
	defer cancel()
	_, err := echo.CallQueued(brief, a, "b", []byte("queued"))
	expectError(t, err, job.CodeUnavailable, "node b does not answer")
	check(t, ping(t, a, "b"))

	giveUp()
	for range maxQueuedCalls {
		expectError(t, <-failures, job.CodeUnavailable, "node b does not answer")
	}
	eventually(t, "the handlers are cancelled", func() bool { return len(cancelled) == maxQueuedCalls })
}

func TestWhoCountsAsAbsent(t *testing.T) {
	inCluster := func(id string) func(*Config) {
		return func(c *Config) { c.ClusterID = func() string { return id } }
	}
	for name, c := range map[string]struct {
		there  *Network
		absent bool
	}{
		"nothing listens":     {nil, true},
		"another node":        {listen(t, "c"), true},
		"another cluster":     {listen(t, "b", inCluster("other")), true},
		"another key":         {listen(t, "b", func(c *Config) { c.Keys = []Key{NewKey()} }), true},
		"it is still joining": {listen(t, "b", inCluster("")), false},
	} {
		a, addr := listen(t, "a"), clustertest.FreeAddr(t)
		if c.there != nil {
			c.there.Serve()
			addr = c.there.Addr().String()
		}
		a.Directory.Report("b", addr)
		expectError(t, ping(t, a, "b"), job.CodeUnavailable, "does not answer")
		if a.Directory.AbsentAfter("b", time.Time{}) != c.absent || a.Directory.AbsentAfter("b", time.Now()) {
			t.Errorf("%s: absent should be %v, and only in the past", name, c.absent)
		}
		if got := a.Probe("b", time.Minute); got != (c.there != nil) {
			t.Errorf("%s: the probe says %v", name, got)
		}
	}
}

func TestOutsiderReachesOnlyOpenMethods(t *testing.T) {
	const open Method[int, int] = "test.open"
	member, outsider := listen(t, "member"), listen(t, "outsider", func(c *Config) { c.ClusterID = func() string { return "" } })
	open.HandleOpen(member, func(_ context.Context, n int) (int, error) { return n + 1, nil })
	member.Serve()
	ctx, addr := deadline(t), member.Addr().String()
	if got, err := open.CallAddr(ctx, outsider, addr, 1); got != 2 {
		t.Fatalf("the answer is %d; %v", got, err)
	}
	_, err := echo.CallAddr(ctx, outsider, addr, []byte("x"))
	expectError(t, err, job.CodeUnavailable, "only members")
	if addrs := member.Directory.Lookup("outsider"); len(addrs) > 0 {
		t.Fatalf("the outsider is listed at %v", addrs)
	}
}

func TestRefusalForGoodIsReported(t *testing.T) {
	var told error
	a := listen(t, "a", func(c *Config) { c.OnForbidden = func(err error) { told = err } })
	b := listen(t, "b", func(c *Config) {
		c.Screen = func(g Greeting) *job.Error { return job.Errorf(job.CodeForbidden, "%s was removed", g.Node) }
	})
	serve(a, b)
	expectError(t, ping(t, a, "b"), job.CodeUnavailable, "a was removed")
	expectError(t, told, job.CodeForbidden, "a was removed")
}

func TestRaftStreamsOpenWhenRaftDoes(t *testing.T) {
	a, b := listen(t, "a"), listen(t, "b")
	serve(a, b)
	_, err := a.DialRaft("b")
	expectError(t, err, job.CodeUnavailable, "not joined yet")

	b.OpenToRaft()
	near, err := a.DialRaft("b")
	check(t, err)
	far := <-b.RaftConns()
	defer far.Close()
	_, err = near.Write([]byte("entries"))
	check(t, errors.Join(err, near.Close()))
	if got, err := io.ReadAll(far); string(got) != "entries" {
		t.Fatalf("it read %q; %v", got, err)
	}
}

func TestKeysChangeWithoutABreak(t *testing.T) {
	a, b, left := listen(t, "a"), listen(t, "b"), listen(t, "left")
	serve(a, b, left)
	check(t, errors.Join(a.StartGossip(), b.StartGossip()))
	key := NewKey()
	for _, keys := range [][]Key{{testKey, key}, {key, testKey}, {key}} {
		for _, n := range []*Network{a, b} {
			check(t, n.SetKeys(keys))
			check(t, errors.Join(ping(t, a, "b"), ping(t, b, "a"), a.JoinGossip(b.Addr().String())))
		}
	}
	if ring := a.gossip.ring.GetKeys(); len(ring) != 1 || !bytes.Equal(ring[0], key.gossip()) {
		t.Error("gossip does not hold just the new key")
	}
	if err := ping(t, left, "a"); !errors.Is(err, ErrWrongKey) {
		t.Errorf("a node with the old key got %v", err)
	}
}

func TestGossipSpreadsAddresses(t *testing.T) {
	a, b, c := listen(t, "a"), listen(t, "b"), listen(t, "c")
	check(t, errors.Join(a.StartGossip(), b.StartGossip(), c.StartGossip()))
	check(t, errors.Join(a.JoinGossip(b.Addr().String()), a.JoinGossip(c.Addr().String())))
	eventually(t, "c knows where b is", func() bool { return slices.Contains(c.Directory.Lookup("b"), b.Addr().String()) })
}

func TestGossipDoesNotFloodTheLog(t *testing.T) {
	var out bytes.Buffer
	log := gossipLog(throttle.NewLogger(slog.New(slog.NewTextHandler(&out, nil))))
	for i := range 100 {
		log.Printf("[ERR] memberlist: trouble %d", i)
		log.Printf("[INFO] memberlist: suspect %d", i)
	}
	if text := out.String(); strings.Count(text, "\n") != 1 || !strings.Contains(text, "trouble 0") {
		t.Fatalf("the log is:\n%s", text)
	}
}
