package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"

	"carillon/codec"
	"carillon/fsm"
	"carillon/history"
	"carillon/job"
)

const (
	// leftoversFile holds the results for which a process had no answer from the log when it stopped.
	leftoversFile = "unreported.v1"
	// leftoversPerReport keeps a report well below the size of a Raft entry.
	leftoversPerReport = 64
)

func (n *Node) leftoversPath() string { return filepath.Join(n.config.Cluster.DataDir, leftoversFile) }

func (n *Node) loadLeftovers() (runs []job.Run, err error) {
	data, err := os.ReadFile(n.leftoversPath())
	if err == nil {
		err = codec.Decode(data, &runs)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("reading %s: %w", n.leftoversPath(), err)
	}
	return runs, nil
}

// saveLeftovers adds to what earlier processes have left, in case this one never saw a majority.
func (n *Node) saveLeftovers(runs []job.Run) error {
	if len(runs) == 0 {
		return nil
	}
	n.log.Info("keeping results for the next start, as no majority took them", "runs", len(runs))
	earlier, err := n.loadLeftovers()
	return errors.Join(err, renameio.WriteFile(n.leftoversPath(), codec.Encode(append(earlier, runs...)), 0o600))
}

// reportLeftovers reports earlier processes' results, which then replace their unknown entries. The file
// stays until all are in the log, so that no crash loses them.
func (n *Node) reportLeftovers(ctx context.Context) {
	runs, err := n.loadLeftovers()
	if err != nil {
		n.log.Error("results from before the last shutdown are left out of history", "error", err)
	}
	if len(runs) == 0 {
		return
	}
	for some := range slices.Chunk(runs, leftoversPerReport) {
		for n.reportNews(ctx, some) != nil {
			if !pause(ctx, time.Second) {
				return
			}
		}
	}
	if err := os.Remove(n.leftoversPath()); err != nil {
		n.log.Warn("cannot remove the results that have now been reported", "error", err)
	}
}

// reportNews reports those of the runs that history lacks. The log may have taken a result although its
// answer never came back.
func (n *Node) reportNews(ctx context.Context, runs []job.Run) error {
	if err := errors.Join(n.Cluster.Barrier(ctx), n.history.Flush(ctx)); err != nil {
		return err
	}
	news := slices.DeleteFunc(slices.Clone(runs), func(run job.Run) bool { return n.onRecord(ctx, &run) })
	if len(news) == 0 {
		return nil
	}
	_, err := n.Cluster.Propose(ctx, fsm.Report{Node: n.Cluster.ID(), Runs: news, Kept: true})
	return err
}

// onRecord reports whether history has the result. If that cannot be told, it is better reported twice than never.
func (n *Node) onRecord(ctx context.Context, run *job.Run) bool {
	// An ordinary script's run has no id until it is reported, so it is known by its node and its start.
	same := func(kept job.Run) bool {
		return kept.Node == n.Cluster.ID() && kept.Planned == run.Planned && kept.Started == run.Started && kept.Outcome == run.Outcome
	}
	const page = 256
	query := history.Query{User: run.User, Job: run.Job, Timer: run.Timer, Since: run.Filed(), Limit: page}
	if run.Kind() == job.Script {
		query.User = history.Anyone
	}
	for {
		kept, err := n.history.Runs(ctx, query)
		if found := slices.ContainsFunc(kept, same); found || err != nil || len(kept) < page {
			return found
		}
		last := kept[page-1]
		if last.Started+int64(last.Millis()) < run.Started { // It ended before this run began, and so did all older ones.
			return false
		}
		query.Before = history.Cursor{Planned: last.Filed(), ID: last.ID}
	}
}
