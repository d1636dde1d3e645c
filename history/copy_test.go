package history

import (
	"strings"
	"testing"

	"carillon/job"
)

func TestAlertsAreCopied(t *testing.T) {
	from, to := open(t, Config{}), open(t, Config{})
	run := success(1, noon)
	title := strings.Repeat("x", pageBytes/4)
	var alerts []job.Alert
	for id := range int64(9) {
		alerts = append(alerts, job.Alert{ID: id + 1, Time: noon, Title: title, Run: run})
	}
	from.Append(job.Record{Seq: 1, Alerts: alerts})
	write(from, 2, success(2, noon))
	equal(t, "pages", copyAll(to, from, 2), 3)
	got := must(to.Alerts(ctx, 1, 0, 99, nil))
	equal(t, "count", len(got), len(alerts))
	equal(t, "alerts", got, must(from.Alerts(ctx, 1, 0, 99, nil)))
	equal(t, "runs", ids(to, Query{Limit: 9}), []job.RunID{2})
}

func TestSmallGapReadsLittle(t *testing.T) {
	const many = zoneRows + 10
	from := open(t, Config{})
	runs := []job.Run{success(1, noon-daySeconds)}
	for id := 2; id <= many; id++ {
		runs = append(runs, success(id, noon))
	}
	write(from, 1, runs...)
	write(from, 2, success(many+1, noon))
	write(from, 3, success(5, noon)) // A result that overtakes an old entry.

	gap := func(seq uint64) (list []job.RunID) {
		for _, row := range must(from.Export(ctx, ExportRequest{Spans: []Span{{seq, seq}}})).Rows.Runs {
			list = append(list, row.Run.ID)
		}
		return list
	}
	searched, _ := from.files.locate(runsFolder(from.today()), spans{{2, 2}})
	equal(t, "ids searched", searched, extent{5, many + 1})
	for range 2 { // With zones, and after a restart without.
		equal(t, "record 2", gap(2), []job.RunID{many + 1})
		equal(t, "record 3", gap(3), []job.RunID{5})
		check(from.Close())
		from = open(t, from.config)
	}

	write(from, 4, success(many+2, noon))
	searched, _ = from.files.locate(runsFolder(from.today()), spans{{4, 4}})
	equal(t, "ids searched", searched, only(many+2))
	_, found := from.files.locate(runsFolder(from.today()-1), spans{{4, 4}})
	equal(t, "yesterday searched", found, false)
	equal(t, "record 4", gap(4), []job.RunID{many + 2})
}
