package schedule

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

const dateLayout = "15:04:05 on 2 January 2006"

// Describe puts the schedule in plain English. Times are in its zone, which is not named.
func (s *Schedule) Describe() string {
	var text string
	switch {
	case s.kind == never || s.kind == once && s.spec.At > s.end:
		return "Never"
	case s.kind == once:
		return "Once, at " + describeTime(time.Unix(s.spec.At, 0).In(s.zone))
	case s.kind == periodic:
		text = describePeriod(s.period)
	default:
		text = s.pattern.describe()
	}
	if s.spec.ExpiresAt != 0 {
		text += ", until " + describeTime(time.Unix(s.end, 0).In(s.zone))
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

func describeTime(t time.Time) string {
	return strings.Replace(t.Format(dateLayout), ":00 on", " on", 1)
}

func describePeriod(period int64) string {
	var parts []string
	for _, unit := range []struct {
		noun    string
		seconds int64
	}{{"day", day}, {"hour", hour}, {"minute", minute}, {"second", 1}} {
		if n := int(period / unit.seconds); n > 0 {
			parts = append(parts, strconv.Itoa(n)+" "+plural(unit.noun, n))
		}
		period %= unit.seconds
	}
	if len(parts) == 1 {
		return "every " + strings.TrimPrefix(parts[0], "1 ")
	}
	return "every " + join(parts)
}

func (p *pattern) describe() string {
	text, listed := p.describeTimes()
	days := p.describeDays()
	switch {
	case days != "":
		text += " on " + days
	case listed:
		text += " every day"
	}
	months := list(p.months, func(n int) string { return time.Month(n).String() })
	ofTheMonth := strings.HasSuffix(text, " of the month")
	switch {
	case p.months == monthField.all():
		return text
	case p.eitherDay && days != "":
		return text + ", in " + months
	case ofTheMonth:
		return strings.TrimSuffix(text, "the month") + months
	}
	return text + " in " + months
}

// describeTimes also reports whether it gave a list of clock times.
func (p *pattern) describeTimes() (text string, listed bool) {
	const mostListed = 6
	allHours := p.hours == hourField.all()
	hourStep := hourField.step(p.hours)
	switch {
	case p.seconds == 1 && p.minutes == 1 && hourStep > 0 && hourStep <= 6:
		return every(hourStep, "hour"), false
	case p.perDay() <= mostListed:
		times := make([]string, p.perDay())
		for rank := range times {
			times[rank] = time.Unix(p.clock(rank), 0).UTC().Format(time.TimeOnly)
			if p.seconds == 1 {
				times[rank] = strings.TrimSuffix(times[rank], ":00")
			}
		}
		return "at " + join(times), true
	case p.seconds == 1 && p.minutes == 1:
		return "on the hour at " + list(p.hours, func(n int) string { return fmt.Sprintf("%02d:00", n) }), false
	}
	text, open := p.describeWithinHour()
	switch {
	case allHours && open:
		return text + " of every hour", false
	case allHours:
		return text, false
	case open && hourStep > 0:
		return text + " of every " + ordinal(hourStep) + " hour", false
	case open:
		text += " of each hour"
	}
	var spans []string
	for _, r := range runs(p.hours) {
		spans = append(spans, fmt.Sprintf("from %02d:00 to %02d:59", r.first, r.last))
	}
	return text + " " + join(spans), false
}

// describeWithinHour also reports whether its text ends with minutes, and so asks "of which hour?".
func (p *pattern) describeWithinHour() (text string, open bool) {
	secondStep, minuteStep := secondField.step(p.seconds), minuteField.step(p.minutes)
	minutes := minuteField.numbers(p.minutes)
	switch {
	case p.seconds == 1 && minuteStep > 0:
		return every(minuteStep, "minute"), false
	case p.seconds == 1:
		return "at " + minutes, true
	case secondStep > 0 && minuteStep == 1:
		return every(secondStep, "second"), false
	case secondStep > 0:
		return every(secondStep, "second") + " during " + minutes, true
	}
	text = "at " + secondField.numbers(p.seconds) + " of "
	switch minuteStep {
	case 0:
		return text + minutes, true
	case 1:
		return text + "every minute", false
	}
	return text + "every " + ordinal(minuteStep) + " minute", false
}

// describeDays is empty for every day.
func (p *pattern) describeDays() string {
	allDates, allWeekdays := p.mdays == mdayField.all(), p.wdays() == wdayField.all()
	switch {
	case allDates && allWeekdays, p.eitherDay && (allDates || allWeekdays):
		return ""
	case allDates:
		return join(p.weekdayPhrases())
	}
	dates := phrases(p.mdays, ordinal)
	for _, mday := range p.nearWorkdays.values() {
		dates = append(dates, "weekday nearest the "+ordinal(mday))
	}
	if p.lastWorkday {
		dates = append(dates, "last weekday")
	}
	if p.lastDay {
		dates = append(dates, "last day")
	}
	text := "the " + join(dates) + " of the month"
	switch {
	case allWeekdays:
		return text
	case p.eitherDay:
		return text + " and on " + join(p.weekdayPhrases())
	}
	return text + " if it is " + strings.Join(p.weekdayPhrases(), " or ")
}

func (p *pattern) weekdayPhrases() []string {
	name := func(n int) string { return time.Weekday(n % 7).String() }
	weekly := p.wdays()
	var turns []string
	for i, wdays := range append(p.weeks[:], p.lastWeek) {
		for _, wday := range (wdays &^ weekly).values() {
			turns = append(turns, "the "+[...]string{"first", "second", "third", "fourth", "fifth", "last"}[i]+" "+name(wday))
		}
	}
	if len(turns) > 0 {
		turns[len(turns)-1] += " of the month"
	}
	if weekly.has(0) && weekly.has(6) { // Keep the weekend together.
		weekly ^= 1 | 1<<7
	}
	return append(phrases(weekly, name), turns...)
}

// step is n if m is every nth value of the field, evenly spaced all the way round, and otherwise 0.
func (f field) step(m mask) int {
	size := f.high + 1
	if m.size() < 2 || size%m.size() != 0 {
		return 0
	}
	step := size / m.size()
	for n := 0; n < size; n += step {
		if !m.has(n) {
			return 0
		}
	}
	return step
}

func (f field) numbers(m mask) string { return plural(f.noun, m.size()) + " " + list(m, strconv.Itoa) }

type run struct{ first, last int }

func runs(m mask) []run {
	var runs []run
	for _, n := range m.values() {
		if len(runs) > 0 && runs[len(runs)-1].last == n-1 {
			runs[len(runs)-1].last = n
		} else {
			runs = append(runs, run{n, n})
		}
	}
	return runs
}

func phrases(m mask, name func(int) string) []string {
	var parts []string
	for _, r := range runs(m) {
		switch r.last - r.first {
		case 0:
			parts = append(parts, name(r.first))
		case 1:
			parts = append(parts, name(r.first), name(r.last))
		default:
			parts = append(parts, name(r.first)+" to "+name(r.last))
		}
	}
	return parts
}

func list(m mask, name func(int) string) string { return join(phrases(m, name)) }

func join(parts []string) string {
	if last := len(parts) - 1; last > 0 {
		return strings.Join(parts[:last], ", ") + " and " + parts[last]
	}
	return strings.Join(parts, "")
}

func every(n int, noun string) string {
	if n == 1 {
		return "every " + noun
	}
	return fmt.Sprintf("every %d %ss", n, noun)
}

func plural(noun string, n int) string {
	if n == 1 {
		return noun
	}
	return noun + "s"
}

func ordinal(n int) string {
	if n%10 >= 1 && n%10 <= 3 && n/10 != 1 {
		return strconv.Itoa(n) + [...]string{"st", "nd", "rd"}[n%10-1]
	}
	return strconv.Itoa(n) + "th"
}
