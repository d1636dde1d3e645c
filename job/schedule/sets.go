package schedule

import (
	"math"
	"time"
)

var setFields = [...]field{minuteField, hourField, mdayField, monthField, wdayField}

// NewSet makes the set for a field, named as in Error. It keeps exactly the values given; with -1 among
// them, the set matches like Any.
func NewSet[T ~int8 | ~int | ~int32 | ~int64](field string, values []T) (Set, error) {
	for _, f := range setFields {
		if f.name != field {
			continue
		}
		var set Set
		for _, value := range values {
			if err := f.check(int64(value)); err != nil {
				return 0, err
			}
			set |= 1 << (value + 1)
		}
		return set, nil
	}
	return 0, refuse(field, "is not one of a schedule's sets")
}

func (f field) check(value int64) error {
	if value != -1 && (value < int64(f.low) || value > int64(f.high)) {
		return refuse(f.name, "holds %d; values must be from %d to %d, or -1 for all", value, f.low, f.high)
	}
	return nil
}

// Values lists the set in ascending order. It is never nil.
func (s Set) Values() []int {
	values := mask(s).values()
	for i := range values {
		values[i]--
	}
	return values
}

func (s Sets) check() error {
	for i, set := range [...]Set{s.Minutes, s.Hours, s.MDays, s.Months, s.WDays} {
		if stray := mask(set>>1) &^ setFields[i].all(); stray != 0 {
			return setFields[i].check(int64(stray.lowest()))
		}
	}
	return nil
}

func (f field) maskOf(s Set) mask {
	if s&Any != 0 {
		return f.all()
	}
	return mask(s >> 1)
}

func (f field) setOf(m mask) Set {
	if m == f.all() {
		return Any
	}
	return Set(m << 1)
}

func (s Sets) pattern() pattern {
	if s.MDays == 0 || s.WDays == 0 {
		return pattern{}
	}
	p := pattern{
		seconds: 1, minutes: minuteField.maskOf(s.Minutes), hours: hourField.maskOf(s.Hours),
		mdays: mdayField.maskOf(s.MDays), months: monthField.maskOf(s.Months),
		eitherDay: (s.MDays|s.WDays)&Any == 0,
	}
	p.addWeekdays(wdayField.maskOf(s.WDays))
	return p
}

// WithSets is the Spec after a client that knows only sets has saved it. If the client sent back what
// Schedule.Sets showed it, cron text or a one-off time is kept.
func (s Spec) WithSets(sets Sets) Spec {
	if shown, err := Compile(s); err == nil && shown.Sets() == sets {
		return s
	}
	s.Cron, s.At, s.Sets = "", 0, sets
	return s
}

// Sets is the nearest that five sets come to the schedule. A Spec made of sets gets its own back.
func (s *Schedule) Sets() Sets {
	switch {
	case s.kind == periodic:
		return periodSets(s.period)
	case s.kind == once:
		t := time.Unix(s.spec.At, 0).In(s.zone)
		return Sets{Minutes: 2 << t.Minute(), Hours: 2 << t.Hour(), MDays: 2 << t.Day(), Months: 2 << t.Month(), WDays: Any}
	case s.spec.Cron != "":
		return s.pattern.sets()
	}
	return s.spec.Sets
}

// periodSets comes near to the period's rate. Sets cannot follow its phase, which ignores the zone.
func periodSets(period int64) Sets {
	steps := func(f field, unit int64) Set {
		var m mask
		for n := int64(f.low); n <= int64(f.high); n += max(period/unit, 1) {
			m |= 1 << n
		}
		return f.setOf(m)
	}
	return Sets{
		Minutes: steps(minuteField, minute), Hours: steps(hourField, hour), MDays: steps(mdayField, day),
		Months: steps(monthField, 30*day), WDays: Any,
	}
}

// sets covers every minute in which the pattern matches, and more where sets cannot be exact.
func (p *pattern) sets() Sets {
	mdays, wdays := p.possibleDates(), p.lastWeek
	for _, week := range p.weeks {
		wdays |= week
	}
	sets := Sets{
		Minutes: minuteField.setOf(p.minutes), Hours: hourField.setOf(p.hours), Months: monthField.setOf(p.months),
		MDays: mdayField.setOf(mdays), WDays: wdayField.setOf(wdays),
	}
	switch {
	case p.eitherDay:
		if sets.MDays == Any || sets.WDays == Any {
			sets.MDays, sets.WDays = Any, Any
		}
	case mdays.size()*7 < wdays.size()*31: // Sets cannot ask for both fields, so keep the stricter.
		sets.WDays = Any
	default:
		sets.MDays = Any
	}
	return sets
}

// Load is chronos's schedule load: firings per minute, taking every month as 31 days. It is 0 once the
// schedule has expired or its one time has passed.
func (s *Schedule) Load(now int64) float64 {
	const minutesPerYear = 12 * 31 * 24 * 60
	switch {
	case s.kind == never || s.Expired(now) || s.kind == once && now > s.spec.At:
		return 0
	case s.kind == once:
		return 1.0 / minutesPerYear
	case s.kind == periodic:
		return minute / float64(s.period)
	}
	load := float64(s.pattern.perDay()*s.pattern.months.size()) * s.pattern.daysPerMonth() / minutesPerYear
	if s.spec.Cron == "" {
		return math.Round(load*1e6) / 1e6 // As chronos stores it.
	}
	return load
}

func (p *pattern) daysPerMonth() float64 {
	dates := 0
	for weekday := range 7 {
		dates += p.dates(31, weekday).size()
	}
	byDate := float64(dates) / 7
	turns := (p.weeks[3] | p.lastWeek).size() + p.weeks[0].size() + p.weeks[1].size() + p.weeks[2].size()
	byWeekday := float64(turns) + float64(p.weeks[4].size())*3/7 // 31 days hold a fifth turn 3 times in 7.
	if p.eitherDay {
		return min(byDate+byWeekday, 31)
	}
	return byDate * byWeekday / 31
}
