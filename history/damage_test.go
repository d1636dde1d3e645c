package history

import (
	"bytes"
	"context"
	"os"
	"sync"
	"testing"

	"carillon/job"
)

const crowd = 2000

var spoilt = runsFolder(dayOf(noon)).of(1)

// filled holds a crowd of user 1's runs today, one of yesterday, and one of another user.
func filled(t *testing.T) *Store {
	s := open(t, Config{})
	runs := []job.Run{success(1, noon-daySeconds), success(2, noon)}
	runs[1].User = 2
	for id := range crowd {
		runs = append(runs, success(id+10, noon))
	}
	write(s, 1, runs...)
	return s
}

// spoil restarts the store with one file changed.
func spoil(t *testing.T, s *Store, f file, change func([]byte) []byte) *Store {
	check(s.Close())
	path := s.files.path(f)
	check(os.WriteFile(path, change(must(os.ReadFile(path))), 0o600))
	return open(t, s.config)
}

func garbage(data []byte) []byte { return bytes.Repeat([]byte{0xff}, len(data)) }

func present(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func allIDs(s *Store) []job.RunID { return ids(s, Query{Limit: 2 * crowd}) }

func TestDamagedFileIsCopiedAgain(t *testing.T) {
	peer := filled(t)
	for name, change := range map[string]func([]byte) []byte{
		"garbage":      garbage,
		"empty":        func([]byte) []byte { return nil },
		"cut in half":  func(data []byte) []byte { return data[:len(data)/2] },
		"zeroed pages": func(data []byte) []byte { clear(data[len(data)/2:]); return data },
		"a bad row": func(data []byte) []byte { // The text's CBOR head becomes an invalid one.
			return bytes.ReplaceAll(data, []byte("\x42OK"), []byte("\xffOK"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := spoil(t, filled(t), spoilt, change)
			var readers sync.WaitGroup
			for range 4 {
				readers.Go(func() { allIDs(s) })
			}
			readers.Wait()
			equal(t, "the other day", allIDs(s), []job.RunID{1})
			equal(t, "set aside once", s.files.generations[spoilt], 1)
			check(s.Close())

			s = open(t, s.config)
			equal(t, "missing after a restart", s.Missing(1), []Span{{1, 1}})
			copied := 0
			check(s.CopyFrom(ctx, 1, func(ctx context.Context, request ExportRequest) (Page, error) {
				page, err := peer.Export(ctx, request)
				copied += len(page.Rows.Runs)
				return page, err
			}))
			equal(t, "rows copied", copied, crowd)
			equal(t, "runs", allIDs(s), allIDs(peer))
			equal(t, "tallies", must(s.Overview(ctx, 0, true)), must(peer.Overview(ctx, 0, true)))
			equal(t, "kept for salvage", present(s.files.path(spoilt)+replacedSuffix), true)
			check(s.Close())
			equal(t, "missing in the end", len(open(t, s.config).Missing(1)), 0)
		})
	}
}

func TestLoneNodeGoesOnWithoutADamagedFile(t *testing.T) {
	s := spoil(t, filled(t), spoilt, garbage)
	write(s, 2, success(5001, noon), success(5000, noon), success(5000, noon))
	equal(t, "status", s.Status().Problem, "")
	equal(t, "runs", allIDs(s), []job.RunID{5001, 5000, 1})
	equal(t, "another user's", len(must(s.Runs(ctx, Query{User: 2, Limit: 9}))), 1)
	s.Forget(2)
	check(s.Close())
	equal(t, "missing", len(open(t, s.config).Missing(2)), 0)
}

func TestFileDeletedUnderTheStore(t *testing.T) {
	s := filled(t)
	s.files.closeIdle(func(*conn) bool { return true })
	check(os.Remove(s.files.path(spoilt)))
	write(s, 2, success(5000, noon))
	copyAll(s, filled(t), 2)
	equal(t, "runs", len(allIDs(s)), crowd+2)
}

func TestDamageDoesNotSpread(t *testing.T) {
	a, b, fresh := spoil(t, filled(t), spoilt, garbage), spoil(t, filled(t), spoilt.of(2), garbage), open(t, Config{})
	for _, from := range []*Store{a, b} {
		copyAll(fresh, from, 1) // The copy is what finds the damage.
		equal(t, "missing", fresh.Missing(1), []Span{{1, 1}})
	}
	copyAll(a, b, 1) // Each has the file that the other lost.
	copyAll(fresh, a, 1)
	equal(t, "missing", len(fresh.Missing(1)), 0)
	equal(t, "tallies", must(fresh.Overview(ctx, 0, true))[95].OK, crowd+1)
}

func TestDamagedSeriesAreMadeAgain(t *testing.T) {
	var stores [2]*Store
	for i := range stores {
		stores[i] = open(t, Config{RetainDays: 1})
		write(stores[i], 1, success(1, noon-2*daySeconds), success(2, noon-daySeconds), success(3, noon))
		check(stores[i].sweep(ctx))
	}
	want := must(stores[0].Series(ctx, 1, ref, 1))
	equal(t, "days", len(want.Year), 3)
	s := stores[1]
	for _, ago := range []day{1, 2} { // Two months: the first from its runs, the second from the peer.
		s = spoil(t, s, runsFolder(dayOf(noon)-ago).of(1).seriesFile(), garbage)
		must(s.Series(ctx, 1, ref, 1))
		check(s.sweep(ctx))
		if ago == 2 {
			copyAll(s, stores[0], 1)
		}
		equal(t, "series", must(s.Series(ctx, 1, ref, 1)), want)
	}
}
