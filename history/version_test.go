package history

import (
	"testing"

	"carillon/job"
)

func TestNothingIsStampedNewerThanItsRows(t *testing.T) {
	s := open(t, Config{})
	stamps := func() (versions [3]int64) {
		check(s.Sync(ctx))
		check(s.files.read(ctx, runsFolder(s.today()).of(1), func(c *conn) (err error) {
			versions[0], err = c.number("PRAGMA user_version")
			return err
		}))
		versions[1], versions[2] = must(s.Export(ctx, ExportRequest{Spans: []Span{{1, 9}}})).Version, s.durable.Version
		return versions
	}
	manual := success(1, noon)
	manual.Trigger = job.Manual
	write(s, 1, manual)
	equal(t, "the versions of the file, a page and the coverage", stamps(), [3]int64{1, 1, 1})

	script := success(2, noon)
	script.StoredKind = job.Script
	write(s, 2, script)
	write(s, 3, success(3, noon))
	equal(t, "the same after a row of version 2", stamps(), [3]int64{2, 2, 1})
	equal(t, "the runs", must(s.Runs(ctx, Query{User: 1, Limit: 9})), []job.Run{success(3, noon), script, manual})
}

func TestRunsArePackedFromVersion2AndReadBesideOlderOnes(t *testing.T) {
	s := open(t, Config{})
	stored := func() (versionAndPacked [2]int64) {
		check(s.files.read(ctx, runsFolder(s.today()).of(1), func(c *conn) error {
			versionAndPacked = [2]int64{must(c.number("PRAGMA user_version")), must(c.number("SELECT count(*) FROM runs WHERE rest < x'01'"))}
			return nil
		}))
		return versionAndPacked
	}
	s.UseVersion(1)
	write(s, 1, success(1, noon))
	equal(t, "the file's version and packed runs under version 1", stored(), [2]int64{1, 0})
	s.UseVersion(2)
	write(s, 2, success(2, noon))
	equal(t, "the same under version 2", stored(), [2]int64{2, 1})
	equal(t, "the runs", must(s.Runs(ctx, Query{User: 1, Limit: 9})), []job.Run{success(2, noon), success(1, noon)})
}
