package ics

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	ical "github.com/arran4/golang-ical"
	"github.com/teambition/rrule-go"

	"carillon/job"
)

// maxRepeats bounds how many of a rule's repeats are walked through, past ones too.
const maxRepeats = 200_000

// occurrences lists when the event starts. Its rules count between from and to, and cut says that they go on.
// changed are the repeats that other events stand for.
func (e event) occurrences(start moment, changed []*ical.IANAProperty, from, to time.Time) (starts []moment, cut bool, _ error) {
	if e.HasProperty("EXRULE") {
		return nil, false, errors.New("it has an EXRULE, which RFC 5545 has dropped; list its dates as EXDATE")
	}
	starts, err := readLists(start, e.GetProperties("RDATE"))
	if err != nil {
		return nil, false, err
	}
	if slices.ContainsFunc(starts, func(m moment) bool { return m.allDay != start.allDay }) {
		return nil, false, errors.New("DTSTART has a time of day, but RDATE has none")
	}
	rules := e.GetProperties("RRULE")
	if len(rules) == 0 || start.unix() >= from.Unix() {
		starts = append(starts, start)
	}
	for _, p := range rules {
		repeats, more, err := expand(p, start, from, to)
		if err != nil {
			return nil, false, fmt.Errorf("RRULE: %w", err)
		}
		starts, cut = append(starts, repeats...), cut || more
	}
	leftOut, err := readLists(start, append(e.GetProperties("EXDATE"), changed...))
	return without(starts, leftOut), cut, err
}

func readLists(start moment, properties []*ical.IANAProperty) (all []moment, _ error) {
	for _, p := range properties {
		if strings.EqualFold(parameter(p, "VALUE"), "PERIOD") {
			return nil, fmt.Errorf("%s lists periods, which are not read; make each an event", p.IANAToken)
		}
		for value := range strings.SplitSeq(p.Value, ",") {
			m, err := readLike(start, p, value)
			if err != nil {
				return nil, err
			}
			all = append(all, m)
		}
	}
	return all, nil
}

// without drops the starts that are listed, or whose date is.
func without(starts, leftOut []moment) []moment {
	days, instants := map[job.Day]bool{}, map[int64]bool{}
	for _, m := range leftOut {
		if m.allDay {
			days[job.DayOf(m.wall)] = true
		} else {
			instants[m.unix()] = true
		}
	}
	return slices.DeleteFunc(starts, func(m moment) bool { return days[job.DayOf(m.wall)] || instants[m.unix()] })
}

// expand lists a rule's repeats after start. The library is given wall times, so it never meets a clock change.
func expand(p *ical.IANAProperty, start moment, from, to time.Time) (repeats []moment, cut bool, _ error) {
	rule, err := readRule(p, start)
	if err != nil {
		return nil, false, err
	}
	next := rule.Iterator()
	for range maxRepeats {
		wall, ok := next()
		m := moment{wall: wall, zone: start.zone, allDay: start.allDay}
		switch {
		case !ok || m.unix() >= to.Unix():
			return repeats, ok, nil
		case m.unix() >= from.Unix() && wall.After(start.wall):
			repeats = append(repeats, m)
		}
	}
	return nil, false, fmt.Errorf("it repeats more than %d times", maxRepeats)
}

func readRule(p *ical.IANAProperty, start moment) (*rrule.RRule, error) {
	text := strings.TrimSuffix(strings.ToUpper(p.Value), ";")
	options, err := rrule.StrToROption(text)
	if err != nil {
		return nil, fmt.Errorf("%.80q cannot be read: %s", p.Value, job.Clip(err.Error(), 100))
	}
	// Without an end, the library stops 292 years after the start, which some programs put in 1601.
	options.Dtstart, options.Until = start.wall, time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
	for part := range strings.SplitSeq(text, ";") {
		switch name, value, _ := strings.Cut(part, "="); {
		case name == "UNTIL":
			if options.Until, err = readUntil(value, start); err != nil {
				return nil, err
			}
		case name == "COUNT" && options.Count < 1, name == "INTERVAL" && (options.Interval < 1 || options.Interval > 10_000):
			return nil, fmt.Errorf("%.40s is out of range", part)
		}
	}
	if start.allDay { // The RFC has these ignored beside a date.
		options.Byhour, options.Byminute, options.Bysecond = nil, nil, nil
	}
	if err := checkRule(options); err != nil {
		return nil, err
	}
	return rrule.NewRRule(*options)
}

// readUntil gives the last wall time that may repeat.
func readUntil(value string, start moment) (time.Time, error) {
	end, err := readMoment(&ical.IANAProperty{BaseProperty: ical.BaseProperty{IANAToken: "UNTIL"}}, value, start.zone)
	if err != nil {
		return time.Time{}, err
	}
	if end.allDay {
		return end.wall.Add(24*time.Hour - time.Second), nil
	}
	return end.in(start.zone).wall, nil
}

// checkRule refuses the rules that the library would misread, or never finish.
func checkRule(options *rrule.ROption) error {
	if options.Freq > rrule.DAILY {
		return errors.New("it repeats more often than daily; write FREQ=DAILY with BYHOUR")
	}
	if len(options.Byeaster) > 0 {
		return errors.New("BYEASTER is not part of RFC 5545")
	}
	most, numbered := 5, 0
	if options.Freq == rrule.YEARLY && len(options.Bymonth) == 0 {
		most = 52
	}
	for _, day := range options.Byweekday {
		if day.N() != 0 {
			numbered++
		}
		if day.N() > most || day.N() < -most {
			return fmt.Errorf("BYDAY=%s is out of range", day)
		}
	}
	if numbered > 0 && (numbered < len(options.Byweekday) || options.Freq > rrule.MONTHLY) {
		return errors.New("a numbered BYDAY needs a monthly or yearly rule, and cannot stand beside a plain one")
	}
	return nil
}
