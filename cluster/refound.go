package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"carillon/fsm"
	"carillon/job"
)

// Restore makes an empty or missing folder the only member of a new cluster, with a backup's state.
// If it fails, the folder stays empty. It takes the folder's Lock itself.
func Restore(dataDir string, r io.Reader) (err error) {
	machine, err := readBackup(r)
	if err != nil {
		return err
	}
	machine.RestartHistory()
	lock, err := Lock(dataDir)
	if err != nil {
		return err
	}
	defer lock.Close()
	entries, err := os.ReadDir(dataDir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Name() != "lost+found" {
			return job.Errorf(job.CodeConflict, "%s is not empty (it holds %s); restore into an empty folder", dataDir, entry.Name())
		}
	}
	f, self := folder(dataDir), identity{Node: job.NodeID(randomID()), Cluster: randomID()}
	defer func() {
		if err != nil {
			err = errors.Join(err, os.RemoveAll(f.path(raftFolder)), os.RemoveAll(f.path(storageKeyFile)))
		}
	}()
	key := newStorageKey()
	if err := save(f, storageKeyFile, key); err != nil {
		return err
	}
	err = withStore(f, func(s *store) error {
		if err := s.bootstrap(self.Node); err != nil {
			return err
		}
		return s.detach(self.Node, key, machine, func() error { return nil })
	})
	if err != nil {
		return err
	}
	return save(f, identityFile, self)
}

// Recover makes a stopped member the only member of a new cluster, with all that its log holds. It
// is for when a majority is lost for good. It takes the folder's Lock itself, and is safe to repeat.
//
// The log is never replayed again, so keep is given its records for history, before anything changes.
func Recover(dataDir string, keep func([]job.Record) error) error {
	f := folder(dataDir)
	if _, err := os.Stat(f.path(raftFolder)); err != nil {
		return job.Errorf(job.CodeNotFound, "%s is not the data folder of a cluster member", dataDir)
	}
	lock, err := Lock(dataDir)
	if err != nil {
		return err
	}
	defer lock.Close()
	self, err := f.identity()
	if err != nil {
		return err
	}
	key, err := load[storageKey](f, storageKeyFile)
	if err != nil {
		return err
	}
	var records []job.Record
	machine := fsm.New()
	machine.Observe(func(e *fsm.Effects) {
		if e.Record.Seq != 0 {
			records = append(records, e.Record)
		}
	})
	return withStore(f, func(s *store) error {
		return s.detach(self.Node, key, machine, func() error {
			if err := keep(records); err != nil {
				return err
			}
			// The id changes first, so that a log that has been rewritten never meets the old members.
			self.Cluster, self.Peers = randomID(), nil
			return save(f, identityFile, self)
		})
	})
}

func withStore(f folder, use func(*store) error) error {
	s, err := openStore(f, newCalmLog(slog.New(slog.DiscardHandler)))
	if err != nil {
		return err
	}
	return errors.Join(use(s), s.Close())
}

// detach applies the whole log to machine, and replaces it with a snapshot in which keep is alone.
// commit is called once the log has been read without fault, before anything is written.
func (s *store) detach(keep job.NodeID, key storageKey, machine *fsm.Machine, commit func() error) error {
	d := detacher{keep: keep, commit: commit, applier: &applier{
		machine: machine, key: key, life: context.Background(), index: new(atomic.Uint64), advanced: new(signal),
		onHalt: func(error) {}, beforeSave: func() {},
	}}
	_, transport := raft.NewInmemTransport("")
	err := raft.RecoverCluster(raftConfig(keep, hclog.NewNullLogger()), d, s, s.BoltStore, s.snapshots, transport, alone(keep))
	if d.halted != nil {
		return d.halted
	}
	if err != nil {
		return fmt.Errorf("rewriting the Raft log: %w", err)
	}
	return nil
}

type detacher struct {
	*applier
	keep   job.NodeID
	commit func() error
}

func (d detacher) Snapshot() (raft.FSMSnapshot, error) {
	if fsm.Get(d.machine, func(s *fsm.State) bool { return s.Removed(d.keep) }) {
		return nil, errors.New("this node was removed from its cluster; recover from another member, or restore a backup")
	}
	d.machine.Detach(d.keep)
	snapshot, err := d.applier.Snapshot()
	if err != nil {
		return nil, err
	}
	return snapshot, d.commit()
}
