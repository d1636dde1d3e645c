package schedule

import (
	"math"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // For hosts that have no zone data.
)

// Local names the host's own zone. Hosts differ, so only a job that belongs to one host may use it.
const Local = "Local"

// MaxZone bounds the length of a zone's name.
const MaxZone = 64

// zoneName keeps out what some hosts would load and others not: "localtime", "right/UTC", "Europe//Rome".
var zoneName = regexp.MustCompile(`^[A-Z][\w+-]*(/[A-Z][\w+-]*)*$`)

var zones = newCache[string, *time.Location](1024) // More than there are.

// LoadZone finds a zone by the name that a Spec would give it.
func LoadZone(name string) (*time.Location, error) {
	if name == "" {
		return nil, refuse("timezone", "is empty; give a name such as UTC or Europe/Berlin")
	}
	if len(name) > MaxZone {
		return nil, refuse("timezone", "has %d characters; the limit is %d", len(name), MaxZone)
	}
	if zone, ok := findZone(name); ok {
		return zone, nil
	}
	lower := strings.ToLower(strings.ReplaceAll(strings.TrimSpace(name), " ", "_"))
	titled := zoneWord.ReplaceAllStringFunc(lower, spellZoneWord)
	for _, guess := range []string{titled, strings.ToUpper(lower)} {
		if _, ok := findZone(guess); ok {
			return nil, refuse("timezone", "%q is not a known zone; did you mean %q?", name, guess)
		}
	}
	return nil, refuse("timezone", "%q is not a known zone; give a name such as UTC or Europe/Berlin", name)
}

func findZone(name string) (*time.Location, bool) {
	if zone, ok := zones.Get(name); ok {
		return zone, true
	}
	if !zoneName.MatchString(name) {
		return nil, false
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, false
	}
	zones.Add(name, zone)
	return zone, true
}

var zoneWord = regexp.MustCompile(`[a-z]+`)

func spellZoneWord(word string) string {
	switch word {
	case "of", "au", "es":
		return word
	case "us", "utc", "gmt":
		return strings.ToUpper(word)
	}
	return strings.ToUpper(word[:1]) + word[1:]
}

// era is a span of Unix seconds in which a zone's offset does not change.
type era struct {
	start, end int64 // The end is not part of it.
	offset     int64
	// fresh is the first wall time that no earlier era has shown. It lies before start+offset if the
	// clock has jumped forward, and after it if the clock has been put back.
	fresh int64
}

// eraAt finds the era that holds t. It walks up from before any change that could still bear on t, so the
// start of a long era is only some time before t.
func eraAt(zone *time.Location, t int64) era {
	e := eraFrom(zone, t-2*day)
	for e.end <= t {
		e = e.next(zone)
	}
	return e
}

func eraFrom(zone *time.Location, start int64) era {
	t := time.Unix(start, 0).In(zone)
	_, offset := t.Zone()
	e := era{start: start, end: math.MaxInt64 / 2, offset: int64(offset), fresh: start + int64(offset)}
	if _, end := t.ZoneBounds(); !end.IsZero() {
		e.end = end.Unix()
	}
	// Where a zone follows a yearly rule, Go ends every year after 365 days, so on the last day of a
	// leap year the end it gives has passed already.
	if e.end <= start {
		e.end += day
	}
	return e
}

func (e era) next(zone *time.Location) era {
	next := eraFrom(zone, e.end)
	next.fresh = max(e.fresh, e.end+e.offset)
	return next
}
