package job

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Limits on calendars.
const (
	MaxCalendars     = 100 // Of one user.
	MaxCalendarDays  = 4000
	MaxCalendarSpans = 2000
	MaxExcept        = 10 // The calendars that one job can name.
)

// Calendar is named days and spans on which jobs do not fire. A Calendar reached through a pointer is
// shared and must not be changed.
type Calendar struct {
	User UserID `cbor:"1,keyasint,omitzero" since:"2"`
	Name string `cbor:"2,keyasint,omitzero" since:"2"`
	// Days are sorted, and each job reads them in its own zone. Spans are sorted, and do not overlap.
	Days     []Day    `cbor:"3,keyasint,omitzero" since:"2"`
	Spans    []Window `cbor:"4,keyasint,omitzero" since:"2"`
	Revision Revision `cbor:"5,keyasint,omitzero" since:"2"`
}

// Heading says whose the calendar is.
func (c *Calendar) Heading() Heading[string] {
	return Heading[string]{Noun: "calendar", Most: MaxCalendars, Owner: c.User, Key: c.Name, Revision: &c.Revision}
}

// Compare orders calendars by name.
func (c *Calendar) Compare(other *Calendar) int { return strings.Compare(c.Name, other.Name) }

// NoCalendar is the answer for a calendar that its user does not have.
func NoCalendar(name string) *Error {
	return Errorf(CodeNotFound, "there is no calendar named %s", name)
}

// Settle sorts the days and spans, drops repeats, joins the spans that overlap, and checks the result.
func (c *Calendar) Settle() error {
	if err := CheckThingName(c.Name); err != nil {
		return err
	}
	for _, span := range c.Spans {
		if err := span.Check("spans"); err != nil {
			return err
		}
	}
	c.Days, c.Spans = slices.Compact(slices.Sorted(slices.Values(c.Days))), joinOverlapping(c.Spans)
	switch {
	case len(c.Days) > MaxCalendarDays:
		return Invalid("days", "has %d days; the limit is %d", len(c.Days), MaxCalendarDays)
	case len(c.Spans) > MaxCalendarSpans:
		return Invalid("spans", "has %d spans; the limit is %d", len(c.Spans), MaxCalendarSpans)
	}
	return nil
}

func joinOverlapping(spans []Window) (joined []Window) {
	for _, span := range slices.SortedFunc(slices.Values(spans), func(a, b Window) int { return cmp.Compare(a.From, b.From) }) {
		if last := len(joined) - 1; last >= 0 && span.From < joined[last].To {
			joined[last].To = max(joined[last].To, span.To)
		} else {
			joined = append(joined, span)
		}
	}
	return joined
}

// Remove takes the days and spans of other out of c, whose lists it replaces. A span of c that is only
// partly covered keeps the rest.
func (c *Calendar) Remove(other *Calendar) {
	gone := slices.Sorted(slices.Values(other.Days))
	c.Days = slices.DeleteFunc(slices.Clone(c.Days), func(d Day) bool {
		_, found := slices.BinarySearch(gone, d)
		return found
	})
	cuts, spans := joinOverlapping(other.Spans), c.Spans
	c.Spans = nil
	for _, span := range spans {
		for _, cut := range windowsFrom(cuts, span.From) {
			if cut.From >= span.To {
				break
			}
			if cut.From > span.From {
				c.Spans = append(c.Spans, Window{span.From, cut.From})
			}
			span.From = cut.To
		}
		if span.From < span.To {
			c.Spans = append(c.Spans, span)
		}
	}
}

// SpansFrom is the spans that have not ended by the given Unix second.
func (c *Calendar) SpansFrom(second int64) []Window { return windowsFrom(c.Spans, second) }

func windowsFrom(sorted []Window, second int64) []Window {
	i, _ := slices.BinarySearchFunc(sorted, second+1, func(w Window, end int64) int { return cmp.Compare(w.To, end) })
	return sorted[i:]
}

// DaysFrom is the given day, if the calendar has it, and those after it.
func (c *Calendar) DaysFrom(day Day) []Day {
	i, _ := slices.BinarySearch(c.Days, day)
	return c.Days[i:]
}

// LastDay is the latest date on which the calendar excludes anything, with its spans seen from the given zone.
func (c *Calendar) LastDay(zone *time.Location) (last Day, ok bool) {
	if n := len(c.Days); n > 0 {
		last = c.Days[n-1]
	}
	if n := len(c.Spans); n > 0 {
		last = max(last, DayOf(time.Unix(c.Spans[n-1].To-1, 0).In(zone)))
	}
	return last, len(c.Days)+len(c.Spans) > 0
}

// Window is the Unix seconds from From up to To, which is left out.
type Window struct {
	From int64 `cbor:"1,keyasint,omitzero" since:"2"`
	To   int64 `cbor:"2,keyasint,omitzero" since:"2"`
}

// Holds reports whether the Unix second is within the window.
func (w Window) Holds(second int64) bool { return w.From <= second && second < w.To }

// endOfTime is the start of the year 10000, where all schedules end.
const endOfTime = 253402300800

// Check refuses a window that is empty, or is not in Unix seconds.
func (w Window) Check(field string) error {
	switch {
	case w.From <= 0 || w.To <= 0 || w.From >= endOfTime || w.To >= endOfTime:
		return Invalid(field, "from %d to %d: both must be in Unix seconds, between the years 1970 and 9999", w.From, w.To)
	case w.To <= w.From:
		return Invalid(field, "from %s to %s: it must end after it begins", UTCText(w.From), UTCText(w.To))
	}
	return nil
}

// UTCText writes a Unix second for a message.
func UTCText(second int64) string { return time.Unix(second, 0).UTC().Format(time.RFC3339) }

// Day is a date with no zone, counted from 1 January 1970.
type Day int32

const daySeconds = 24 * 60 * 60

// DayOf is the date that a clock in t's own zone shows.
func DayOf(t time.Time) Day {
	year, month, day := t.Date()
	return Day(time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix() / daySeconds)
}

// ParseDay reads a date as Day.String writes it.
func ParseDay(text string) (Day, error) {
	t, err := time.Parse(time.DateOnly, text)
	if err != nil || t.Unix() < 0 {
		return 0, Invalid("days", "%.40q is not a date from 1970 on, written as 2030-12-25", text)
	}
	return DayOf(t), nil
}

// Time is the day's start in UTC.
func (d Day) Time() time.Time { return time.Unix(int64(d)*daySeconds, 0).UTC() }

func (d Day) String() string { return d.Time().Format(time.DateOnly) }
