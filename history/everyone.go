package history

import (
	"cmp"
	"context"
	"math"
	"slices"

	"carillon/job"
)

// everyonesProblems returns the newest n problems of all users on one day, with lower ids than below.
// The indexes go by user, so it reads each user's newest, and stops at those that are too old to count.
func (s *Store) everyonesProblems(ctx context.Context, q *Query, d day, below job.RunID, n int) ([]job.Run, error) {
	const (
		problems = "INDEXED BY user_problems WHERE kind > 1 AND "
		nextUser = "SELECT user FROM runs " + problems + "user > ? ORDER BY user LIMIT 1"
		ofUser   = selectRuns + problems + "user = ? AND id < ? AND id > ? ORDER BY id DESC"
	)
	found := newest{n: n}
	read := func(c *conn) error {
		for user := int64(math.MinInt64); ; {
			more := false
			err := c.scan(ctx, nextUser, values{user}, func(row values) error {
				user, more = row.int(0), true
				return nil
			})
			if err != nil || !more {
				return err
			}
			args := values{user, int64(below), int64(found.above)}
			if found.runs, err = q.collect(ctx, c, ofUser, args, found.runs, len(found.runs)+n); err != nil {
				return err
			}
			if len(found.runs) >= 2*n {
				found.trim()
			}
		}
	}
	for _, f := range s.filesFor(q, d) {
		if err := s.files.read(ctx, f, read); err != nil {
			return nil, err
		}
	}
	found.trim()
	return found.runs, nil
}

// anyonesRuns returns the newest n runs of the query's job, or of everyone, on one day, with lower ids than below.
func (s *Store) anyonesRuns(ctx context.Context, q *Query, d day, below job.RunID, n int) ([]job.Run, error) {
	const (
		between = " WHERE id < ? AND id > ?" + notTooLate
		ofJob   = between + " AND job = ? AND born = ?"
	)
	query, which := selectRuns+"INDEXED BY job_runs"+ofJob, values{int64(q.Job.ID), int64(q.Job.Born)}
	switch {
	case q.Everyone:
		query, which = selectRuns+between, nil
	case q.Problems:
		query = selectRuns + "INDEXED BY job_problems" + ofJob + " AND kind > 1"
	}
	found := newest{n: n}
	for _, f := range s.filesFor(q, d) {
		args := append(values{int64(below), int64(found.above), q.Within.Last()}, which...)
		err := s.files.read(ctx, f, func(c *conn) (err error) {
			found.runs, err = q.collect(ctx, c, query+" ORDER BY id DESC", args, found.runs, len(found.runs)+n)
			return err
		})
		if err != nil {
			return nil, err
		}
		found.trim()
	}
	return found.runs, nil
}

// newest gathers the n runs with the highest ids.
type newest struct {
	n     int
	runs  []job.Run
	above job.RunID // No run with this id or a lower one can still be among them.
}

func (w *newest) trim() {
	slices.SortFunc(w.runs, func(a, b job.Run) int { return cmp.Compare(b.ID, a.ID) })
	if len(w.runs) >= w.n {
		w.runs, w.above = w.runs[:w.n], w.runs[w.n-1].ID
	}
}

// filesFor lists the files of a day that may have runs for the query, whoever they belong to.
func (s *Store) filesFor(q *Query, d day) []file {
	return slices.DeleteFunc(s.runFiles(d, Anyone), func(f file) bool { return !s.mayHold(f, q.Within) })
}

// runFiles lists the files that may have runs of the user on a day.
func (s *Store) runFiles(d day, user job.UserID) []file {
	if user != Anyone {
		return []file{runsFolder(d).of(user)}
	}
	return s.files.list(func(f folder) bool { return f == runsFolder(d) })
}
