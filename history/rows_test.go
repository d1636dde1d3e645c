package history

import (
	"strings"
	"testing"

	"carillon/codec"
	"carillon/job"
)

func TestLongURLIsNeitherStoredNorListed(t *testing.T) {
	s := open(t, Config{})
	run := success(1, noon)
	run.URL += strings.Repeat("x", 16000)
	s.Append(job.Record{Seq: 1, Alerts: []job.Alert{{ID: 1, Time: noon, Run: run}}})
	write(s, 2, run)
	check(s.files.write(ctx, runsFolder(s.today()).of(1), func(c *conn) error {
		stored := must(c.number("SELECT (SELECT length(rest) FROM runs) + (SELECT length(alert) FROM alerts)"))
		equal(t, "both rows are small", stored < 3*job.MaxResultURL, true)
		// This is how version 1 left them.
		check(c.exec("UPDATE alerts SET alert = ?", codec.Encode(job.Alert{ID: 1, Time: noon, Run: run})))
		return c.exec("UPDATE runs SET rest = ?", codec.Encode(run))
	}))
	equal(t, "an old run", must(s.Runs(ctx, Query{User: 1, Limit: 1}))[0].URL, job.ShortURL(run.URL))
	equal(t, "an old alert", must(s.Alerts(ctx, 1, 0, 1, nil))[0].Run.URL, job.ShortURL(run.URL))
}
