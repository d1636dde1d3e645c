package history

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"carillon/codec"
	"carillon/job"
)

// Every file, saved response and page of a copy is stamped with the oldest format version that can hold
// it, and not with this binary's. Newer fields are set only once the cluster's upgrade is finished, so
// until then a node can go back.
const firstVersion = 1

// ErrNewerFormat means that a later version of Carillon wrote the data.
var ErrNewerFormat = errors.New("written by a newer version of Carillon: upgrade this node")

func checkVersion(version int64) error {
	if version > codec.Version {
		return fmt.Errorf("history format %d, where this binary knows %d: %w", version, codec.Version, ErrNewerFormat)
	}
	return nil
}

const (
	filesPerFolder = 64
	daySeconds     = 24 * 60 * 60
	quarterSeconds = 15 * 60
	lastDay        = 2932896 // 9999-12-31, the last that a folder's name can hold.

	dayLayout   = "2006-01-02"
	monthLayout = "series-2006-01"
)

// day counts UTC days from the Unix epoch.
type day int64

func dayOf(unix int64) day { return day(min(max(unix/daySeconds, 0), lastDay)) }

func (d day) start() int64    { return int64(d) * daySeconds }
func (d day) time() time.Time { return time.Unix(d.start(), 0).UTC() }

// folder holds the runs of one day, or the daily series of the month that begins on that day.
type folder struct {
	day    day
	series bool
}

func runsFolder(d day) folder   { return folder{day: d} }
func seriesFolder(d day) folder { return folder{day: d - day(d.time().Day()-1), series: true} }

func (f folder) name() string {
	if f.series {
		return f.day.time().Format(monthLayout)
	}
	return f.day.time().Format(dayLayout)
}

func parseFolder(name string) (folder, bool) {
	if t, err := time.Parse(dayLayout, name); err == nil {
		return runsFolder(dayOf(t.Unix())), true
	}
	t, err := time.Parse(monthLayout, name)
	return seriesFolder(dayOf(t.Unix())), err == nil
}

// file is one SQLite database: a folder's share for the users whose ids leave the same remainder.
type file struct {
	folder
	part uint8
}

func partOf(user job.UserID) uint8 { return uint8(uint64(user) % filesPerFolder) }

func (f folder) of(user job.UserID) file { return file{f, partOf(user)} }

func (f file) name() string { return filepath.Join(f.folder.name(), fmt.Sprintf("%02d.db", f.part)) }

// rank numbers the files in the order of a copy. The series come last, so that a day which is
// retired during a copy is found there.
func (f file) rank() int64 {
	rank := int64(f.day)
	if f.series {
		rank += lastDay + 1
	}
	return rank*filesPerFolder + int64(f.part)
}

// fileAt is the inverse of rank.
func fileAt(rank int64) file {
	d := day(rank / filesPerFolder)
	return file{folder{d % (lastDay + 1), d > lastDay}, uint8(rank % filesPerFolder)}
}

// seriesFile is where the daily series of the file's runs go.
func (f file) seriesFile() file { return file{seriesFolder(f.day), f.part} }

// newestFirst orders days for reading. Days after tomorrow come from a wrong clock. They go last, so
// that they neither hide the present nor push it out.
func newestFirst(today day) func(a, b day) int {
	key := func(d day) day {
		if d > today+1 {
			return d - lastDay - 1
		}
		return d
	}
	return func(a, b day) int { return cmp.Compare(key(b), key(a)) }
}

// An index ends in the row's id, so each lists its runs in order. Successes cost nothing in the last two.
const runsSchema = `
PRAGMA auto_vacuum = INCREMENTAL;
CREATE TABLE runs (
	id INTEGER PRIMARY KEY, seq INTEGER, user INTEGER, job INTEGER, born INTEGER,
	planned INTEGER, kind INTEGER, millis INTEGER, rest BLOB);
CREATE INDEX user_runs ON runs (user);
CREATE INDEX job_runs ON runs (job, born);
CREATE INDEX user_problems ON runs (user) WHERE kind > 1;
CREATE INDEX job_problems ON runs (job, born) WHERE kind > 1;
CREATE TABLE alerts (id INTEGER PRIMARY KEY, seq INTEGER, user INTEGER, alert BLOB);
CREATE INDEX user_alerts ON alerts (user);
CREATE TABLE tallies (
	quarter INTEGER, user INTEGER, ok INTEGER, failed INTEGER, not_run INTEGER, late_sum INTEGER, late_max INTEGER,
	PRIMARY KEY (quarter, user)) WITHOUT ROWID;`

// With the day first in the key, retiring a day only appends.
const seriesSchema = `
CREATE TABLE days (
	day INTEGER, job INTEGER, born INTEGER, user INTEGER, seq INTEGER, runs INTEGER, counts BLOB,
	PRIMARY KEY (day, job, born, user)) WITHOUT ROWID;`
