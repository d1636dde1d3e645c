package schedule

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestEventBridgesTextIsRefusedWithOurSpelling(t *testing.T) {
	for text, want := range map[string]string{
		"0 12 * * ? *":            `write "0 12 * * *"`,
		" 0/15 * * * ?\t* ":       `write "0/15 * * * *"`,
		"0 10 ? * 2 *":            `write "0 10 * * MON"`,
		"0 18 ? * mon-fri *":      `write "0 18 * * MON-FRI"`,
		"0 8 ? 1 1,3-7/2 *":       `write "0 8 * 1 SUN,TUE-SAT/2"`,
		"15 10 ? * 6L *":          `write "15 10 * * FRIL"`,
		"15 10 ? * 3#2 *":         `write "15 10 * * TUE#2"`,
		"15 10 ? * L *":           `write "15 10 * * SAT"`,
		"0 9 LW * ? 2030":         `write "0 9 LW * *", and in place of the year`,
		"0 20-2 * * ? *":          "rising ranges",
		"cron(0 12 * * ? *)":      `write "0 12 * * *"`,
		"Cron (0 12 ? * 2-6 *)":   `write "0 12 * * MON-FRI"`,
		"cron()":                  "write cron text",
		"rate(5 minutes)":         `write "@every 5m"`,
		"rate(1 hour)":            `write "@every 1h"`,
		"rate(7 days)":            `write "@every 7d"`,
		"at(2030-01-01T12:00:00)": "a single time",
	} {
		_, err := Compile(inUTC(text))
		if err = cmp.Or(err, CheckDialect(text)); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "EventBridge") {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestTextThatCompilesKeepsItsMeaning(t *testing.T) {
	for _, c := range []struct{ text, meaning, doubt string }{
		{"0 12 * * ? *", "At minute 12 of every hour", `write "0 12 * * *"`},
		{"0 0 12 ? * 2", "At 12:00 on Tuesday", "write MON for 2"},
		{"0 0 12 ? * 0-2", "At 12:00 on Sunday to Tuesday", ""},
		{"0 0 12 ? * MON#2", "At 12:00 on the second Monday of the month", ""},
		{"0 0 12 * * ?", "At 12:00 every day", ""},
		{"0 12 * * * *", "At minute 12 of every hour", ""},
		{"0 12 ? * 2", "At 12:00 on Tuesday", ""},
		{"0 12 ? ? ? ?", "At minute 12 of every hour", ""},
	} {
		meaning, doubt := mustCompile(t, inUTC(c.text)).Describe(), Doubt(c.text)
		if meaning != c.meaning || !strings.Contains(doubt, c.doubt) || (doubt == "") != (c.doubt == "") {
			t.Errorf("%s means %q, with the doubt %q", c.text, meaning, doubt)
		}
		if refused := CheckDialect(c.text) != nil; refused != strings.Contains(doubt, "EventBridge") {
			t.Errorf("%s: refused is %v", c.text, refused)
		}
	}
}

// TestNearestWorkday searches each month of a whole cycle of the calendar, day by day.
func TestNearestWorkday(t *testing.T) {
	for text, mday := range map[string]int{"1W": 1, "2w": 2, "15W": 15, "29W": 29, "30W": 30, "31W": 31, "LW": 0} {
		s := mustCompile(t, inUTC("0 0 "+text+" * *"))
		for n := range 28 * 12 {
			first := time.Date(2001, time.Month(1+n), 1, 0, 0, 0, 0, time.UTC)
			end := first.AddDate(0, 1, -1)
			var wantCount, want int64
			for _, step := range []int{0, -1, 1, -2, 2} {
				d := first.AddDate(0, 0, cmp.Or(mday, end.Day())-1+step)
				if mday <= end.Day() && d.Month() == first.Month() && d.Weekday() != time.Saturday && d.Weekday() != time.Sunday {
					wantCount, want = 1, d.Unix()
					break
				}
			}
			if count, got := s.Count(first.Unix()-1, end.Unix()); count != wantCount || got != want {
				t.Fatalf("%s in %s: %d firings, the last at %d; want %d", text, first.Format("2006-01"), count, got, want)
			}
		}
	}
	s := mustCompile(t, inUTC("0 0 15W * *"))
	if days := s.Sets().MDays.Values(); !slices.Equal(days, []int{14, 15, 16}) || s.Load(0) != mustCompile(t, inUTC("@monthly")).Load(0) {
		t.Errorf("its sets have the days %v, and its load is %v", days, s.Load(0))
	}
}

func TestSince(t *testing.T) {
	for text, want := range map[string]int{"0 0 L DEC WED": 1, "@daily": 1, "@every 24h": 1, "": 1, "0 0 lw * *": 2, "0 0 1,15W * *": 2, "@every 1D": 2} {
		if got := Since(text); got != want {
			t.Errorf("%q needs version %d, want %d", text, got, want)
		}
	}
}
