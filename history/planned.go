package history

import (
	"cmp"
	"context"

	"carillon/job"
)

// EachFor visits, in no order, a job's entries for the planned times from one Unix second up to and including
// another, and the stretches that reach into that span. The run is only valid during the visit.
func (s *Store) EachFor(ctx context.Context, user job.UserID, ref job.Ref, from, to int64, visit func(*job.Run)) error {
	// Of the later rows, only a replay or a stretch can be about the span, and neither is a plain success.
	const query = selectRuns + `INDEXED BY job_runs WHERE job = ? AND born = ?
		AND planned >= ? AND (planned <= ? OR kind NOT IN (0, 1))`
	each := func(row values) error {
		run, err := decodeRun(row)
		if err == nil && (user == Anyone || run.User == user) && run.Planned >= from && cmp.Or(run.First, run.Planned) <= to {
			visit(&run)
		}
		return err
	}
	s.catchUp(user)
	for _, d := range s.files.days(false, s.today()) {
		if d < dayOf(from) {
			continue
		}
		for _, f := range s.runFiles(d, user) {
			err := s.files.read(ctx, f, func(c *conn) error {
				return c.scan(ctx, query, values{int64(ref.ID), int64(ref.Born), from, to}, each)
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}
