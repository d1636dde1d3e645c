package fsm

import (
	"bufio"
	"fmt"
	"io"

	"github.com/google/btree"

	"carillon/codec"
)

// A snapshot is a sequence of CBOR values: a header, the tables, and then each job's entry.
type snapshotHeader struct {
	Version int `cbor:"1,keyasint,omitzero"` // The cluster's, so that a node can still go back.
	Jobs    int `cbor:"2,keyasint,omitzero"`
}

// Snapshot is the state at one moment. Later commands do not change it.
type Snapshot struct {
	header snapshotHeader
	tables tables
	jobs   [Shards]*btree.BTreeG[slot]
}

// Snapshot captures the state. Its cost does not grow with the jobs, whose trees are copied on write.
func (m *Machine) Snapshot() *Snapshot {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.state
	snapshot := &Snapshot{header: snapshotHeader{Version: s.Version(), Jobs: s.byUser.Len()}, tables: s.t}
	unshareParts(&snapshot.tables)
	for shard, tree := range s.jobs {
		snapshot.jobs[shard] = tree.Clone()
	}
	return snapshot
}

// Encode writes the snapshot. Equal states give equal bytes.
func (s *Snapshot) Encode(w io.Writer) error {
	buffered := bufio.NewWriterSize(w, 64<<10)
	encoder := codec.NewEncoder(buffered)
	err := encoder.Encode(s.header)
	if err == nil {
		err = encoder.Encode(s.tables)
	}
	for _, tree := range s.jobs {
		tree.Ascend(func(found slot) bool {
			if err == nil {
				err = encoder.Encode(found.entry)
			}
			return err == nil
		})
	}
	if err != nil {
		return fmt.Errorf("writing a snapshot: %w", err)
	}
	return buffered.Flush()
}

// Restore replaces the state with a snapshot's. On an error the state is as it was.
func (m *Machine) Restore(r io.Reader) error {
	state, err := readSnapshot(r)
	if err != nil {
		return fmt.Errorf("reading a snapshot: %w", err)
	}
	m.mu.Lock()
	m.state = state
	m.unlockAndTell(&Effects{Restored: true, Cluster: true, Outbox: true, Keys: true})
	return nil
}

func readSnapshot(r io.Reader) (*State, error) {
	decoder := codec.NewDecoder(bufio.NewReaderSize(r, 64<<10))
	var header snapshotHeader
	err := decoder.Decode(&header)
	if header.Version > Version { // A newer header may not decode whole, but its first field does.
		return nil, tooOld(header.Version, Version)
	}
	if err != nil {
		return nil, err
	}
	var t tables
	if err := decoder.Decode(&t); err != nil {
		return nil, err
	}
	state := stateOf(t)
	for range header.Jobs {
		e := new(entry)
		if err := decoder.Decode(e); err != nil {
			return nil, err
		}
		state.insert(e)
	}
	return state, nil
}
