package schedule

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// model is a random schedule, as text and as a test of one clock reading that shares no code with Schedule.
type model struct {
	text     string
	allHours bool
	matches  func(wall time.Time) bool
}

type dayRule struct {
	text    string
	matches func(wall time.Time) bool
}

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

// randomField favours the value near, so that schedules meet the clock change under test.
func randomField(rng *rand.Rand, size, near int) (string, []bool) {
	has, items := make([]bool, size), []string{}
	step := pick(rng, 0, 0, 0, 1, 1, 2, 15)
	if step > 0 {
		for n := 0; n < size; n += step {
			has[n] = true
		}
		return fmt.Sprintf("*/%d", step), has
	}
	for range 1 + rng.IntN(3) {
		n := pick(rng, near, (near+1)%size, (near+size-1)%size, rng.IntN(size))
		has[n], items = true, append(items, strconv.Itoa(n))
	}
	return strings.Join(items, ","), has
}

func randomModel(rng *rand.Rand, near time.Time, withSeconds bool) model {
	secondText, seconds := "0", append([]bool{true}, make([]bool, 59)...)
	if withSeconds {
		secondText, seconds = randomField(rng, 60, 0)
	}
	minuteText, minutes := randomField(rng, 60, near.Minute())
	hourText, hours := randomField(rng, 24, near.Hour())
	always := dayRule{"*", func(time.Time) bool { return true }}
	wday, turn := near.Weekday(), (near.Day()+6)/7
	date := pick(rng, always, always,
		dayRule{"*/2", func(w time.Time) bool { return w.Day()%2 == 1 }},
		dayRule{strconv.Itoa(near.Day()), func(w time.Time) bool { return w.Day() == near.Day() }},
		dayRule{"L", func(w time.Time) bool { return w.AddDate(0, 0, 1).Day() == 1 }})
	weekday := pick(rng, always, always, always,
		dayRule{"5-7", func(w time.Time) bool { return w.Weekday() >= 5 || w.Weekday() == 0 }},
		dayRule{fmt.Sprintf("%dL", wday), func(w time.Time) bool { return w.Weekday() == wday && w.AddDate(0, 0, 7).Day() <= 7 }},
		dayRule{fmt.Sprintf("%d#%d", wday, turn), func(w time.Time) bool { return w.Weekday() == wday && (w.Day()+6)/7 == turn }})
	return model{
		text:     strings.Join([]string{secondText, minuteText, hourText, date.text, "*", weekday.text}, " "),
		allHours: !slices.Contains(hours, false),
		matches: func(w time.Time) bool {
			if h, m, s := w.Clock(); !hours[h] || !minutes[m] || !seconds[s] {
				return false
			}
			if date.text[0] == '*' || weekday.text[0] == '*' {
				return date.matches(w) && weekday.matches(w)
			}
			return date.matches(w) || weekday.matches(w)
		},
	}
}

func wallAt(zone *time.Location, t int64) int64 {
	_, offset := time.Unix(t, 0).In(zone).Zone()
	return t + int64(offset)
}

// firings watches the clock tick, and fires for each matching reading that it reaches or passes for the first time.
func (m model) firings(zone *time.Location, after, through, tick int64) (times []int64) {
	reached := wallAt(zone, after)
	for t := after + tick; t <= through; t += tick {
		wall, due := wallAt(zone, t), false
		if m.allHours {
			reached = wall - tick
		}
		for reached < wall {
			reached += tick
			due = due || m.matches(time.Unix(reached, 0).UTC())
		}
		if due {
			times = append(times, t)
		}
	}
	return times
}

func checkAgainstModel(t *testing.T, rng *rand.Rand, zone *time.Location, change, reach, tick int64) {
	t.Helper()
	m := randomModel(rng, time.Unix(wallAt(zone, change-1)+1, 0).UTC(), tick == 1)
	s := mustCompile(t, Spec{Cron: m.text, Zone: zone.String()})
	start, end := change-reach, change+reach
	want := m.firings(zone, start, end, tick)
	points := []int64{start, change - 2, change - 1, change, change + 1, end}
	for range 10 {
		points = append(points, start+rng.Int64N(2*reach), change-hour+rng.Int64N(2*hour))
		if len(want) > 0 {
			points = append(points, pick(rng, want...)-rng.Int64N(2))
		}
	}
	for _, after := range points {
		i, _ := slices.BinarySearch(want, after+1)
		if next, ok := s.Next(after); !ok || i < len(want) && next != want[i] || i == len(want) && next <= end {
			t.Fatalf("%q in %s: Next(%d) = %d, %v; want %v", m.text, zone, after, next, ok, want[i:min(i+1, len(want))])
		}
		for _, through := range []int64{pick(rng, points...), change, end} {
			var wantN, wantLast int64
			if j, _ := slices.BinarySearch(want, through+1); j > i {
				wantN, wantLast = int64(j-i), want[j-1]
			}
			if n, last := s.Count(after, through); n != wantN || last != wantLast {
				t.Fatalf("%q in %s: Count(%d, %d) = %d, %d; want %d, %d", m.text, zone, after, through, n, last, wantN, wantLast)
			}
		}
	}
}

// changesIn finds a year's clock changes by looking, as ZoneBounds is part of what is tested. It adds the year's end.
func changesIn(zone *time.Location, year int) []int64 {
	start := time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)
	changes := []int64{start.AddDate(1, 0, 0).Unix()}
	for t := start.Unix(); t < changes[0]; t += 15 * minute {
		if wallAt(zone, t)-wallAt(zone, t-15*minute) != 15*minute {
			changes = append(changes, t)
		}
	}
	return changes
}

func TestAgainstBruteForce(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct {
		zone string
		year int
	}{
		{"UTC", 2099}, {"Europe/Berlin", 2025}, {"Europe/Berlin", 2040}, {"Europe/Dublin", 2026}, {"Europe/Moscow", 2014},
		{"America/New_York", 2100}, {"America/Santiago", 2024}, {"America/Havana", 2025}, {"America/St_Johns", 2010},
		{"America/Nuuk", 2023}, {"America/Nuuk", 2024}, {"America/Caracas", 2016}, {"Africa/Cairo", 2024},
		{"Africa/Casablanca", 2025}, {"Asia/Gaza", 2024}, {"Asia/Pyongyang", 2018}, {"Australia/Lord_Howe", 2048},
		{"Pacific/Chatham", 2025}, {"Antarctica/Troll", 2025},
		{"Pacific/Apia", 2011},      // Skips a whole day.
		{"Pacific/Kwajalein", 1969}, // Repeats 23 hours, before the epoch.
	} {
		zone, err := time.LoadLocation(c.zone)
		if err != nil {
			t.Fatal(err)
		}
		for _, change := range changesIn(zone, c.year) {
			for range 30 {
				checkAgainstModel(t, rng, zone, change, 3*day, minute)
			}
			for range 4 {
				checkAgainstModel(t, rng, zone, change, 3*hour, 1)
			}
			checkAgainstModel(t, rng, zone, change, 70*day, minute)
		}
	}
}
