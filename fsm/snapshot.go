package fsm

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/google/btree"

	"carillon/codec"
)

// A snapshot is a sequence of CBOR values: a header, the tables, each job's entry, and each shelf of the trail with its pages.
type snapshotHeader struct {
	Version int `cbor:"1,keyasint,omitzero"` // The cluster's, so that a node can still go back.
	Jobs    int `cbor:"2,keyasint,omitzero"`
	Shelves int `cbor:"3,keyasint,omitzero" since:"2"`
}

type shelfHeader struct {
	ID    shelfID `cbor:"1,keyasint" since:"2"`
	Shelf shelf   `cbor:"2,keyasint" since:"2"`
	Pages int     `cbor:"3,keyasint" since:"2"`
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
	snapshot := &Snapshot{header: snapshotHeader{Version: s.Version(), Jobs: s.byUser.Len(), Shelves: len(s.t.Trail)}, tables: s.t}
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
	byID := func(a, b shelfID) int {
		return cmp.Or(cmp.Compare(a.Owner, b.Owner), cmp.Compare(a.Section, b.Section))
	}
	for _, id := range slices.SortedFunc(maps.Keys(s.tables.Trail), byID) {
		pages := s.tables.Trail[id].pages()
		if err == nil {
			err = encoder.Encode(&shelfHeader{id, s.tables.Trail[id], len(pages)})
		}
		for i := 0; i < len(pages) && err == nil; i++ {
			err = encoder.Encode(pages[i])
		}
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
	for range header.Shelves {
		var h shelfHeader
		err := decoder.Decode(&h)
		var pages [][]byte
		for i := 0; i < h.Pages && err == nil; i++ {
			pages = append(pages, nil)
			err = decoder.Decode(&pages[i])
		}
		if err != nil {
			return nil, err
		}
		h.Shelf.setPages(pages)
		state.t.Trail[h.ID] = h.Shelf
	}
	return state, nil
}
