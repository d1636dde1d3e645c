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
func (s *Store) everyonesProblems(ctx context.Context, q Query, d day, below job.RunID, n int) ([]job.Run, error) {
	const (
		problems = "INDEXED BY user_problems WHERE kind > 1 AND "
		nextUser = "SELECT user FROM runs " + problems + "user > ? ORDER BY user LIMIT 1"
		ofUser   = selectRuns + problems + "user = ? AND id < ? AND id > ? ORDER BY id DESC"
	)
	var (
		runs  []job.Run
		above job.RunID
	)
	keepNewest := func() {
		slices.SortFunc(runs, func(a, b job.Run) int { return cmp.Compare(b.ID, a.ID) })
		if len(runs) >= n {
			runs, above = runs[:n], runs[n-1].ID
		}
	}
	read := func(c *conn) error {
		for user := int64(math.MinInt64); ; {
			found := false
			err := c.scan(ctx, nextUser, values{user}, func(row values) error {
				user, found = row.int(0), true
				return nil
			})
			if err != nil || !found {
				return err
			}
			args := values{user, int64(below), int64(above)}
			if runs, err = q.collect(ctx, c, ofUser, args, runs, len(runs)+n); err != nil {
				return err
			}
			if len(runs) >= 2*n {
				keepNewest()
			}
		}
	}
	for _, f := range s.runFiles(d, Anyone) {
		if err := s.files.read(ctx, f, read); err != nil {
			return nil, err
		}
	}
	keepNewest()
	return runs, nil
}

// anyonesRuns returns the newest n runs of the query's job on one day, with lower ids than below.
func (s *Store) anyonesRuns(ctx context.Context, q Query, d day, below job.RunID, n int) ([]job.Run, error) {
	const ofJob = " WHERE job = ? AND born = ? AND id < ?"
	query := selectRuns + "INDEXED BY job_runs" + ofJob + " ORDER BY id DESC"
	if q.Problems {
		query = selectRuns + "INDEXED BY job_problems" + ofJob + " AND kind > 1 ORDER BY id DESC"
	}
	var runs []job.Run
	for _, f := range s.runFiles(d, Anyone) {
		err := s.files.read(ctx, f, func(c *conn) (err error) {
			runs, err = q.collect(ctx, c, query, values{int64(q.Job.ID), int64(q.Job.Born), int64(below)}, runs, len(runs)+n)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(runs, func(a, b job.Run) int { return cmp.Compare(b.ID, a.ID) })
	return runs[:min(len(runs), n)], nil
}

// runFiles lists the files that may have runs of the user on a day.
func (s *Store) runFiles(d day, user job.UserID) []file {
	if user != Anyone {
		return []file{runsFolder(d).of(user)}
	}
	return s.files.list(func(f folder) bool { return f == runsFolder(d) })
}
