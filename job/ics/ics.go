// Package ics turns an iCalendar file (RFC 5545) into a calendar's days and spans. An all-day event gives days,
// and a timed one a span. What it cannot read as it was meant, it refuses.
package ics

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	ical "github.com/arran4/golang-ical"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"carillon/job"
)

// MaxSize bounds a file, in bytes.
const MaxSize = 16 << 20

// Options say what a file may leave open.
type Options struct {
	// Zone is for times that name none. If it is nil, the file's X-WR-TIMEZONE is taken, or they are refused.
	Zone *time.Location
	// From and To bound the repeats of an event. An event that does not repeat is taken whenever it is.
	From, To time.Time
}

// Contents is what a file excludes.
type Contents struct {
	Days  []job.Day
	Spans []job.Window
	// Cut is set if an event goes on repeating after Options.To.
	Cut bool
	// Empty names the events that take no time, and so exclude nothing.
	Empty []string
}

// ErrNoZone is within the error for a time that could be in any zone.
var ErrNoZone = errors.New("names no time zone")

// Read takes in every event that is not cancelled. The days and spans are in no order, and may overlap.
func Read(data []byte, opts Options) (Contents, error) {
	file, err := parse(data)
	if err != nil {
		return Contents{}, err
	}
	r := reader{Options: opts, days: map[job.Day]bool{}}
	for _, p := range file.CalendarProperties {
		switch {
		case p.IANAToken == "METHOD" && strings.EqualFold(p.Value, "CANCEL"):
			return Contents{}, errors.New("it only cancels events (METHOD:CANCEL)")
		case p.IANAToken == "CALSCALE" && !strings.EqualFold(p.Value, "GREGORIAN"):
			return Contents{}, fmt.Errorf("its CALSCALE is %.40q; only GREGORIAN is read", p.Value)
		case p.IANAToken == "X-WR-TIMEZONE" && r.Zone == nil:
			r.Zone = zoneNamed(p.Value)
		}
	}
	for _, series := range seriesOf(file.Events()) {
		if err := r.addSeries(series); err != nil {
			return Contents{}, err
		}
	}
	return r.found, nil
}

// parse reads names in any case, as the RFC asks. It also notices a file that was cut short, which the library does not.
func parse(data []byte) (*ical.Calendar, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("it is larger than %d MiB", MaxSize>>20)
	}
	ended := false
	tidy := func(line ical.ContentLine) (*ical.BaseProperty, error) {
		if strings.TrimSpace(string(line)) == "" {
			return nil, nil
		}
		p, err := ical.ParseProperty(line)
		if err != nil {
			return nil, err
		}
		p.IANAToken, p.Value = strings.ToUpper(p.IANAToken), strings.TrimSpace(p.Value)
		if p.IANAToken == "BEGIN" || p.IANAToken == "END" {
			p.Value = strings.ToUpper(p.Value)
		}
		ended = p.IANAToken == "END" && p.Value == "VCALENDAR"
		return p, nil
	}
	text := transform.NewReader(bytes.NewReader(data), unicode.BOMOverride(transform.Nop))
	file, err := ical.ParseCalendarWithOptions(text, ical.WithPropertyParser(tidy), ical.WithUnknownPropertyHandler(ical.AcceptUnknownPropertyHandler))
	switch {
	case err != nil:
		return nil, fmt.Errorf("it is not an iCalendar file, or is damaged: %s", job.Clip(err.Error(), 200))
	case len(file.Events()) == 0:
		return nil, errors.New("it has no events")
	case !ended:
		return nil, errors.New("it does not end with END:VCALENDAR, so some of it may be missing")
	}
	return file, nil
}

// seriesOf groups the events by their UID. A series is an event with the changes to single ones of its repeats.
func seriesOf(events []*ical.VEvent) (all [][]event) {
	places := map[string]int{}
	for _, raw := range events {
		e := event{raw}
		uid := e.text("UID")
		if i, known := places[uid]; known && uid != "" {
			all[i] = append(all[i], e)
		} else {
			places[uid], all = len(all), append(all, []event{e})
		}
	}
	return all
}

// reader collects what the events of one file exclude.
type reader struct {
	Options
	found Contents
	days  map[job.Day]bool
}

func (r *reader) addSeries(series []event) error {
	newest := map[string]int{} // A file may hold older versions of an event too.
	for _, e := range series {
		newest[e.text("RECURRENCE-ID")] = max(newest[e.text("RECURRENCE-ID")], e.sequence())
	}
	var changed []*ical.IANAProperty
	var wanted []event
	for _, e := range series {
		id := e.GetProperty("RECURRENCE-ID")
		switch {
		case e.sequence() < newest[e.text("RECURRENCE-ID")]:
			continue
		case id != nil && parameter(id, "RANGE") != "":
			return e.blame(errors.New("it changes a range of repeats (RECURRENCE-ID with RANGE), which is not read"))
		case id != nil:
			changed = append(changed, id)
		}
		wanted = append(wanted, e)
	}
	// Some feeds give unrelated events one UID, so only an event that repeats takes others with it.
	if slices.ContainsFunc(wanted, func(e event) bool { return e.cancelled() && e.repeats() }) {
		return nil
	}
	for _, e := range slices.DeleteFunc(wanted, event.cancelled) {
		if err := r.addEvent(e, changed); err != nil {
			return e.blame(err)
		}
	}
	return nil
}

// addEvent adds the event's occurrences, but for those that other events of its series have taken over.
func (r *reader) addEvent(e event, changed []*ical.IANAProperty) error {
	start, err := e.start(r.Zone)
	if err != nil {
		return err
	}
	length, err := e.length(start)
	if err != nil {
		return err
	}
	if length == (extent{}) {
		r.found.Empty = append(r.found.Empty, e.title())
		return nil
	}
	if e.HasProperty("RECURRENCE-ID") {
		return r.add(start, length)
	}
	starts, cut, err := e.occurrences(start, changed, r.From.AddDate(0, 0, -length.days).Add(-length.exact), r.To)
	r.found.Cut = r.found.Cut || cut
	for i := 0; i < len(starts) && err == nil; i++ {
		err = r.add(starts[i], length)
	}
	return err
}

// add leaves out what lies before 1970, when nothing can have been planned.
func (r *reader) add(start moment, length extent) error {
	if !start.allDay {
		span := job.Window{From: max(start.unix(), 1), To: length.after(start)}
		if span.To > span.From {
			r.found.Spans = append(r.found.Spans, span)
		}
		return checkCount(len(r.found.Spans), job.MaxCalendarSpans, "spans")
	}
	first := job.DayOf(start.wall)
	for day := max(first, 0); day < first+job.Day(length.days) && len(r.days) <= job.MaxCalendarDays; day++ {
		if !r.days[day] {
			r.days[day], r.found.Days = true, append(r.found.Days, day)
		}
	}
	return checkCount(len(r.days), job.MaxCalendarDays, "days")
}

func checkCount(n, most int, what string) error {
	if n > most {
		return fmt.Errorf("it takes the calendar over its limit of %d %s", most, what)
	}
	return nil
}

func (e event) title() string {
	return fmt.Sprintf("%.60q", cmp.Or(e.text("SUMMARY"), e.text("UID"), e.text("DTSTART")))
}

func (e event) blame(err error) error { return fmt.Errorf("the event %s: %w", e.title(), err) }
