package history

import (
	"context"
	"math"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"carillon/job"
)

// A timer's runs are looked for by its name, since its id changes when it is moved and is forgotten when it is over.
// Released files have no index for that, so these runs go into the index of jobs under a made-up ref: the ID is a
// shelf, and Born a hash of the name. The real ref stays in the blob.
//
// A shelf holds the runs whose ids are close together. By the hash alone, each row of a commit would rewrite a page of
// its own somewhere in a vast index. With shelves a commit stays within one megabyte, and a search makes one seek for each.
const (
	shelfBits = 16
	// The shelves are below the id of any job or script.
	firstShelf  job.ID = math.MinInt64
	pastShelves        = firstShelf + 1<<(63-shelfBits)
)

func shelfOf(id job.RunID) job.ID { return firstShelf + job.ID(id>>shelfBits) }

// nameHash is stored, so it must not change. It is short, as a reader checks the name anyway.
func nameHash(user job.UserID, name string) uint64 {
	var scratch [128]byte
	text := append(strconv.AppendInt(scratch[:0], int64(user), 10), ' ')
	return xxhash.Sum64(append(text, name...)) >> 33
}

// indexedRef is what a run has in the columns job and born.
func indexedRef(run *job.Run) job.Ref {
	if run.Timer == "" {
		return run.Job
	}
	return job.Ref{ID: shelfOf(run.ID), Born: nameHash(run.User, run.Timer)}
}

// seriesRef is the job whose daily series a row goes into. All the timers of a user share one, which is never charted:
// it keeps the series in step with the tallies, and shows that a day had runs after they are gone.
func seriesRef(indexed job.Ref, user job.UserID) job.Ref {
	if indexed.ID >= pastShelves {
		return indexed
	}
	return job.Ref{ID: firstShelf, Born: uint64(user)}
}

// fillTimer is fill for the runs of one timer.
func (q *Query) fillTimer(ctx context.Context, c *conn, below job.RunID, runs []job.Run) ([]job.Run, error) {
	from := "INDEXED BY job_runs WHERE "
	if q.Problems {
		from = "INDEXED BY job_problems WHERE kind > 1 AND "
	}
	nextShelf := "SELECT job FROM runs " + from + "job <= ? ORDER BY job DESC LIMIT 1"
	onShelf := selectRuns + from + "job = ? AND born = ? AND user = ? AND id < ?" + notTooLate + " ORDER BY id DESC"
	hash := int64(nameHash(q.User, q.Timer))
	for shelf := int64(shelfOf(below)); len(runs) < q.Limit; shelf-- {
		var err error
		if shelf, err = c.number(nextShelf, shelf); err != nil || shelf == 0 {
			return runs, err
		}
		args := values{shelf, hash, int64(q.User), int64(below), q.Within.Last()}
		if runs, err = q.collect(ctx, c, onShelf, args, runs, q.Limit); err != nil || shelf == int64(firstShelf) {
			return runs, err
		}
	}
	return runs, nil
}
