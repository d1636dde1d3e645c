package schedule

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

func mustCompile(t testing.TB, spec Spec) *Schedule {
	t.Helper()
	s, err := Compile(spec)
	if err != nil {
		t.Fatalf("%+v: %v", spec, err)
	}
	return s
}

func inUTC(text string) Spec    { return Spec{Cron: text, Zone: "UTC"} }
func inBerlin(text string) Spec { return Spec{Cron: text, Zone: "Europe/Berlin"} }

// utc reads "2025-01-31 12:00:00".
func utc(text string) int64 {
	t, err := time.Parse(time.DateTime, text)
	if err != nil {
		panic(err)
	}
	return t.Unix()
}

func upcoming(s *Schedule, after int64, n int) (times []int64) {
	for range n {
		next, ok := s.Next(after)
		if !ok {
			break
		}
		times, after = append(times, next), next
	}
	return times
}

func TestVectors(t *testing.T) {
	data, err := os.ReadFile("testdata/schedules.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		var c struct {
			Spec, TZ, Why string
			From          time.Time
			Next          []time.Time
			Invalid       bool
		}
		if err := json.Unmarshal([]byte(line), &c); err != nil {
			t.Fatal(err)
		}
		t.Run(c.Why, func(t *testing.T) {
			spec := Spec{Cron: c.Spec, Zone: c.TZ}
			if c.Invalid {
				// A Spec with no text stands for its sets, so empty text can only be put to the parser.
				_, err := Compile(spec)
				if c.Spec == "" {
					_, _, err = parseCron(c.Spec)
				}
				if err == nil {
					t.Errorf("%+v was accepted", spec)
				}
				return
			}
			var want []int64
			for _, next := range c.Next {
				want = append(want, next.Unix())
			}
			s, final := mustCompile(t, spec), want[len(want)-1]
			if got := upcoming(s, c.From.Unix(), len(want)); !slices.Equal(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
			if n, last := s.Count(c.From.Unix(), final); int(n) != len(want) || last != final {
				t.Errorf("Count = %d, %d; want %d, %d", n, last, len(want), final)
			}
		})
	}
}

func TestRefusalsNameFieldAndCause(t *testing.T) {
	for _, c := range []struct {
		spec Spec
		want string
	}{
		{inUTC("0 0 30 2 *"), "cron: can never fire"},
		{inUTC("0 0 31 2 */2"), "cron: can never fire"},
		{inUTC("0 0 */31 * MON#2"), "cron: can never fire"},
		{inUTC(" \t"), "cron: is blank"},
		{inUTC("TZ=UTC"), "cron: cannot name a zone"},
		{inUTC("CRON_TZ=UTC * * * * *"), "cron: cannot name a zone"},
		{inUTC("* TZ=UTC * * *"), `cron: the hour "TZ=UTC"`},
		{inUTC("* @daily * * *"), "cron: the hour"},
		{inUTC(", * * * *"), `cron: the minute ""`},
		{inUTC("1,,2 * * * *"), `cron: the minute ""`},
		{inUTC("*-5 * * * *"), "cron: the minute"},
		{inUTC("+5 * * * *"), "cron: the minute"},
		{inUTC("* 20-3 * * *"), `cron: the hour "20-3"`},
		{inUTC("* * * * 6-8"), "cron: the weekday"},
		{inUTC("* * * * 5-7/0"), "cron: the weekday"},
		{inUTC("* * * * L"), "before the L"},
		{inUTC("* * * * 1-2#1"), "before the #"},
		{inUTC("@daily 5"), "is none of"},
		{inUTC("@every"), "needs a duration"},
		{inUTC("@every 1w"), "needs a duration"},
		{inUTC("@every 1.5d"), "needs a duration"},
		{inUTC("@every 1d5"), "needs a duration"},
		{inUTC("@every 999999d"), "needs a duration"},
		{inUTC("@every 0d"), "at least 1"},
		{inUTC("0 0 W * *"), "before the W"},
		{inUTC("0 0 0W * *"), "before the W"},
		{inUTC("0 0 32W * *"), "before the W"},
		{inUTC("0 0 1-5W * *"), "before the W"},
		{inUTC("0 0 31W 4 *"), "can never fire"},
		{inUTC("0 0 LW * */7"), "can never fire"},
		{inUTC("@every 500ms"), "whole number of seconds"},
		{inUTC("@every 1.5s"), "whole number of seconds"},
		{inUTC("@every -1m"), "whole number of seconds"},
		{inUTC(strings.Repeat("1,", 256) + "1 * * * *"), "the limit is 512"},
		{Spec{}, "timezone: is empty"},
		{Spec{Zone: strings.Repeat("A", 65)}, "the limit is 64"},
		{Spec{Zone: "Europe/Atlantis"}, "timezone: "},
		{Spec{Zone: "Europe"}, "timezone: "},
		{Spec{Zone: "localtime"}, "timezone: "},
		{Spec{Zone: "Europe//Berlin"}, "timezone: "},
		{Spec{Zone: "../UTC"}, "timezone: "},
		{Spec{Zone: "america/new york"}, `did you mean "America/New_York"`},
		{Spec{Zone: "utc"}, `did you mean "UTC"`},
		{Spec{Zone: "UTC", At: -1}, "at: "},
		{Spec{Zone: "UTC", At: 1_800_000_000_000}, "at: "},
		{Spec{Zone: "UTC", ExpiresAt: 20250230000000}, "expiresAt: "},
		{Spec{Zone: "UTC", ExpiresAt: 1_800_000_000}, "expiresAt: "},
		{Spec{Zone: "UTC", ExpiresAt: -1}, "expiresAt: "},
		{Spec{Zone: "UTC", Sets: Sets{Hours: 2 << 24}}, "hours: holds 24"},
		{Spec{Zone: "UTC", Sets: Sets{MDays: 2}}, "mdays: holds 0"},
	} {
		_, err := Compile(c.spec)
		if _, ok := errors.AsType[*Error](err); !ok || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v, want %q", c.spec, err, c.want)
		}
	}
}

func TestSpellingsOfOneSchedule(t *testing.T) {
	for text, plain := range map[string]string{
		"0 0 * * mon-sun":   "0 0 * * 0-6",
		"0 0 * * fri-7":     "0 0 * * 0,5,6",
		"0 0 * * 1-7/2":     "0 0 * * 0,1,3,5",
		"0 0 * * 1/2":       "0 0 * * 1,3,5",
		"0 0 * * sun-sun":   "0 0 * * 0",
		"0 0 * * 7l":        "0 0 * * 0L",
		"0 0 * * 7#1":       "0 0 * * SUN#1",
		"0 0 l jul friL":    "0 0 L 7 5L",
		"@Daily\r\n":        "0 0 0 * * *",
		"*/90\u00a0* * * *": "0 * * * *",
	} {
		if mustCompile(t, inUTC(text)).pattern != mustCompile(t, inUTC(plain)).pattern {
			t.Errorf("%q differs from %q", text, plain)
		}
	}
}

func TestNextAndItsEnd(t *testing.T) {
	expiring := func(text string, at int64) Spec { return Spec{Cron: text, Zone: "Europe/Berlin", ExpiresAt: at} }
	for name, c := range map[string]struct {
		spec  Spec
		after string
		want  []string // With fewer than 3, the schedule ends.
	}{
		"every counts from the epoch": {inBerlin("@every 7m"), "1970-01-01 00:08:00",
			[]string{"1970-01-01 00:14:00", "1970-01-01 00:21:00", "1970-01-01 00:28:00"}},
		"more than five years away": {inUTC("0 0 * 2 MON#5"), "2044-03-01 00:00:00",
			[]string{"2072-02-29 00:00:00", "2112-02-29 00:00:00", "2140-02-29 00:00:00"}},
		"an edit does not reach into the past": {inUTC("0 9 * * *"), "2025-01-01 10:00:00",
			[]string{"2025-01-02 09:00:00", "2025-01-03 09:00:00", "2025-01-04 09:00:00"}},
		"the last day of a leap year": {inBerlin("0 12 * * *"), "2040-12-30 00:00:00",
			[]string{"2040-12-30 11:00:00", "2040-12-31 11:00:00", "2041-01-01 11:00:00"}},
		"the calendar ends":    {inUTC("@yearly"), "9998-06-01 00:00:00", []string{"9999-01-01 00:00:00"}},
		"once":                 {Spec{At: 60, Zone: "UTC"}, "1970-01-01 00:00:59", []string{"1970-01-01 00:01:00"}},
		"once, past":           {Spec{At: 60, Zone: "UTC"}, "1970-01-01 00:01:00", nil},
		"once, after expiry":   {Spec{At: 60, Zone: "UTC", ExpiresAt: 19700101000059}, "1970-01-01 00:00:00", nil},
		"empty sets":           {Spec{Zone: Local}, "2025-01-01 00:00:00", nil},
		"expiry is inclusive":  {expiring("@hourly", 20250101120000), "2025-01-01 10:00:00", []string{"2025-01-01 11:00:00"}},
		"every expires":        {expiring("@every 1h", 20250101120000), "2025-01-01 10:00:00", []string{"2025-01-01 11:00:00"}},
		"expiry in a repeat":   {expiring("15 * * * *", 20251026023000), "2025-10-26 00:00:00", []string{"2025-10-26 00:15:00"}},
		"made up, then expiry": {expiring("15 2 * * *", 20250330023000), "2025-03-30 00:00:00", []string{"2025-03-30 01:00:00"}},
		"expiry in a gap":      {expiring("0 3 * * *", 20250330023000), "2025-03-30 00:00:00", nil},
	} {
		var want []int64
		for _, text := range c.want {
			want = append(want, utc(text))
		}
		s := mustCompile(t, c.spec)
		if got := upcoming(s, utc(c.after), 3); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
		if n, _ := s.Count(utc(c.after), math.MaxInt64); len(want) < 3 && int(n) != len(want) {
			t.Errorf("%s: Count = %d, want %d", name, n, len(want))
		}
	}
}

func TestCountAfterOutages(t *testing.T) {
	start, century := utc("2025-01-01 00:00:00"), int64(36524)
	for _, c := range []struct {
		text            string
		span, n, lastAt int64
	}{
		{"* * * * * *", 120, 120, 120},
		{"*/5 * * * * *", hour + 4, 720, hour},
		{"@every 5s", hour + 4, 720, hour},
		{"* * * * * *", century * day, century * day, century * day},
		{"30 2 * * *", century * day, century, (century-1)*day + 90*minute},
	} {
		if n, last := mustCompile(t, inBerlin(c.text)).Count(start, start+c.span); n != c.n || last != start+c.lastAt {
			t.Errorf("%+v: got %d, the last after %d s", c, n, last-start)
		}
	}
}

func TestExtremeTimes(t *testing.T) {
	for _, text := range []string{"@yearly", "@every 1h"} {
		s := mustCompile(t, inBerlin(text))
		if next, ok := s.Next(math.MaxInt64); ok {
			t.Errorf("%s fires at %d", text, next)
		}
		first, _ := s.Next(math.MinInt64)
		if n, last := s.Count(math.MinInt64, first); n != 1 || last != first {
			t.Errorf("%s: Count = %d, %d up to the first firing, %d", text, n, last, first)
		}
	}
}

func TestHotPathsDoNotAllocate(t *testing.T) {
	spec, now := inBerlin("30 2 L * MON#2"), utc("2050-03-01 00:00:00")
	if n := testing.AllocsPerRun(10, func() {
		s, _ := Compile(spec)
		s.Next(now)
		s.Count(now, now+400*day)
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestCacheIsBoundedAndShared(t *testing.T) {
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for at := int64(1); at <= 20_000; at++ {
				s, err := Compile(Spec{At: at, Zone: "UTC"})
				if err != nil || !slices.Equal(upcoming(s, 0, 2), []int64{at}) {
					t.Errorf("the schedule for %d is wrong: %v", at, err)
					return
				}
			}
		})
	}
	group.Wait()
	if n := compiled.Len(); n >= 20_000 {
		t.Errorf("the cache holds %d", n)
	}
}

func TestDescribe(t *testing.T) {
	for text, want := range map[string]string{
		"* * * * * *":         "Every second",
		"0 9 15W * *":         "At 09:00 on the weekday nearest the 15th of the month",
		"0 9 lw 3 *":          "At 09:00 on the last weekday of March",
		"@every 7d":           "Every 7 days",
		"@EVERY 1D 12H":       "Every 1 day and 12 hours",
		"*/10 * * * * *":      "Every 10 seconds",
		"* * * * *":           "Every minute",
		"*/25 * * * *":        "At minutes 0, 25 and 50 of every hour",
		"@hourly":             "Every hour",
		"0 */6 * * *":         "Every 6 hours",
		"15 */2 * * *":        "At minute 15 of every 2nd hour",
		"30 2 * * 1-5":        "At 02:30 on Monday to Friday",
		"0 9,17 * * *":        "At 09:00 and 17:00 every day",
		"45 30 2 * * 6,0":     "At 02:30:45 on Saturday and Sunday",
		"*/15 9-17 * * *":     "Every 15 minutes from 09:00 to 17:59",
		"0 9-17 * * *":        "On the hour at 09:00 to 17:00",
		"30 9-17 * * *":       "At minute 30 of each hour from 09:00 to 17:59",
		"30 * * * * *":        "At second 30 of every minute",
		"30 */5 * * * *":      "At second 30 of every 5th minute",
		"30 2 * * * *":        "At second 30 of minute 2 of every hour",
		"* 0-4 * * * *":       "Every second during minutes 0 to 4 of every hour",
		"@yearly":             "At 00:00 on the 1st of January",
		"0 0 11,22,L * *":     "At 00:00 on the 11th, 22nd and last day of the month",
		"0 0 13 * FRI":        "At 00:00 on the 13th of the month and on Friday",
		"0 0 */20 * FRI":      "At 00:00 on the 1st and 21st of the month if it is Friday",
		"0 17 * * 5L":         "At 17:00 on the last Friday of the month",
		"0 9 * 6-8 MON#2":     "At 09:00 on the second Monday of June to August",
		"0 0 1-31 12 MON":     "At 00:00 every day in December",
		"@every 90s":          "Every 1 minute and 30 seconds",
		"@every 1h":           "Every hour",
		"@EVERY  48h":         "Every 2 days",
		"0 0 13 JAN,JUL 5#1 ": "At 00:00 on the 13th of the month and on the first Friday of the month, in January and July",
	} {
		if got := mustCompile(t, inUTC(text)).Describe(); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
	for want, spec := range map[string]Spec{
		"Never":                            {Zone: "UTC"},
		"Once, at 01:01 on 1 January 1970": {Zone: "Europe/Berlin", At: 60},
		"Every hour, until 12:00:30 on 1 May 2030": {Cron: "@hourly", Zone: "Asia/Tokyo", ExpiresAt: 20300501120030},
	} {
		if got := mustCompile(t, spec).Describe(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func FuzzCron(f *testing.F) {
	for _, seed := range []string{"*/5 1-3 L jan 5L", "0 0 0 ? * MON#2,6-7", "0 0 LW,1W * *", "cron(0 9 ? * 2-6 *)", "@every 1d1h", "@daily", "TZ=UTC", ", * * * *"} {
		f.Add(seed, uint32(1_743_296_000))
	}
	f.Fuzz(func(t *testing.T, text string, from uint32) {
		spec, after := inBerlin(text), int64(from)
		s, err := Compile(spec)
		if err != nil || text == "" {
			return
		}
		next, ok := s.Next(after)
		if n, last := s.Count(after, next); !ok || n != 1 || last != next {
			t.Errorf("Next = %d, %v; Count = %d, %d", next, ok, n, last)
		}
		if s.Describe() == "Never" || s.Load(after) <= 0 || s.Sets().check() != nil || spec.WithSets(s.Sets()) != spec {
			t.Errorf("%q, load %v, sets %+v", s.Describe(), s.Load(after), s.Sets())
		}
	})
}

func BenchmarkCompile(b *testing.B) {
	b.Run("cached", func(b *testing.B) {
		for b.Loop() {
			_, _ = Compile(inBerlin("*/10 * * * * *"))
		}
	})
	b.Run("new", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			_, _ = Compile(inBerlin(fmt.Sprintf("%d %d %d * * *", i%60, i/60%60, i/3600%24)))
		}
	})
}

func BenchmarkNext(b *testing.B) {
	for _, spec := range []Spec{inUTC("* * * * *"), inBerlin("*/10 * * * * *"), inBerlin("30 2 * * 1-5"), inBerlin("@yearly")} {
		b.Run(spec.Zone+" "+spec.Cron, func(b *testing.B) {
			s, now := mustCompile(b, spec), utc("2027-01-02 10:00:00")
			for i := int64(0); b.Loop(); i++ {
				s.Next(now + i%day)
			}
		})
	}
}

func BenchmarkCount(b *testing.B) {
	for name, span := range map[string]int64{"hour": hour, "century": 36524 * day} {
		b.Run(name, func(b *testing.B) {
			s, now := mustCompile(b, inBerlin("* * * * * *")), utc("2027-01-02 10:00:00")
			for b.Loop() {
				s.Count(now, now+span)
			}
		})
	}
}
