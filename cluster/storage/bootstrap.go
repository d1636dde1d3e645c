package storage

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"carillon/cluster/internal/throttle"
	"carillon/fsm"
	"carillon/job"
)

// Bootstrap starts the log of a new cluster in a folder that was Reset, with id as the only voter. Any
// commands given go in next, so they come before all that a leader can ever append.
func (f Folder) Bootstrap(id job.NodeID, commands ...fsm.Command) error {
	key, err := f.Key()
	if err != nil {
		return err
	}
	return f.withStore(func(s *Store) error {
		_, transport := raft.NewInmemTransport("")
		err := raft.BootstrapCluster(offlineConfig(id), s, s.BoltStore, s.Snapshots, transport, onlyVoter(id))
		if err == nil && len(commands) > 0 {
			err = s.appendEntry(key.SealEntry(commands))
		}
		if err != nil {
			return fmt.Errorf("starting a Raft log: %w", err)
		}
		return nil
	})
}

// appendEntry adds an entry in the term of the last one, while Raft is not running.
func (s *Store) appendEntry(data []byte) error {
	last, err := s.LastIndex()
	if err != nil {
		return err
	}
	return s.StoreLogs([]*raft.Log{{Index: last + 1, Term: s.LastTerm(last), Type: raft.LogCommand, Data: data}})
}

// withStore opens the log of a node that is not running.
func (f Folder) withStore(use func(*Store) error) error {
	s, err := f.OpenStore(StoreOptions{Log: throttle.NewLogger(slog.New(slog.DiscardHandler)), RaftLog: hclog.NewNullLogger()})
	if err != nil {
		return err
	}
	return errors.Join(use(s), s.Close())
}

// offlineConfig is for the library's functions that change a log without starting Raft.
func offlineConfig(id job.NodeID) *raft.Config {
	c := raft.DefaultConfig()
	c.LocalID, c.Logger = raft.ServerID(id), hclog.NewNullLogger()
	return c
}

func onlyVoter(id job.NodeID) raft.Configuration {
	return raft.Configuration{Servers: []raft.Server{{ID: raft.ServerID(id), Address: raft.ServerAddress(id)}}}
}
