package ics

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	ical "github.com/arran4/golang-ical"

	"carillon/job"
	"carillon/job/schedule"
)

// event is one VEVENT.
type event struct{ *ical.VEvent }

func (e event) text(name ical.ComponentProperty) string {
	if p := e.GetProperty(name); p != nil {
		return p.Value
	}
	return ""
}

func parameter(p *ical.IANAProperty, name string) string {
	for key, values := range p.ICalParameters {
		if strings.EqualFold(key, name) {
			return strings.Join(values, ",")
		}
	}
	return ""
}

func (e event) cancelled() bool { return strings.EqualFold(e.text("STATUS"), "CANCELLED") }
func (e event) repeats() bool {
	return (e.HasProperty("RRULE") || e.HasProperty("RDATE")) && !e.HasProperty("RECURRENCE-ID")
}

// sequence is the number of the event's version. One that cannot be read counts as the first.
func (e event) sequence() int {
	n, _ := strconv.Atoi(e.text("SEQUENCE"))
	return max(n, 0)
}

// moment is a date, or a time in a zone. The library's own readers are not used, since they put a time that
// names no zone in this machine's.
type moment struct {
	// wall is what the zone's clocks show, as if that were UTC. So adding days to it ignores clock changes.
	wall   time.Time
	zone   *time.Location
	allDay bool
}

// unix follows RFC 5545, 3.3.5: a time that clocks show twice is the first, and one that they skip is read with
// the offset from before. Package time promises neither.
func (m moment) unix() int64 {
	offsetAt := func(second int64) int64 {
		_, offset := time.Unix(second, 0).In(m.zone).Zone()
		return int64(offset)
	}
	const day = 24 * 60 * 60
	wall := m.wall.Unix()
	before, after := offsetAt(wall-day), offsetAt(wall+day)
	if offsetAt(wall-before) != before && offsetAt(wall-after) == after {
		return wall - after
	}
	return wall - before
}

// in is the same instant by the clocks of another zone.
func (m moment) in(zone *time.Location) moment {
	if zone == m.zone {
		return m
	}
	_, offset := time.Unix(m.unix(), 0).In(zone).Zone()
	return moment{wall: time.Unix(m.unix()+int64(offset), 0).UTC(), zone: zone}
}

// readMoment reads one of a property's values. usual is the zone for a time that names none, or nil.
func readMoment(p *ical.IANAProperty, value string, usual *time.Location) (moment, error) {
	text, inUTC := strings.CutSuffix(strings.ToUpper(strings.TrimSpace(value)), "Z")
	if date, err := time.Parse("20060102", text); err == nil {
		return moment{wall: date, zone: time.UTC, allDay: true}, nil
	}
	wall, err := time.Parse("20060102T150405", text)
	m, name := moment{wall: wall, zone: usual}, parameter(p, "TZID")
	switch {
	case err != nil:
		return m, fmt.Errorf("%s: %.40q is neither a date such as 20301225 nor a time such as 20301225T220000Z", p.IANAToken, value)
	case inUTC:
		m.zone = time.UTC
	case name != "":
		if m.zone = zoneNamed(name); m.zone == nil {
			return m, fmt.Errorf("%s: the time zone %.60q has no IANA or Windows name; export the file in UTC", p.IANAToken, name)
		}
	case usual == nil:
		return m, fmt.Errorf("%s %w", p.IANAToken, ErrNoZone)
	}
	return m, nil
}

// zoneNamed goes by the name and this machine's zone data, which know of later changes than a file's own
// VTIMEZONE. Some programs put a path before the name, as in /mozilla.org/20050126_1/Europe/Berlin.
func zoneNamed(name string) *time.Location {
	if zone := ical.WindowsTimezoneToIANA(name); zone != nil {
		return zone
	}
	for hasPath, more := strings.HasPrefix(name, "/"), true; more; {
		if zone, err := schedule.LoadZone(name); err == nil && name != schedule.Local {
			return zone
		}
		_, name, more = strings.Cut(name, "/")
		more = more && hasPath
	}
	return nil
}

func (e event) start(usual *time.Location) (moment, error) {
	starts := e.GetProperties("DTSTART")
	if len(starts) != 1 {
		return moment{}, errors.New("it must have one DTSTART")
	}
	p := starts[0]
	// Outlook writes some all-day events as times from midnight to midnight.
	if date, atMidnight := strings.CutSuffix(p.Value, "T000000"); atMidnight && strings.EqualFold(e.text("X-MICROSOFT-CDO-ALLDAYEVENT"), "TRUE") {
		return readMoment(p, date, usual)
	}
	return readMoment(p, p.Value, usual)
}

// readLike reads a further time of the event that begins at start. Beside a date, only its date counts.
func readLike(start moment, p *ical.IANAProperty, value string) (moment, error) {
	if !start.allDay {
		return readMoment(p, value, start.zone)
	}
	date, clock, timed := strings.Cut(strings.TrimSpace(value), "T")
	if timed && strings.TrimSuffix(clock, "Z") != "000000" {
		return moment{}, fmt.Errorf("%s has a time of day, but DTSTART has none", p.IANAToken)
	}
	return readMoment(p, date, start.zone)
}

// extent is how long an event lasts: some days by the calendar, and then some elapsed time.
type extent struct {
	days  int
	exact time.Duration
}

func (x extent) after(start moment) int64 {
	start.wall = start.wall.AddDate(0, 0, x.days)
	return start.unix() + int64(x.exact/time.Second)
}

func (e event) length(start moment) (x extent, err error) {
	switch p := e.GetProperty("DTEND"); {
	case p != nil:
		x, err = lengthUntil(start, p)
	case e.HasProperty("DURATION"):
		x, err = readDuration(e.text("DURATION"))
	}
	if err != nil || !start.allDay {
		return x, err
	}
	const day = 24 * time.Hour
	if x.exact%day != 0 {
		return x, errors.New("it starts with a date, so it must last whole days")
	}
	// Feeds often end a one-day event on the day itself, though the end is meant to be left out.
	return extent{days: max(x.days+int(x.exact/day), 1)}, nil
}

func lengthUntil(start moment, p *ical.IANAProperty) (extent, error) {
	end, err := readLike(start, p, p.Value)
	switch {
	case err != nil:
		return extent{}, err
	case end.allDay != start.allDay:
		return extent{}, errors.New("DTSTART has a time of day, but DTEND has none")
	case end.unix() < start.unix():
		return extent{}, errors.New("it ends before it starts")
	case start.allDay:
		return extent{days: int(job.DayOf(end.wall) - job.DayOf(start.wall))}, nil
	case end.wall.Year()-start.wall.Year() > 200: // A time.Duration ends at 292.
		return extent{}, errors.New("it lasts over 200 years")
	}
	return extent{exact: time.Duration(end.unix()-start.unix()) * time.Second}, nil
}

var durationSyntax = regexp.MustCompile(`^\+?P(?:(\d{1,4})W)?(?:(\d{1,5})D)?(?:T(?:(\d{1,6})H)?(?:(\d{1,7})M)?(?:(\d{1,9})S)?)?$`)

func readDuration(text string) (extent, error) {
	groups := durationSyntax.FindStringSubmatch(strings.ToUpper(text))
	if groups == nil {
		return extent{}, fmt.Errorf("DURATION: %.40q is not a length such as PT2H or P1D", text)
	}
	var n [5]int
	for i := range n {
		n[i], _ = strconv.Atoi("0" + groups[i+1]) // The pattern lets only a few digits through.
	}
	return extent{7*n[0] + n[1], time.Duration(n[2])*time.Hour + time.Duration(n[3])*time.Minute + time.Duration(n[4])*time.Second}, nil
}
