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

	// Rows wait for rowsWait, or outside a burst until there are enoughRows. Results come just after a whole
	// second, so the half puts the writing between two seconds' firings.
	rowsWait   = 4500 * time.Millisecond
	enoughRows = 1 << 14

	// A saved response waits only for a moment. So that those do not make many small batches, the writer
	// rests after each for a multiple of the time that it took.
	gatherTime = 10 * time.Millisecond
	restFactor = 4
	maxRest    = 400 * time.Millisecond
	maxHold    = time.Second
)

var errOverflow = errors.New("records arrive faster than the disk takes them")

// batch is what the writer takes at once.
type batch struct {
	parts  *parts // Nil while there is nothing to do.
	seqs   spans
	rows   int
	ready  time.Time     // When it has gathered for long enough.
	urgent bool          // Write it now.
	lost   bool          // Something was dropped for want of room.
	done   chan struct{} // Closed when it is written or dropped.
}

// begunSeqs is the batch's records, if a reader has written some of their rows.
func (b *batch) begunSeqs() spans {
	if b.parts == nil || !b.parts.begun {
		return nil
	}
	return b.seqs
}

// enqueued tells the writer that there is work, which may wait for so long. It needs s.mu.
func (s *Store) enqueued(wait time.Duration, urgent bool) {
	if ready := time.Now().Add(wait); s.queue.parts == nil || ready.Before(s.queue.ready) {
		s.queue.ready = ready
		wake(s.wakeWriter)
	}
	if s.queue.parts == nil {
		s.queue.parts, s.queue.done = new(parts), make(chan struct{})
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
	if s.held.has(record.Seq) || s.writing.seqs.has(record.Seq) || s.queue.seqs.has(record.Seq) {
		return
	}
	total, wait := s.queue.rows+rows, rowsWait
	if total >= enoughRows && !time.Now().Before(s.holdUntil) {
		wait = 0
	}
	s.enqueued(wait, total > maxQueuedRows/2)
	if s.queue.rows > 0 && total > maxQueuedRows { // An empty queue takes a record of any size.
		s.dropped += uint64(rows)
		s.queue.lost = true
		return
	}
	s.queue.parts.add(record)
	s.queue.seqs.add(Span{record.Seq, record.Seq})
	s.queue.rows = total
}

// Hold asks the writer to start nothing before the given time, because firings are leaving. No batch
// waits over a second longer for that, and Flush does not wait at all.
func (s *Store) Hold(until time.Time) {
	// The writer runs on the monotonic clock, which a jump of the wall clock does not move.
	until = time.Now().Add(until.Sub(s.config.Now()))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holdUntil = until
}

// Flush waits until all that was appended is written, or else dropped and Missing.
func (s *Store) Flush(ctx context.Context) error {
	s.mu.Lock()
	done := s.writing.done
	if s.queue.parts != nil {
		s.enqueued(0, true)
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
		return time.Time{}
	}
	wait := max(0, restUntil.Sub(b.ready), holdUntil.Sub(b.ready))
	return b.ready.Add(min(wait, maxHold))
}

func (s *Store) runWriter(ctx context.Context) {
	var restUntil time.Time
	for ctx.Err() == nil {
		var timer <-chan time.Time
		s.mu.Lock()
		if s.queue.parts != nil {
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
	s.writeParts(ctx, taken.parts)
	rowsErr := taken.parts.failure // Nothing is left to take, so nobody sets it any more.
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
