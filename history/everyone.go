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
	for _, f := range s.files.list(func(f folder) bool { return f == runsFolder(d) }) {
		if err := s.files.read(ctx, f, read); err != nil {
			return nil, err
		}
	}
	keepNewest()
	return runs, nil
}
