package history

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"carillon/codec"
	"carillon/job"
)

// A page ends at this size, or after so many files, so that one for a small gap is quick too.
const (
	pageBytes = 1 << 20
	pageFiles = 64
)

// ExportRequest asks a peer for one page of the records in Spans.
type ExportRequest struct {
	Spans []Span   `cbor:"1,keyasint,omitzero"`
	After Position `cbor:"2,keyasint,omitzero"` // Zero, or the Next of the page before.
}

// Position is how far a copy has come. Only Export can make sense of it.
type Position struct {
	File  int64   `cbor:"1,keyasint,omitzero"` // By rank.
	Run   int64   `cbor:"2,keyasint,omitzero"` // The lowest id that is still to come.
	Alert int64   `cbor:"3,keyasint,omitzero"` // Likewise.
	Day   int64   `cbor:"4,keyasint,omitzero"` // With Job, the lowest daily series still to come.
	Job   job.Ref `cbor:"5,keyasint,omitzero"`
}

// Page is one step of a copy.
type Page struct {
	Version int64 `cbor:"1,keyasint,omitzero"`
	// Spans is the part of the request that the peer holds. The next request asks for just these.
	Spans []Span   `cbor:"2,keyasint,omitzero"`
	Rows  rows     `cbor:"3,keyasint,omitzero"`
	Next  Position `cbor:"4,keyasint,omitzero"`
	Done  bool     `cbor:"5,keyasint,omitzero"`
}

// CopyFrom takes from one peer whatever it holds of the records that are missing up to through. If
// it fails, they stay missing and it is safe to try again, with any peer.
func (s *Store) CopyFrom(ctx context.Context, through uint64, export func(context.Context, ExportRequest) (Page, error)) error {
	request := ExportRequest{Spans: s.Missing(through)}
	if len(request.Spans) == 0 {
		return nil
	}
	if err := s.checkRoom(pageBytes); err != nil {
		return err
	}
	for {
		page, err := export(ctx, request)
		if err != nil {
			return fmt.Errorf("fetch history from a peer: %w", err)
		}
		if err := s.Import(ctx, page); err != nil || page.Done {
			return err
		}
		request = ExportRequest{Spans: page.Spans, After: page.Next}
	}
}

// Import stores a page. The last one marks its spans as held, so all before it must have been imported.
func (s *Store) Import(ctx context.Context, page Page) error {
	if err := checkVersion(page.Version); err != nil {
		return err
	}
	if slices.ContainsFunc(page.Rows.Runs, func(r runRow) bool { return r.Run == nil }) ||
		slices.ContainsFunc(page.Rows.Alerts, func(r alertRow) bool { return r.Alert == nil }) {
		return errors.New("a page of history has an empty row")
	}
	if err := s.writeRows(ctx, page.Rows); err != nil || !page.Done {
		return err
	}
	s.mu.Lock()
	s.held.add(page.Spans...)
	s.mu.Unlock()
	return s.persist()
}

// Export returns the next page of the rows that the requested records left here.
func (s *Store) Export(ctx context.Context, request ExportRequest) (Page, error) {
	wanted := spansOf(request.Spans...)
	s.mu.Lock()
	wanted = wanted.within(s.held)
	s.mu.Unlock()
	e := exporter{wanted: wanted, Page: Page{Version: formatVersion, Spans: wanted, Next: request.After}}
	visited := 0
	for f := range s.files.runsThenSeries(func(folder) bool { return len(wanted) > 0 }) {
		if f.rank() < e.Next.File {
			continue
		}
		if f.rank() > e.Next.File {
			e.Next = Position{File: f.rank()}
		}
		if visited++; visited > pageFiles {
			return e.Page, nil
		}
		if err := s.files.read(ctx, f, func(c *conn) error { return e.read(ctx, c) }); err != nil {
			return Page{}, err
		}
		if e.full() {
			return e.Page, nil
		}
	}
	e.Done = true
	return e.Page, nil
}

// exporter fills a page.
type exporter struct {
	Page
	wanted spans
	bytes  int
}

func (e *exporter) full() bool { return e.bytes >= pageBytes }

// took counts a row by the size of its blob.
func (e *exporter) took(blob []byte) error {
	if e.bytes += len(blob) + 40; e.full() {
		return errEnough
	}
	return nil
}

func (e *exporter) read(ctx context.Context, c *conn) error {
	if c.file.series {
		return e.readDays(ctx, c)
	}
	const inRange = "WHERE id >= ? AND seq BETWEEN ? AND ? ORDER BY id"
	first, last := int64(e.wanted[0].From), int64(min(e.wanted[len(e.wanted)-1].To, math.MaxInt64))
	err := c.scan(ctx, selectRuns+inRange, values{e.Next.Run, first, last}, func(row values) error {
		if !e.wanted.has(row.seq()) {
			return nil
		}
		run, err := decodeRun(row)
		if err != nil {
			return err
		}
		e.Rows.Runs = append(e.Rows.Runs, runRow{Seq: row.seq(), Run: &run})
		e.Next.Run = int64(run.ID) + 1
		return e.took(row.bytes(6))
	})
	if err != nil || e.full() {
		return err
	}
	e.Next.Run = math.MaxInt64
	return c.scan(ctx, "SELECT seq, alert FROM alerts "+inRange, values{e.Next.Alert, first, last}, func(row values) error {
		if !e.wanted.has(row.seq()) {
			return nil
		}
		var alert job.Alert
		if err := codec.Decode(row.bytes(1), &alert); err != nil {
			return err
		}
		e.Rows.Alerts = append(e.Rows.Alerts, alertRow{Seq: row.seq(), Alert: &alert})
		e.Next.Alert = alert.ID + 1
		return e.took(row.bytes(1))
	})
}

// readDays takes each daily series that a wanted record can have gone into.
func (e *exporter) readDays(ctx context.Context, c *conn) error {
	const query = `SELECT seq, job, born, day, user, runs, counts FROM days
		WHERE (day, job, born) >= (?, ?, ?) AND seq >= ? ORDER BY day, job, born`
	args := values{e.Next.Day, int64(e.Next.Job.ID), int64(e.Next.Job.Born), int64(e.wanted[0].From)}
	return c.scan(ctx, query, args, func(row values) error {
		e.Rows.Days = append(e.Rows.Days, dayRow{
			Seq: row.seq(), Job: row.ref(), Day: day(row.int(3)), User: job.UserID(row.int(4)),
			Runs: row.int(5), Counts: row.bytes(6),
		})
		e.Next.Day, e.Next.Job = row.int(3), row.ref() // The next page repeats this row, which does no harm.
		return e.took(row.bytes(6))
	})
}
