package history

import (
	"context"

	"carillon/job"
)

// dayRow is what remains of one job's day when its runs are gone.
type dayRow struct {
	_      struct{} `cbor:",toarray"`
	Day    day
	Job    job.Ref
	User   job.UserID
	Seq    uint64 // The last record that went into it.
	Runs   int64
	Counts []byte // An encoded histogram.
}

// Keeping the fuller row, never adding two, is what makes the series safe to roll up or copy twice.
var insertDays = newInsertion("INSERT INTO days", 7, `ON CONFLICT DO UPDATE SET
	seq = excluded.seq, runs = excluded.runs, counts = excluded.counts WHERE excluded.runs > runs`)

func dayValues(args values, row dayRow) values {
	return append(args, int64(row.Day), int64(row.Job.ID), int64(row.Job.Born), int64(row.User),
		int64(row.Seq), row.Runs, row.Counts)
}

// retire turns a day's runs into daily series, makes those durable, and deletes the day. If the day
// is written to meanwhile, it stays for the next sweep.
func (s *Store) retire(ctx context.Context, d day) error {
	gone := runsFolder(d)
	writes := s.files.writes(gone)
	for _, f := range s.files.list(func(f folder) bool { return f == gone }) {
		err := s.rollUp(ctx, f)
		if isDamage(err) {
			s.config.Log.Error("a damaged history file leaves a gap in the daily series", "error", err)
		} else if err != nil {
			return err
		}
	}
	if err := s.persist(); err != nil {
		return err
	}
	return s.files.remove(gone, writes)
}

// rollUp may write within the disk's reserve, since it is about to free far more.
func (s *Store) rollUp(ctx context.Context, f file) error {
	const query = `SELECT seq, job, born, user, kind, millis FROM runs INDEXED BY job_runs
		WHERE kind < 4 ORDER BY job, born`
	var (
		days    []dayRow
		current dayRow
		counts  histogram
	)
	finishJob := func() {
		if current.Runs > 0 {
			current.Counts = counts.encode()
			days = append(days, current)
		}
	}
	err := s.files.read(ctx, f, func(c *conn) error {
		return c.scan(ctx, query, nil, func(row values) error {
			if user := job.UserID(row.int(3)); current.Runs == 0 || row.ref() != current.Job || user != current.User {
				finishJob()
				current, counts = dayRow{Day: f.day, Job: row.ref(), User: user}, histogram{}
			}
			current.Runs++
			current.Seq = max(current.Seq, row.seq())
			counts.add(kind(row.int(4)), row.int(5))
			return nil
		})
	})
	if finishJob(); err != nil || len(days) == 0 {
		return err
	}
	return s.writeFile(ctx, file{seriesFolder(f.day), f.part}, &rows{Days: days})
}
