package cluster

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"carillon/job"
)

const (
	logFile = "log.db"
	// troubleLasts is how long a failed write counts against a node that has not written since.
	troubleLasts = 15 * time.Second
)

// store is Raft's log, term, vote and snapshots on disk.
type store struct {
	*raftboltdb.BoltStore
	snapshots *raft.FileSnapshotStore
	path      string
	log       *calmLog
	trouble   atomic.Pointer[diskTrouble]
	// silenced is closed once the node can reach no peer any more.
	silenced <-chan struct{}
	// fault lets tests fill the disk.
	fault func() error
}

type diskTrouble struct {
	err error
	at  time.Time
}

func openStore(f folder, log *calmLog) (*store, error) {
	dir := f.path(raftFolder)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	// A crash while saving a snapshot leaves a part that Raft never clears away.
	entries, _ := os.ReadDir(filepath.Join(dir, "snapshots"))
	s := &store{path: filepath.Join(dir, logFile), log: log}
	var err error
	s.BoltStore, err = raftboltdb.New(raftboltdb.Options{
		Path:                    s.path,
		BoltOptions:             &bbolt.Options{Timeout: time.Second, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType},
		MsgpackUseNewTimeFormat: true,
	})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, folderInUse(string(f))
	}
	if err != nil {
		return nil, fmt.Errorf("opening the Raft log %s: %w", s.path, err)
	}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".tmp" {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, "snapshots", entry.Name())))
		}
	}
	if err == nil {
		// An older snapshot is of no use, as the log that followed it is gone.
		s.snapshots, err = raft.NewFileSnapshotStoreWithLogger(dir, 1, log.forRaft())
	}
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("opening the snapshots: %w", err)
	}
	return s, nil
}

// bootstrap starts a log in which id is the only voter.
func (s *store) bootstrap(id job.NodeID) error {
	_, transport := raft.NewInmemTransport("")
	return raft.BootstrapCluster(raftConfig(id, hclog.NewNullLogger()), s, s.BoltStore, s.snapshots, transport, alone(id))
}

func alone(id job.NodeID) raft.Configuration {
	return raft.Configuration{Servers: []raft.Server{{ID: raft.ServerID(id), Address: raft.ServerAddress(id)}}}
}

func (s *store) write(f func() error) (err error) {
	if s.fault != nil {
		err = s.fault()
	}
	if err == nil {
		err = f()
	}
	if err == nil {
		s.trouble.Store(nil)
		return nil
	}
	s.trouble.Store(&diskTrouble{err, time.Now()})
	s.log.warn("cannot write the Raft log; this node takes no work until it can", "error", err)
	return err
}

// problem says why the last write failed, or is empty.
func (s *store) problem() string {
	if t := s.trouble.Load(); t != nil && time.Since(t.at) < troubleLasts {
		return t.err.Error()
	}
	return ""
}

func (s *store) StoreLogs(logs []*raft.Log) error {
	return s.write(func() error { return s.BoltStore.StoreLogs(logs) })
}

func (s *store) SetUint64(key []byte, value uint64) error {
	// Raft saves its term again at each start, which must work on a full disk.
	if saved, err := s.GetUint64(key); err == nil && saved == value {
		return nil
	}
	return s.insist(func() error { return s.BoltStore.SetUint64(key, value) })
}

// insist repeats a write until it works, since Raft panics if it cannot save its term. Meanwhile this
// node's Raft stands still, which to the others is a pause. Giving up at shutdown is safe, because
// no peer can hear what Raft goes on to say.
func (s *store) insist(f func() error) error {
	for s.write(f) != nil {
		select {
		case <-s.silenced:
			return nil
		case <-time.After(tick):
		}
	}
	return nil
}

func (s *store) size() int64 {
	info, err := os.Stat(s.path)
	if err != nil {
		return 0
	}
	return info.Size()
}
