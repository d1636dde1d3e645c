package history

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"carillon/codec"
)

const stateFile = "coverage"

// state is what must outlive the process beside the rows.
type state struct {
	Version     int64 `cbor:"1,keyasint,omitzero"`
	Held        spans `cbor:"2,keyasint,omitzero"`
	LastSegment int64 `cbor:"3,keyasint,omitzero"`
}

func (s *Store) loadState() error {
	data, err := os.ReadFile(filepath.Join(s.config.Dir, stateFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	// A newer format may not decode whole, but its version does.
	damage := codec.Decode(data, &s.durable)
	if err := checkVersion(s.durable.Version); err != nil {
		return err
	}
	if damage != nil {
		s.config.Log.Warn("history's list of held records is damaged; they will be copied again", "error", damage)
		s.durable = state{}
	}
	s.held = spansOf(s.durable.Held...)
	return nil
}

// Sync is Flush, and then makes everything that is held survive a loss of power. Records that were
// dropped are not an error: they are Missing. Nor need an error stop the caller from cutting its log,
// since what was not made durable is Missing after a restart.
func (s *Store) Sync(ctx context.Context) error {
	if err := s.Flush(ctx); err != nil {
		return err
	}
	return s.persist()
}

// persist notes what is held, syncs the files, and only then stores the note.
func (s *Store) persist() error {
	s.syncing.Lock()
	defer s.syncing.Unlock()
	s.mu.Lock()
	next, holes := state{Held: slices.Clone(s.held)}, s.holes.clone()
	s.mu.Unlock()
	next.LastSegment = s.saved.lastSegment()
	next.Version = int64(codec.Needs(&next))

	if err := s.files.sync(); err != nil {
		// The kernel may have thrown the pages away, and a second sync would not say so.
		s.mu.Lock()
		defer s.mu.Unlock()
		s.held, s.copying = s.held.within(s.durable.Held), nil
		for f := range s.losses {
			s.losses[f] = &loss{spansOf(s.held...)}
		}
		err = fmt.Errorf("sync history: %w", err)
		if s.queue.begunSeqs() != nil {
			s.queue.parts.failure = err
		}
		return err
	}
	if err := s.storeHoles(holes); err != nil {
		return err
	}
	if slices.Equal(next.Held, s.durable.Held) && next.LastSegment == s.durable.LastSegment {
		return nil
	}
	err := replaceFile(filepath.Join(s.config.Dir, stateFile), codec.Encode(next))
	if err == nil {
		err = syncPath(s.config.Dir)
	}
	if err != nil {
		return fmt.Errorf("store which records history holds: %w", err)
	}
	s.durable = next
	return nil
}

// Missing lists the records up to through that are neither held nor waiting to be written, and those
// that a damaged file may have taken rows from.
func (s *Store) Missing(through uint64) []Span {
	s.mu.Lock()
	defer s.mu.Unlock()
	missing := s.lostSeqs(func(file) bool { return true }).within(spansOf(Span{1, through}))
	missing.add(s.missing(through)...)
	return missing
}

func (s *Store) missing(through uint64) spans {
	return spansOf(Span{1, through}).without(s.held).without(s.writing.seqs).without(s.queue.seqs)
}

// Forget gives up on the records up to through that are missing. They count as held from then on, and
// Gaps tells of the loss.
func (s *Store) Forget(through uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holes.Lost = s.holes.Lost.with(hole{Through: s.config.Now().Unix(), Seq: through})
	s.held.add(s.missing(through)...)
	for _, lost := range s.losses {
		lost.seqs = lost.seqs.without(spansOf(Span{1, through}))
	}
	s.changed.Store(true)
}
