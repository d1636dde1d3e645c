package job

import (
	"fmt"
	"strings"
	"time"
)

// rangeMark stands between the ends of a span, or of a row of days.
const rangeMark = ".."

// ParseTime reads an RFC 3339 time, or one without an offset in the given zone.
func ParseTime(text string, zone *time.Location) (time.Time, error) {
	tidy := strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if at, err := time.ParseInLocation(layout, tidy, zone); err == nil {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a time such as '2030-01-31 09:00' or 2030-01-31T09:00:00Z", text)
}

// ParseDays reads a list as people type it: dates, and rows such as 2030-12-24..2030-12-26 that include both ends.
func ParseDays(text string) (days []Day, _ error) {
	text = strings.Join(strings.Fields(strings.ReplaceAll(text, ",", " ")), " ")
	text = strings.NewReplacer(" "+rangeMark+" ", rangeMark, " "+rangeMark, rangeMark, rangeMark+" ", rangeMark).Replace(text)
	for item := range strings.FieldsSeq(text) {
		from, to, isRow := strings.Cut(item, rangeMark)
		if !isRow {
			to = from
		}
		first, firstErr := ParseDay(from)
		last, lastErr := ParseDay(to)
		switch err := First(firstErr, lastErr); {
		case err != nil:
			return nil, err
		case last < first:
			return nil, Invalid("days", "%s ends before it begins", item)
		case len(days)+int(last-first) >= MaxCalendarDays:
			return nil, Invalid("days", "has more than %d days, which is the limit", MaxCalendarDays)
		}
		for day := first; day <= last; day++ {
			days = append(days, day)
		}
	}
	return days, nil
}

// FormatDays writes sorted days as ParseDays reads them, with one item for each row of consecutive ones.
func FormatDays(days []Day) (items []string) {
	for len(days) > 0 {
		n := 1
		for n < len(days) && days[n] == days[n-1]+1 {
			n++
		}
		item := days[0].String()
		if n > 1 {
			item += rangeMark + days[n-1].String()
		}
		items, days = append(items, item), days[n:]
	}
	return items
}

// ParseWindow reads two times with ".." between them. One without an offset is in the given zone.
func ParseWindow(text string, zone *time.Location) (Window, error) {
	from, to, found := strings.Cut(text, rangeMark)
	if !found {
		return Window{}, Invalid("spans", "%.60q is not a span such as '2030-01-31 22:00..2030-02-01 02:00'", text)
	}
	first, firstErr := ParseTime(from, zone)
	last, lastErr := ParseTime(to, zone)
	if err := First(firstErr, lastErr); err != nil {
		return Window{}, Invalid("spans", "%v", err)
	}
	w := Window{first.Unix(), last.Unix()}
	return w, w.Check("spans")
}

// Format writes the window as ParseWindow reads it in any zone.
func (w Window) Format(zone *time.Location) string {
	write := func(second int64) string {
		t := time.Unix(second, 0).In(zone)
		if t.Second() == 0 {
			return t.Format("2006-01-02 15:04Z07:00")
		}
		return t.Format("2006-01-02 15:04:05Z07:00")
	}
	return write(w.From) + " " + rangeMark + " " + write(w.To)
}

// FormatSpans writes each of the calendar's spans on a line.
func (c *Calendar) FormatSpans(zone *time.Location) string {
	lines := make([]string, len(c.Spans))
	for i, span := range c.Spans {
		lines[i] = span.Format(zone)
	}
	return strings.Join(lines, "\n")
}
