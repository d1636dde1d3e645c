package history

import (
	"context"
	"sync"

	"carillon/job"
)

// A commit rewrites a page of the index for each job in it, so it costs as much as dozens of rows. Rows therefore wait
// for seconds. No reader can tell, since each first writes what waits for the files that it is about to read.

// parts is the rows of a batch, by the part of a folder that they go to. The Store's mu guards it.
type parts struct {
	waiting [filesPerFolder]part
	// begun is set once some rows have been taken to be written, and failure if they were not.
	begun   bool
	failure error
}

type part struct {
	rows
	lapses []lapseRow // Finding their firings takes too long for the log's goroutine.
}

type lapseRow struct {
	seq   uint64
	lapse *job.Lapse
}

func (p *parts) add(record job.Record) {
	for i := range record.Runs {
		to := &p.waiting[partOf(record.Runs[i].User)]
		to.Runs = append(to.Runs, runRow{Seq: record.Seq, Run: &record.Runs[i]})
	}
	for i := range record.Lapses {
		to := &p.waiting[partOf(record.Lapses[i].Entry.User)]
		to.lapses = append(to.lapses, lapseRow{record.Seq, &record.Lapses[i]})
	}
	for i := range record.Alerts {
		to := &p.waiting[partOf(record.Alerts[i].Run.User)]
		to.Alerts = append(to.Alerts, alertRow{Seq: record.Seq, Alert: &record.Alerts[i]})
	}
}

func (p *parts) take(n uint8) (taken part) {
	taken, p.waiting[n] = p.waiting[n], part{}
	p.begun = p.begun || len(taken.Runs)+len(taken.Alerts)+len(taken.lapses) > 0
	return taken
}

func (p part) resolve() rows {
	for _, row := range p.lapses {
		if run, ok := row.lapse.Resolve(); ok {
			p.Runs = append(p.Runs, runRow{Seq: row.seq, Run: &run})
		}
	}
	return p.rows
}

// writePart writes what waits for one part. If another has taken those rows, it returns when they are written.
func (s *Store) writePart(ctx context.Context, of *parts, n uint8) {
	s.writingPart[n].Lock()
	defer s.writingPart[n].Unlock()
	s.mu.Lock()
	taken := of.take(n)
	s.mu.Unlock()
	if err := s.writeRows(ctx, taken.resolve()); err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		of.failure = job.First(of.failure, err)
	}
}

// writeParts writes all that waits in a batch. After an error it still tries the other parts.
func (s *Store) writeParts(ctx context.Context, of *parts) {
	var writers sync.WaitGroup
	for first := range uint8(filesAtOnce) {
		writers.Go(func() {
			for n := first; n < filesPerFolder; n += filesAtOnce {
				s.writePart(ctx, of, n)
			}
		})
	}
	writers.Wait()
}

// catchUp makes readable what has been appended for a user, or for everyone. Each read begins with it.
// A failure is the writer's to report.
func (s *Store) catchUp(user job.UserID) {
	s.mu.Lock()
	batches := [...]*parts{s.writing.parts, s.queue.parts}
	s.mu.Unlock()
	// The rows are not the reader's own, so they are written even if it gives up.
	for _, of := range batches {
		switch {
		case of == nil:
		case user == everyone:
			s.writeParts(context.Background(), of)
		default:
			s.writePart(context.Background(), of, partOf(user))
		}
	}
}
