package history

import (
	"testing"

	"carillon/job"
)

func TestNoStatementStaysOpen(t *testing.T) {
	for _, query := range []string{"PRAGMA wal_checkpoint(TRUNCATE)", "PRAGMA journal_mode", "DELETE FROM runs RETURNING id"} {
		t.Run(query, func(t *testing.T) {
			s := open(t, Config{})
			write(s, 1, success(1, noon))
			check(s.files.write(ctx, runsFolder(s.today()).of(1), func(c *conn) error { return c.exec(query) }))
			write(s, 2, success(2, noon))
			equal(t, "dropped", s.Status().Dropped, 0)
			equal(t, "the newest run", ids(s, Query{Limit: 1}), []job.RunID{2})
		})
	}
}
