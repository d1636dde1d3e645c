package cluster

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/hashicorp/raft"

	"carillon/fsm"
)

const (
	// A snapshot is due when the log has grown by half the last snapshot, but at least by minGrowth. So
	// snapshots cost a constant share of the writing, however large the state. Each entry also weighs
	// entryWeight, so that 32,768 of even the smallest are enough.
	minGrowth   = 16 << 20
	entryWeight = 512
	// trailingWeight is how much log is kept behind a snapshot, for members that are a little behind.
	trailingWeight = 4 << 20
	snapshotRetry  = 30 * time.Second
)

// growth weighs the log against the last snapshot.
type growth struct {
	sinceSnapshot int64
	recent        []int64 // The weights of the newest entries, up to trailingWeight in all.
	recentSum     int64
	snapshotSize  int64
	snapshotAt    time.Time
}

func (g *growth) add(size int) {
	weight := int64(size) + entryWeight
	g.sinceSnapshot += weight
	g.recent, g.recentSum = append(g.recent, weight), g.recentSum+weight
	for g.recentSum > trailingWeight {
		g.recent, g.recentSum = g.recent[1:], g.recentSum-g.recent[0]
	}
}

func (g growth) due() bool { return g.sinceSnapshot >= max(minGrowth, g.snapshotSize/2) }

func (a *applier) weigh() growth {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.growth
}

// settle notes a snapshot of the given size, which covers that much of the log's weight.
func (a *applier) settle(size, covered int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.growth.sinceSnapshot = max(0, a.growth.sinceSnapshot-covered)
	a.growth.snapshotSize, a.growth.snapshotAt = size, time.Now()
}

// compactLog takes snapshots as they fall due. Raft would count only entries.
func (n *Node) compactLog(c *core) {
	for wait := time.Second; pause(n.life, wait, nil); {
		wait = time.Second
		if !c.applier.weigh().due() {
			continue
		}
		if err := c.snapshot(); err != nil && n.life.Err() == nil {
			n.calm.warn("cannot save a snapshot, so the Raft log keeps growing", "error", err)
			wait = snapshotRetry
		}
	}
}

func (c *core) snapshot() error {
	config := c.ReloadableConfig()
	config.TrailingLogs = uint64(len(c.applier.weigh().recent))
	if err := c.ReloadConfig(config); err != nil {
		return err
	}
	return c.Snapshot().Error()
}

// snapshotHeader comes before the state, inside the seal.
type snapshotHeader struct {
	Applied uint64 `cbor:"1,keyasint,omitzero"`
}

type snapshot struct {
	applier *applier
	header  snapshotHeader
	state   *fsm.Snapshot
	covered int64
}

// Snapshot only captures the state. Persist writes it while commands go on.
func (a *applier) Snapshot() (raft.FSMSnapshot, error) {
	if a.halted != nil {
		return nil, a.halted
	}
	return &snapshot{a, snapshotHeader{a.index.Load()}, a.machine.Snapshot(), a.weigh().sinceSnapshot}, nil
}

func (s *snapshot) Persist(sink raft.SnapshotSink) error {
	s.applier.beforeSave()
	paced := newPacedWriter(s.applier.life, sink)
	sealed := &sealWriter{key: s.applier.key, to: paced}
	if err := send(sealed, s.header); err != nil {
		return err
	}
	if err := s.state.Encode(sealed); err != nil {
		return err
	}
	if err := sealed.Close(); err != nil {
		return err
	}
	if err := sink.Close(); err != nil {
		return err
	}
	s.applier.settle(paced.written, s.covered)
	return nil
}

func (*snapshot) Release() {}

func (a *applier) Restore(from io.ReadCloser) error {
	if a.halted != nil {
		return a.halted
	}
	sealed := &countingReader{from: bufio.NewReader(from)}
	plain := &sealReader{key: a.key, from: sealed}
	header, err := receive[snapshotHeader](plain, maxGreeting)
	if err == nil {
		err = a.machine.Restore(plain)
	}
	if err != nil {
		return a.halt(fmt.Errorf("loading a snapshot: %w", err))
	}
	a.settle(sealed.read, a.weigh().sinceSnapshot)
	a.reach(header.Applied)
	return nil
}

type countingReader struct {
	from io.Reader
	read int64
}

func (r *countingReader) Read(p []byte) (int, error) {
	n, err := r.from.Read(p)
	r.read += int64(n)
	return n, err
}

// pacedWriter rests after each short stretch of its caller's work, so that a long encoding never
// keeps a core from a firing.
type pacedWriter struct {
	ctx     context.Context
	to      io.Writer
	rested  time.Time
	written int64
}

const paceStretch = 2 * time.Millisecond

func newPacedWriter(ctx context.Context, to io.Writer) *pacedWriter {
	return &pacedWriter{ctx: ctx, to: to, rested: time.Now()}
}

func (w *pacedWriter) Write(p []byte) (int, error) {
	if time.Since(w.rested) >= paceStretch {
		pause(w.ctx, paceStretch, nil)
		w.rested = time.Now()
	}
	n, err := w.to.Write(p)
	w.written += int64(n)
	return n, errors.Join(err, w.ctx.Err())
}
