package history

import (
	"context"
	"maps"
	"slices"

	"carillon/job"
)

// Point sums up a job's runs in one period. Only those with the outcome Ran count.
type Point struct {
	Start  int64 // Unix seconds.
	Millis int32 // The quantile of the successes' durations, or -1 if there were none.
	Up     int32 // Successes.
	Runs   int32
}

// Series is a job's charts. Points are in order of time, and a period without runs has none.
type Series struct {
	Day       []Point // The last 24 hours, by quarter hour.
	Year      []Point // The last 12 months, by UTC day.
	Monitored []Point // As Year, but only of the runs that the job made as a monitoring job.
}

// Series returns a job's charts for the quantile p, which is from 0 to 1. It reads the job's runs
// of the last 24 hours and of days that are not rolled up yet.
func (s *Store) Series(ctx context.Context, user job.UserID, ref job.Ref, p float64) (Series, error) {
	if !(p >= 0 && p <= 1) {
		return Series{}, job.Invalid("p", "must be from 0 to 1, not %v", p)
	}
	s.catchUp(user)
	now := s.config.Now().UTC()
	c := chart{
		user: user, ref: ref, now: now.Unix(),
		firstDay: dayOf(now.AddDate(-1, 0, 0).Unix()), today: dayOf(now.Unix()),
		quarters: map[int64]*quarter{}, days: map[day]*histogram{},
	}
	for f := range s.files.runsThenSeries(func(f folder) bool { return f.day <= c.today }) {
		if f != f.of(user) {
			continue
		}
		read := func(db *conn) error { return c.readDays(ctx, db) }
		if !f.series {
			var since int64
			if current, _ := s.files.rolledUp(f.day); current {
				since = c.now - daySeconds
			}
			if f.day < dayOf(since) {
				continue
			}
			read = func(db *conn) error { return c.readRuns(ctx, db, since) }
		}
		if err := s.files.read(ctx, f, read); err != nil {
			return Series{}, err
		}
	}
	return c.series(p), nil
}

// chart gathers what a Series is made from.
type chart struct {
	user            job.UserID
	ref             job.Ref
	now             int64
	firstDay, today day
	quarters        map[int64]*quarter // By start.
	days            map[day]*histogram
}

type quarter struct {
	runs   int32
	millis []int32 // Of the successes.
}

func (c *chart) readRuns(ctx context.Context, db *conn, since int64) error {
	const query = `SELECT planned, kind, millis FROM runs INDEXED BY job_runs
		WHERE job = ? AND born = ? AND user = ? AND planned >= ? AND ` + ranKinds
	var counts histogram
	err := db.scan(ctx, query, values{int64(c.ref.ID), int64(c.ref.Born), int64(c.user), since}, func(row values) error {
		planned, k, millis := row.int(0), kind(row.int(1)), row.int(2)
		counts.add(k, millis)
		if planned < c.now-daySeconds {
			return nil
		}
		start := planned - planned%quarterSeconds
		q := c.quarters[start]
		if q == nil {
			q = new(quarter)
			c.quarters[start] = q
		}
		q.runs++
		if k.succeeded() {
			q.millis = append(q.millis, int32(millis))
		}
		return nil
	})
	c.offer(db.file.day, &counts)
	return err
}

func (c *chart) readDays(ctx context.Context, db *conn) error {
	const query = eachInRange + `SELECT day, counts FROM wanted
		CROSS JOIN days ON day = n AND job = ?3 AND born = ?4 AND user = ?5`
	first := int64(db.file.day)
	args := values{first, first + 30, int64(c.ref.ID), int64(c.ref.Born), int64(c.user)}
	return db.scan(ctx, query, args, func(row values) error {
		counts, err := decodeHistogram(row.bytes(1))
		if err == nil {
			c.offer(day(row.int(0)), counts)
		}
		return err
	})
}

// offer keeps the fuller account of a day.
func (c *chart) offer(d day, counts *histogram) {
	if d < c.firstDay || d > c.today || counts.runs() == 0 {
		return
	}
	if known := c.days[d]; known == nil || counts.runs() > known.runs() {
		c.days[d] = counts
	}
}

func (c *chart) series(p float64) Series {
	var series Series
	for _, start := range slices.Sorted(maps.Keys(c.quarters)) {
		q := c.quarters[start]
		series.Day = append(series.Day, Point{start, quantile(q.millis, p), int32(len(q.millis)), q.runs})
	}
	for _, d := range slices.Sorted(maps.Keys(c.days)) {
		series.Year = append(series.Year, c.days[d].point(d, p, false))
		if point := c.days[d].point(d, p, true); point.Runs > 0 {
			series.Monitored = append(series.Monitored, point)
		}
	}
	return series
}

// quantile sorts the values, and interpolates at position n*p - 1 as chronos does.
func quantile(millis []int32, p float64) int32 {
	if len(millis) == 0 {
		return -1
	}
	slices.Sort(millis)
	position := max(float64(len(millis))*p-1, 0)
	i := int(position)
	low, high := millis[i], millis[min(i+1, len(millis)-1)]
	return low + int32(float64(high-low)*(position-float64(i)))
}
