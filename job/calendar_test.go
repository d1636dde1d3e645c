package job

import (
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"carillon/job/schedule"
)

// Each of these zones changes its clocks soon after the given second. Two do so at midnight, and Apia left out a day.
var awkwardTimes = map[string]int64{
	"Europe/Berlin": 1806022800, "Atlantic/Azores": 1806022800, "America/Santiago": 1806634800, "Pacific/Apia": 1325070000, "UTC": 1806022800,
}

const halfHour = 1800

func drawWindow(t *rapid.T, start int64) Window {
	from := start + halfHour*rapid.Int64Range(0, 250).Draw(t, "from") + rapid.Int64Range(0, 1).Draw(t, "second")
	return Window{from, from + rapid.Int64Range(1, 40*halfHour).Draw(t, "length")}
}

func drawCalendar(t *rapid.T, start int64) *Calendar {
	c := &Calendar{Name: "c"}
	for range rapid.IntRange(0, 3).Draw(t, "days") {
		c.Days = append(c.Days, Day(start/daySeconds+rapid.Int64Range(-1, 6).Draw(t, "day")))
	}
	for range rapid.IntRange(0, 3).Draw(t, "spans") {
		c.Spans = append(c.Spans, drawWindow(t, start))
	}
	return c
}

func holds(spans []Window, second int64) bool {
	return slices.ContainsFunc(spans, func(w Window) bool { return w.Holds(second) })
}

func TestJumpingOverExclusionsAgreesWithJudgingEachFiring(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom([]string{"Europe/Berlin", "Atlantic/Azores", "America/Santiago", "Pacific/Apia", "UTC"}).Draw(t, "zone")
		zone, _ := schedule.LoadZone(name)
		start, end := awkwardTimes[name], awkwardTimes[name]+6*daySeconds
		j := Job{ID: 1, Schedule: schedule.Spec{Cron: "*/30 * * * *", Zone: name}, Spread: rapid.SampledFrom([]Seconds{0, 5000}).Draw(t, "spread")}
		if rapid.Bool().Draw(t, "paused") {
			j.Pause = drawWindow(t, start)
		}
		a, b := drawCalendar(t, start), drawCalendar(t, start)
		days, spans := slices.Concat(a.Days, b.Days), slices.Concat(a.Spans, b.Spans, []Window{j.Pause})
		timetable, err := j.Timetable()
		if err := First(err, a.Settle(), b.Settle()); err != nil {
			t.Fatal(err)
		}
		timetable = timetable.Except([]*Calendar{a, b})
		var times []int64
		var included, excluded Stretch
		for planned, _ := timetable.Next(start); planned <= end; planned, _ = timetable.Next(planned) {
			one := Stretch{planned, planned, 1}
			if holds(spans, planned) || slices.Contains(days, DayOf(time.Unix(planned, 0).In(zone))) {
				excluded = excluded.Plus(one)
			} else {
				times, included = append(times, planned), included.Plus(one)
			}
		}
		if got := timetable.Upcoming(start, len(times)); !slices.Equal(got, times) {
			t.Errorf("the next times are %v, want %v", got, times)
		}
		if in, out := timetable.Sort(start, end); in != included || out != excluded {
			t.Errorf("they are sorted into %v and %v, want %v and %v", in, out, included, excluded)
		}
	})
}

func TestACenturyIsJumpedOverInOneStep(t *testing.T) {
	const start, end = 1_800_000_000, 5_000_000_000
	timetable, _ := (&Job{Schedule: schedule.Spec{Cron: "* * * * * *", Zone: "Europe/Berlin"}}).Timetable()
	if got := timetable.Except([]*Calendar{{Spans: []Window{{start, end}}}}).Upcoming(start-2, 2); !slices.Equal(got, []int64{start - 1, end}) {
		t.Errorf("the next times are %v", got)
	}
}

func TestRemovingKeepsTheRestOfASpan(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, cut := drawCalendar(t, daySeconds), drawCalendar(t, daySeconds)
		if err := c.Settle(); err != nil {
			t.Fatal(err)
		}
		before := *c
		c.Remove(cut)
		for _, w := range slices.Concat(before.Spans, cut.Spans) {
			for _, at := range []int64{w.From - 1, w.From, w.To - 1, w.To} {
				if holds(c.Spans, at) != (holds(before.Spans, at) && !holds(cut.Spans, at)) {
					t.Fatalf("%v without %v is %v", before.Spans, cut.Spans, c.Spans)
				}
			}
		}
		for _, day := range before.Days {
			if slices.Contains(c.Days, day) == slices.Contains(cut.Days, day) {
				t.Fatalf("%v without %v is %v", before.Days, cut.Days, c.Days)
			}
		}
	})
}

func FuzzTypedDatesAreWrittenAsTheyAreRead(f *testing.F) {
	for _, seed := range []string{"2030-12-24 .. 2030-12-26,2031-01-01", "1970-01-01..9999-12-31", "2027-10-31 02:30..2027-10-31T02:30:01+01:00", ".."} {
		f.Add(seed)
	}
	zone, _ := schedule.LoadZone("Europe/Berlin")
	f.Fuzz(func(t *testing.T, text string) {
		if days, err := ParseDays(text); err == nil {
			days = slices.Compact(slices.Sorted(slices.Values(days)))
			if again, err := ParseDays(strings.Join(FormatDays(days), "\n")); err != nil || !slices.Equal(again, days) {
				t.Errorf("%v became %v, %v", days, again, err)
			}
		}
		if span, err := ParseWindow(text, zone); err == nil && span.To < endOfTime-daySeconds {
			if again, err := ParseWindow(span.Format(zone), zone); err != nil || again != span {
				t.Errorf("%v became %v, %v", span, again, err)
			}
		}
	})
}
