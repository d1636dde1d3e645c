package schedule

import (
	"math"
	"strconv"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

type kind uint8

const (
	never    kind = iota
	once          // Spec.At.
	periodic      // @every.
	calendar      // A pattern.
)

// Schedule is a compiled Spec. It never changes, so any number of goroutines may share it.
type Schedule struct {
	spec    Spec
	zone    *time.Location
	kind    kind
	period  int64
	pattern pattern
	// end is the last Unix second that may fire.
	end int64
}

var compiled = newCache[Spec, *Schedule](1 << 14)

func newCache[K comparable, V any](size int) *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](size) // It fails only for a size below 1.
	return cache
}

// Compile checks a Spec and readies it for use. Its error is an *Error. It is safe for concurrent use,
// and remembers recent results, so callers need not.
func Compile(spec Spec) (*Schedule, error) {
	if spec.Cron == "" && spec.At != 0 { // These are quickly made and seldom alike, so they would only push the others out.
		return compile(spec)
	}
	if s, ok := compiled.Get(spec); ok {
		return s, nil
	}
	s, err := compile(spec)
	if err == nil {
		compiled.Add(spec, s)
	}
	return s, err
}

func compile(spec Spec) (*Schedule, error) {
	s := &Schedule{spec: spec, end: horizon - 1}
	err := s.compileRule()
	if err == nil {
		s.zone, err = LoadZone(spec.Zone)
	}
	if err == nil && spec.ExpiresAt != 0 {
		err = s.compileExpiry()
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Schedule) compileRule() (err error) {
	if err := s.spec.Sets.check(); err != nil {
		return err
	}
	switch {
	case s.spec.Cron != "":
		s.kind = calendar
		if s.pattern, s.period, err = parseCron(s.spec.Cron); s.period > 0 {
			s.kind = periodic
		}
	case s.spec.At < 0 || s.spec.At >= horizon:
		err = refuse("at", "is %d; it must be in Unix seconds, between the years 1970 and 9999", s.spec.At)
	case s.spec.At > 0:
		s.kind = once
	default:
		if s.pattern = s.spec.Sets.pattern(); s.pattern.canMatch() {
			s.kind = calendar
		}
	}
	return err
}

// compileExpiry ends the schedule when the wall clock first passes ExpiresAt, so a clock that is put back
// does not revive it.
func (s *Schedule) compileExpiry() error {
	digits := strconv.FormatInt(s.spec.ExpiresAt, 10)
	expiry, err := time.Parse(ExpiryLayout, digits)
	if err != nil || len(digits) != len(ExpiryLayout) {
		return refuse("expiresAt", "%s is neither 0 nor a date and time written as YYYYMMDDhhmmss", digits)
	}
	wall := expiry.Unix()
	e := eraAt(s.zone, wall-day)
	for e.end+e.offset <= wall {
		e = e.next(s.zone)
	}
	end := wall - e.offset
	if end < e.start { // The clock jumps over the expiry. A skipped firing from before it is still made up.
		end = e.start - 1
		if s.kind == calendar && s.pattern.next(s.firstWall(e, e.start)) <= wall {
			end = e.start
		}
	}
	s.end = min(s.end, end)
	return nil
}

// Location is the schedule's zone.
func (s *Schedule) Location() *time.Location { return s.zone }

// Offset is how many seconds the zone is ahead of UTC at a Unix second, and a later second before which that holds.
func (s *Schedule) Offset(at int64) (offset, until int64) {
	e := eraFrom(s.zone, at)
	return e.offset, e.end
}

// Expired reports whether the Spec's ExpiresAt has passed at the given Unix second.
func (s *Schedule) Expired(now int64) bool { return s.spec.ExpiresAt != 0 && now > s.end }

// Next is the first planned time after the given Unix second, if there is one before the year 10000.
func (s *Schedule) Next(after int64) (int64, bool) {
	if after >= s.end {
		return 0, false
	}
	after = max(after, dawn)
	next := int64(math.MaxInt64)
	switch {
	case s.kind == calendar:
		next = s.nextMatch(after + 1)
	case s.kind == periodic:
		next = (floorDiv(after, s.period) + 1) * s.period
	case s.kind == once && s.spec.At > after:
		next = s.spec.At
	}
	if next > s.end {
		return 0, false
	}
	return next, true
}

// Count is the number of planned times after one Unix second, up to and including another, and the last
// of them (0 if there is none). Its cost grows with the months between the two, not with the firings.
func (s *Schedule) Count(after, through int64) (n, last int64) {
	after, through = max(after, dawn), min(through, s.end)
	switch {
	case after >= through:
	case s.kind == calendar:
		return s.countMatches(after+1, through+1)
	case s.kind == periodic:
		periods := floorDiv(through, s.period)
		if n = periods - floorDiv(after, s.period); n > 0 {
			return n, periods * s.period
		}
	case s.kind == once && after < s.spec.At && s.spec.At <= through:
		return 1, s.spec.At
	}
	return 0, 0
}

// Wall is the time of day that a planned time stands for, as the seconds that a clock in the zone has shown
// since 1970. Each fires only once. It is 0 for a schedule that follows elapsed time, or is in UTC.
func (s *Schedule) Wall(planned int64) int64 {
	if s.kind != calendar || s.zone == time.UTC || s.pattern.hours == hourField.all() {
		return 0
	}
	_, offset := time.Unix(planned, 0).In(s.zone).Zone()
	return planned + int64(offset)
}

// firstWall is the earliest wall time that can fire in the era, at or after the Unix second from. All the
// rules for clock changes are here. Wall times that the era skipped fire at its start.
func (s *Schedule) firstWall(e era, from int64) int64 {
	switch {
	case s.pattern.hours == hourField.all(): // It follows elapsed time.
		return max(from, e.start) + e.offset
	case from <= e.start:
		return e.fresh
	}
	return max(from+e.offset, e.fresh)
}

func (s *Schedule) nextMatch(from int64) int64 {
	// The last search found nothing from searched up to match, which spares a search in most later eras.
	searched, match := int64(math.MaxInt64), int64(0)
	for e := eraAt(s.zone, from); e.start <= s.end; e = e.next(s.zone) {
		if wall := s.firstWall(e, from); wall < searched || wall > match {
			searched, match = wall, s.pattern.next(wall)
		}
		if match == horizon {
			break
		}
		if match < e.end+e.offset {
			return max(match-e.offset, e.start)
		}
	}
	return math.MaxInt64
}

func (s *Schedule) countMatches(from, until int64) (n, last int64) {
	for e := eraAt(s.zone, from); ; e = e.next(s.zone) {
		wall := s.firstWall(e, from)
		if opening := e.start + e.offset; wall < opening {
			if s.pattern.next(wall) <= opening {
				n, last = n+1, e.start
			}
			wall = opening + 1
		}
		if found, match := s.pattern.count(wall, min(min(until, e.end)+e.offset, horizon)); found > 0 {
			n, last = n+found, match-e.offset
		}
		if e.end >= until {
			return n, last
		}
	}
}
