package cluster

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"carillon/codec"
	"carillon/fsm"
)

// entry is what one Raft entry holds, once unsealed. One with no commands is a barrier.
type entry struct {
	Commands []fsm.Command `cbor:"1,keyasint,omitzero"`
}

// applier is the Machine as Raft sees it.
type applier struct {
	machine *fsm.Machine
	key     storageKey
	// life ends a snapshot that is being saved.
	life context.Context
	// onHalt is told why the log cannot be followed, and beforeSave that a snapshot is about to be saved.
	onHalt     func(error)
	beforeSave func()

	// halted belongs to Raft's applying goroutine.
	halted error
	// index is that of the last entry applied. Raft's own counts entries that it has merely handed over.
	index    *atomic.Uint64
	advanced *signal

	mu     sync.Mutex
	growth growth
}

// Apply returns the commands' replies, or an error once the node has halted.
func (a *applier) Apply(log *raft.Log) any {
	if a.halted != nil {
		return a.halted
	}
	replies, err := a.apply(log)
	if err != nil {
		return a.halt(fmt.Errorf("applying log entry %d: %w", log.Index, err))
	}
	a.mu.Lock()
	a.growth.add(len(log.Data))
	a.mu.Unlock()
	a.reach(log.Index)
	return replies
}

func (a *applier) apply(log *raft.Log) ([]fsm.Reply, error) {
	plain, err := a.key.open(log.Data, nil)
	if err != nil {
		return nil, err
	}
	var e entry
	if err := codec.Decode(plain, &e); err != nil {
		return nil, err
	}
	replies := make([]fsm.Reply, len(e.Commands))
	for i := range e.Commands {
		if replies[i], err = a.machine.Apply(log.Index, &e.Commands[i]); err != nil {
			return nil, err
		}
	}
	return replies, nil
}

func (a *applier) reach(index uint64) {
	a.index.Store(index)
	a.advanced.fire()
}

func (a *applier) halt(err error) error {
	a.halted = err
	a.onHalt(err)
	return err
}
