package console

import (
	"fmt"
	"time"

	"carillon/job/schedule"
)

// clock is the present, as one viewer sees it.
type clock struct {
	now  time.Time
	zone *time.Location
}

// newClock falls back to UTC for a zone that is not known.
func newClock(now time.Time, name string) clock {
	zone, err := schedule.LoadZone(name)
	if err != nil || name == schedule.Local {
		zone = time.UTC
	}
	return clock{now.In(zone), zone}
}

// at is a time in Unix seconds, or nil for 0.
func (c clock) at(unix int64) *moment {
	if unix == 0 {
		return nil
	}
	return &moment{time.Unix(unix, 0).In(c.zone), c.now}
}

// exact writes a time in Unix seconds for an address, and 0 as nothing.
func (c clock) exact(unix int64) string {
	if unix == 0 {
		return ""
	}
	return c.at(unix).Machine()
}

// moment is a time to show.
type moment struct{ t, now time.Time }

func (m moment) Machine() string { return m.t.Format(time.RFC3339) }
func (m moment) Full() string    { return m.t.Format("Mon 2 Jan 2006, 15:04:05 MST") }

// Short leaves out the year and the day if they are the present ones.
func (m moment) Short() string {
	switch {
	case m.t.Year() != m.now.Year():
		return m.t.Format("2 Jan 2006, 15:04:05")
	case m.t.YearDay() != m.now.YearDay():
		return m.t.Format("2 Jan, 15:04:05")
	}
	return m.t.Format(time.TimeOnly)
}

// Relative is as in "in 5 min" or "2 h ago".
func (m moment) Relative() string {
	seconds := m.t.Unix() - m.now.Unix()
	var text string
	switch n := max(seconds, -seconds); {
	case n == 0:
		return "now"
	case n < 60:
		text = fmt.Sprintf("%d s", n)
	case n < 3600:
		text = fmt.Sprintf("%d min", n/60)
	case n < 48*3600:
		text = fmt.Sprintf("%d h", (n+1800)/3600)
	default:
		text = plural((n+43200)/86400, "day")
	}
	if seconds > 0 {
		return "in " + text
	}
	return text + " ago"
}
