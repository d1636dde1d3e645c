package fsm

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"

	"carillon/codec"
)

// A snapshot is a sequence of CBOR values: a header, the tables, the blocks of the jobs and of the timers, and each
// shelf of the trail with its pages. In format version 1 it has each job's entry in place of the blocks.
type snapshotHeader struct {
	Version int `cbor:"1,keyasint,omitzero"` // The cluster's, so that a node can still go back.
	Jobs    int `cbor:"2,keyasint,omitzero"`
	Shelves int `cbor:"3,keyasint,omitzero" since:"2"`

	JobBlocks   int `cbor:"4,keyasint,omitzero" since:"2"`
	TimerBlocks int `cbor:"5,keyasint,omitzero" since:"2"`
}

type shelfHeader struct {
	ID    shelfID `cbor:"1,keyasint" since:"2"`
	Shelf shelf   `cbor:"2,keyasint" since:"2"`
	Pages int     `cbor:"3,keyasint" since:"2"`
}

// Snapshot is the state at one moment. Later commands do not change it.
type Snapshot struct {
	header       snapshotHeader
	tables       tables
	jobs, timers records
}

// Snapshot captures the state. Its cost does not grow with the jobs, whose blocks are copied on write.
func (m *Machine) Snapshot() *Snapshot {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.state
	snapshot := &Snapshot{snapshotHeader{Version: s.Version(), Shelves: len(s.t.Trail)}, s.t, s.jobs.records.freeze(), s.timers.records.freeze()}
	unshareParts(&snapshot.tables)
	if h := &snapshot.header; h.Version < 2 {
		h.Jobs = snapshot.jobs.count
	} else {
		h.JobBlocks, h.TimerBlocks = snapshot.jobs.blocks.Len(), snapshot.timers.blocks.Len()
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
	if err == nil {
		err = s.encodeCatalog(encoder)
	}
	byID := func(a, b shelfID) int {
		return cmp.Or(cmp.Compare(a.Owner, b.Owner), cmp.Compare(a.Section, b.Section))
	}
	for _, id := range slices.SortedFunc(maps.Keys(s.tables.Trail), byID) {
		shelf := s.tables.Trail[id]
		if err == nil {
			err = encoder.Encode(&shelfHeader{id, shelf, shelf.pageCount()})
		}
		for i := 0; i < shelf.pageCount() && err == nil; i++ {
			err = encoder.Encode(shelf.page(i))
		}
	}
	if err != nil {
		return fmt.Errorf("writing a snapshot: %w", err)
	}
	return buffered.Flush()
}

func (s *Snapshot) encodeCatalog(encoder *codec.Encoder) error {
	if s.header.Version < 2 {
		jobs, room := packing{settings: jobPacker}, new(unpacked)
		for _, id := range s.jobs.idsByShard() {
			if err := encoder.Encode(jobs.read(id, s.jobs.peek(id), room)); err != nil {
				return err
			}
		}
		return nil
	}
	for _, all := range []*records{&s.jobs, &s.timers} {
		for b := range all.blocksFrom(FromStart) {
			if err := encoder.Encode(b.joined()); err != nil {
				return err
			}
		}
	}
	return nil
}

// Restore replaces the state with a snapshot's. On an error the state is as it was.
// It must be called by the goroutine that applies commands.
func (m *Machine) Restore(r io.Reader) error {
	state, err := readSnapshot(r, m.state)
	if err != nil {
		return fmt.Errorf("reading a snapshot: %w", err)
	}
	m.mu.Lock()
	m.state = state
	m.unlockAndTell(&Effects{Restored: true, Cluster: true, Outbox: true, Keys: true})
	return nil
}

// readSnapshot makes a state that shares the records which have not changed with an earlier one. So a running
// node that is sent a snapshot does not need room for two catalogs.
func readSnapshot(r io.Reader, earlier *State) (*State, error) {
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
	if err := state.readBlocks(decoder, header.JobBlocks, state.jobs, earlier.jobs); err != nil {
		return nil, err
	}
	if err := state.readBlocks(decoder, header.TimerBlocks, state.timers, earlier.timers); err != nil {
		return nil, err
	}
	for range header.Shelves {
		var h shelfHeader
		err := decoder.Decode(&h)
		for i := 0; i < h.Pages && err == nil; i++ {
			var page []byte
			err = decoder.Decode(&page)
			h.Shelf.restorePage(page)
		}
		if err != nil {
			return nil, err
		}
		state.t.Trail[h.ID] = h.Shelf
	}
	return state, nil
}

func (s *State) readBlocks(decoder *codec.Decoder, n int, into, earlier *store) error {
	addName, finish := into.names.load()
	defer finish()
	var room unpacked
	for range n {
		b := new(block)
		if err := decoder.Decode(b); err != nil {
			return err
		}
		if !b.sound() {
			return fmt.Errorf("the block of job %d is damaged", b.First)
		}
		b = b.sharedWith(earlier.records.block(b.First))
		into.records.addBlock(b)
		for id, record := range b.all {
			e, err := into.unpack(id, record, &room)
			if err != nil {
				return err
			}
			addName(e.Job)
			s.index(e)
		}
	}
	return nil
}
