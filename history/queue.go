package history

import (
	"context"
	"errors"
	"time"

	"carillon/job"
)

const (
	// maxQueuedRows bounds the queue to about 60 MB. At half of it the writer stops waiting.
	maxQueuedRows = 1 << 18

	// A commit costs as much as dozens of rows, in each of 64 files. So the writer lets records gather
	// for a moment, and after a batch it rests for a multiple of the time that the batch took.
	gatherTime = 10 * time.Millisecond
	restFactor = 4
	maxRest    = 400 * time.Millisecond
	maxHold    = time.Second
)

var errOverflow = errors.New("records arrive faster than the disk takes them")

// batch is what the writer takes at once.
type batch struct {
	records []job.Record
	seqs    spans
	rows    int
	since   time.Time     // When it began; zero while there is nothing to do.
	urgent  bool          // Write it now.
	lost    bool          // Something was dropped for want of room.
	done    chan struct{} // Closed when it is written or dropped.
}

// enqueued tells the writer that there is work. It needs s.mu.
func (s *Store) enqueued(urgent bool) {
	if s.queue.since.IsZero() {
		s.queue.since, s.queue.done = time.Now(), make(chan struct{})
		wake(s.wakeWriter)
	}
	if urgent && !s.queue.urgent {
		s.queue.urgent = true
		wake(s.wakeWriter)
	}
}

// Append queues a record, unless it is held already. It neither blocks nor does I/O: a record that
// finds no room is dropped, reported, and stays Missing. The caller must not change it afterwards.
func (s *Store) Append(record job.Record) {
	rows := max(len(record.Runs)+len(record.Lapses)+len(record.Alerts), 1)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.held.has(record.Seq) || s.writing.seqs.has(record.Seq) || s.queue.seqs.has(record.Seq):
		return
	case s.queue.rows > 0 && s.queue.rows+rows > maxQueuedRows: // An empty queue takes a record of any size.
		s.dropped += uint64(rows)
		s.queue.lost = true
	default:
		s.queue.records = append(s.queue.records, record)
		s.queue.seqs.add(Span{record.Seq, record.Seq})
		s.queue.rows += rows
	}
	s.enqueued(s.queue.lost || s.queue.rows > maxQueuedRows/2)
}

// Hold asks the writer to start nothing before the given time, because firings are leaving. No record
// waits over a second for that, and Flush does not wait at all.
func (s *Store) Hold(until time.Time) {
	// The writer runs on the monotonic clock, which a jump of the wall clock does not move.
	until = time.Now().Add(until.Sub(s.config.Now()))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holdUntil = until
}

// Flush waits until all that was appended is readable, or else dropped and Missing.
func (s *Store) Flush(ctx context.Context) error {
	s.mu.Lock()
	done := s.writing.done
	if !s.queue.since.IsZero() {
		s.enqueued(true)
		done = s.queue.done
	}
	s.mu.Unlock()
	if done == nil {
		return nil
	}
	select {
	case <-done:
		return nil
	case <-s.stopped:
		return ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

// due is when the batch should be written.
func (b *batch) due(restUntil, holdUntil time.Time) time.Time {
	if b.urgent {
		return b.since
	}
	wait := max(gatherTime, restUntil.Sub(b.since), holdUntil.Sub(b.since))
	return b.since.Add(min(wait, maxHold))
}

func (s *Store) runWriter(ctx context.Context) {
	var restUntil time.Time
	for ctx.Err() == nil {
		var timer <-chan time.Time
		s.mu.Lock()
		if !s.queue.since.IsZero() {
			wait := time.Until(s.queue.due(restUntil, s.holdUntil))
			if wait <= 0 {
				s.writing, s.queue = s.queue, batch{}
				s.mu.Unlock()
				began := time.Now()
				s.writeBatch(ctx)
				restUntil = time.Now().Add(min(restFactor*time.Since(began), maxRest))
				continue
			}
			timer = time.After(wait)
		}
		s.mu.Unlock()
		select {
		case <-timer:
		case <-s.wakeWriter:
		case <-ctx.Done():
		}
	}
}

// writeBatch writes s.writing, which only this goroutine changes.
func (s *Store) writeBatch(ctx context.Context) {
	taken := s.writing
	rowsErr := s.writeRows(ctx, rowsOf(taken.records))
	unsaved, savedErr := s.writeResponses()
	err := errors.Join(rowsErr, savedErr)
	if err == nil && taken.lost {
		err = errOverflow
	}
	s.report(&s.writeProblem, "history is dropping entries", err)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropped += uint64(unsaved)
	if rowsErr == nil {
		s.held.add(taken.seqs...)
		s.changed.Store(true)
	} else {
		s.dropped += uint64(taken.rows)
	}
	s.writing = batch{}
	close(taken.done)
}
