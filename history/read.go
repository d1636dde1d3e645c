package history

import (
	"context"
	"math"

	"carillon/job"
)

// Cursor is a place in a list of runs: the Filed and ID of the last one seen.
type Cursor struct {
	Planned int64
	ID      job.RunID
}

// Anyone as the user finds a job's runs whoever they belong to, as a script can change hands.
const Anyone = everyone

// Query selects runs of one user, or of all.
type Query struct {
	User     job.UserID
	Job      job.Ref      // Zero for all the user's jobs.
	Timer    string       // Picks the runs of the user's timers of this name, whatever Job says.
	NoTimers bool         // Leaves the timers out of a list of all the user's jobs.
	Since    int64        // Unix seconds. Its whole UTC day counts. 0 for all that is kept.
	Before   Cursor       // Zero to begin with the newest.
	Limit    int          // 0 gives no runs.
	Problems bool         // Only entries that are neither successes nor skipped on purpose.
	Everyone bool         // The entries of all users, whatever User and Job say.
	Within   job.Interval // Only the entries that it touches, whichever day they are filed under.
	// Keep hides the runs for which it is false; nil hides none. It must neither call the Store nor hold on to the run.
	Keep func(*job.Run) bool
}

// Runs returns runs newest first: by the day under which they are filed, and within a day by id.
func (s *Store) Runs(ctx context.Context, q Query) ([]job.Run, error) {
	if q.Everyone {
		s.catchUp(everyone)
	} else {
		s.catchUp(q.User)
	}
	today := s.today()
	order, cursorDay := newestFirst(today), dayOf(q.Before.Planned)
	var runs []job.Run
	for _, d := range s.files.days(false, today) {
		if len(runs) >= q.Limit {
			break
		}
		if d < dayOf(q.Since) || q.Before != (Cursor{}) && order(d, cursorDay) < 0 {
			continue
		}
		below := job.RunID(math.MaxInt64)
		if q.Before != (Cursor{}) && d == cursorDay {
			below = q.Before.ID
		}
		var err error
		var more []job.Run
		switch q, own := q.onDay(d), runsFolder(d).of(q.User); {
		case q.Everyone && q.Problems:
			more, err = s.everyonesProblems(ctx, q, d, below, q.Limit-len(runs))
		case q.Everyone || q.User == Anyone:
			more, err = s.anyonesRuns(ctx, q, d, below, q.Limit-len(runs))
		case s.mayHold(own, q.Within):
			err = s.files.read(ctx, own, func(c *conn) (err error) {
				runs, err = q.fill(ctx, c, below, runs)
				return err
			})
		}
		if err != nil {
			return nil, err
		}
		runs = append(runs, more...)
	}
	return runs, nil
}

// fill appends one file's runs with lower ids than below, up to the limit.
func (q *Query) fill(ctx context.Context, c *conn, below job.RunID, runs []job.Run) ([]job.Run, error) {
	const (
		ofUser = " WHERE user = ? AND id < ?" + notTooLate
		ofJob  = ofUser + " AND job = ? AND born = ?"
		ofAll  = ofUser + " AND job >= ?"
		newest = " ORDER BY id DESC"
	)
	lowest := firstShelf
	if q.NoTimers {
		lowest = pastShelves
	}
	args := values{int64(q.User), int64(below), q.Within.Last(), int64(q.Job.ID), int64(q.Job.Born)}
	var query string
	switch oneJob := q.Job != (job.Ref{}); {
	case q.Timer != "":
		return q.fillTimer(ctx, c, below, runs)
	case oneJob && q.Problems:
		query = selectRuns + "INDEXED BY job_problems" + ofJob + " AND kind > 1" + newest
	case oneJob:
		query = selectRuns + "INDEXED BY job_runs" + ofJob + newest
	case q.Problems:
		query, args = selectRuns+"INDEXED BY user_problems"+ofAll+" AND kind > 1"+newest, append(args[:3], int64(lowest))
	default:
		query, args = selectRuns+"INDEXED BY user_runs"+ofAll+newest, append(args[:3], int64(lowest))
	}
	return q.collect(ctx, c, query, args, runs, q.Limit)
}

// wants makes the checks that SQL cannot.
func (q *Query) wants(run *job.Run) bool {
	return (q.Timer == "" || run.Timer == q.Timer) && (q.Within == job.Interval{} || q.Within.Touches(run)) && (q.Keep == nil || q.Keep(run))
}

// collect appends the runs that the SQL gives and q wants, until there are limit in all.
func (q *Query) collect(ctx context.Context, c *conn, query string, args values, runs []job.Run, limit int) ([]job.Run, error) {
	var run job.Run
	err := c.scan(ctx, query, args, func(row values) (err error) {
		if run, err = decodeRun(row); err != nil || !q.wants(&run) {
			return err
		}
		if runs = append(runs, run); len(runs) >= limit {
			return errEnough
		}
		return nil
	})
	return runs, err
}

// Run finds a run by chronos's key, whose month counts from 0 and which has no year.
func (s *Store) Run(ctx context.Context, user job.UserID, mday, month0 int, id job.RunID) (run job.Run, found bool, err error) {
	s.catchUp(user)
	for _, d := range s.files.days(false, s.today()) {
		if date := d.time(); date.Day() != mday || int(date.Month())-1 != month0 {
			continue
		}
		for _, f := range s.runFiles(d, user) {
			err = s.files.read(ctx, f, func(c *conn) error {
				return c.scan(ctx, selectRuns+"WHERE id = ?", values{int64(id)}, func(row values) (err error) {
					run, err = decodeRun(row)
					found = err == nil && (user == Anyone || run.User == user)
					return err
				})
			})
			if found || err != nil {
				return run, found, err
			}
		}
	}
	return job.Run{}, false, nil
}

// Recent returns the newest n runs of each job, newest first. A job without runs has no entry.
func (s *Store) Recent(ctx context.Context, user job.UserID, jobs []job.Ref, n int) (map[job.ID][]job.Run, error) {
	s.catchUp(user)
	recent := make(map[job.ID][]job.Run, len(jobs))
	wanted := make(map[job.Ref]bool, len(jobs))
	for _, ref := range jobs {
		wanted[ref] = true
	}
	for _, d := range s.files.days(false, s.today()) {
		if len(wanted) == 0 || n <= 0 {
			break
		}
		err := s.files.read(ctx, runsFolder(d).of(user), func(c *conn) error {
			for ref := range wanted {
				q := Query{User: user, Job: ref, Limit: n}
				runs, err := q.fill(ctx, c, math.MaxInt64, recent[ref.ID])
				if err != nil {
					return err
				}
				if len(runs) > 0 {
					recent[ref.ID] = runs
				}
				if len(runs) >= n {
					delete(wanted, ref)
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return recent, nil
}

// Alerts returns up to limit of the user's alerts from the Unix second since on, newest first.
// Keep is as in Query.
func (s *Store) Alerts(ctx context.Context, user job.UserID, since int64, limit int, keep func(*job.Run) bool) ([]job.Alert, error) {
	s.catchUp(user)
	var alerts []job.Alert
	collect := func(row values) error {
		alert, err := decodeAlert(row.bytes(0))
		if err != nil {
			return err
		}
		if alert.Time >= since && (keep == nil || keep(&alert.Run)) {
			alerts = append(alerts, alert)
		}
		if len(alerts) >= limit {
			return errEnough
		}
		return nil
	}
	for _, d := range s.files.days(false, s.today()) {
		if len(alerts) >= limit || d < dayOf(since) {
			continue
		}
		err := s.files.read(ctx, runsFolder(d).of(user), func(c *conn) error {
			return c.scan(ctx, "SELECT alert FROM alerts WHERE user = ? ORDER BY id DESC", values{int64(user)}, collect)
		})
		if err != nil {
			return nil, err
		}
	}
	return alerts, nil
}
