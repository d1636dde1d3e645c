package schedule

import (
	"math/bits"
	"time"
)

const (
	minute = 60
	hour   = 60 * minute
	day    = 24 * hour
	// The calendar that schedules cover, as wall times: the years 1 to 9999.
	dawn    = -62135596800
	horizon = 253402300800
)

// mask is a set of small numbers: bit n stands for n.
type mask uint64

func maskOf(low, high int) mask { return 1<<(high+1) - 1<<low }

func (m mask) has(n int) bool  { return m>>n&1 != 0 }
func (m mask) size() int       { return bits.OnesCount64(uint64(m)) }
func (m mask) below(n int) int { return (m & (1<<n - 1)).size() }
func (m mask) lowest() int     { return bits.TrailingZeros64(uint64(m)) }
func (m mask) highest() int    { return bits.Len64(uint64(m)) - 1 }

// nth is the member that has n members below it.
func (m mask) nth(n int) int {
	for range n {
		m &= m - 1
	}
	return m.lowest()
}

func (m mask) values() []int {
	values := make([]int, 0, m.size())
	for ; m != 0; m &= m - 1 {
		values = append(values, m.lowest())
	}
	return values
}

// pattern matches wall times. A wall time is a clock reading counted in seconds as if it were UTC, so
// every day has 86,400 of them and nothing here knows of zones.
type pattern struct {
	seconds, minutes, hours, months mask

	mdays   mask
	lastDay bool
	// A workday is Monday to Friday. nearWorkdays holds the dates whose nearest workday matches.
	nearWorkdays mask
	lastWorkday  bool
	// weeks[n] holds the weekdays that match on their (n+1)th turn in a month.
	weeks     [5]mask
	lastWeek  mask
	eitherDay bool // A day needs to match only one of the two day fields.
}

// wdays is the weekdays that match in every week.
func (p *pattern) wdays() mask {
	return p.weeks[0] & p.weeks[1] & p.weeks[2] & p.weeks[3] & p.weeks[4]
}

func (p *pattern) addWeekdays(wdays mask) {
	for n := range p.weeks {
		p.weeks[n] |= wdays
	}
}

// month is one month of the calendar.
type month struct {
	year   int
	number time.Month
	start  int64 // A wall time.
}

func monthOf(wall int64) month {
	year, number, mday := time.Unix(wall, 0).UTC().Date()
	return month{year, number, (floorDiv(wall, day) - int64(mday-1)) * day}
}

var monthLengths = [...]int{0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}

func (m month) length() int {
	if m.number == time.February && m.year%4 == 0 && (m.year%100 != 0 || m.year%400 == 0) {
		return 29
	}
	return monthLengths[m.number]
}

func (m month) next() month {
	return month{m.year + int(m.number/12), m.number%12 + 1, m.start + int64(m.length())*day}
}

func (m month) midnight(mday int) int64 { return m.start + int64(mday-1)*day }

// daysIn is the days of m that match.
func (p *pattern) daysIn(m month) mask {
	if !p.months.has(int(m.number)) {
		return 0
	}
	return p.days(m.length(), int(time.Unix(m.start, 0).UTC().Weekday()))
}

// days is the days that match in a month of this length that starts on this weekday.
func (p *pattern) days(length, firstWeekday int) mask {
	// week lays weekdays over the seven days that begin at mday.
	week := func(wdays mask, mday int) mask {
		return (wdays | wdays<<7) >> ((firstWeekday + mday - 1) % 7) & 0x7f << mday
	}
	byWeekday := week(p.lastWeek, length-6)
	for n, wdays := range p.weeks {
		byWeekday |= week(wdays, 1+7*n)
	}
	byDate := p.dates(length, firstWeekday)
	if p.eitherDay {
		return (byDate | byWeekday) & maskOf(1, length)
	}
	return byDate & byWeekday & maskOf(1, length)
}

// dates is days for the day field alone. It may hold dates past the month's end.
func (p *pattern) dates(length, firstWeekday int) mask {
	dates, near := p.mdays, p.nearWorkdays&maskOf(1, length)
	if p.lastDay {
		dates |= 1 << length
	}
	if p.lastWorkday {
		near |= 1 << length
	}
	for ; near != 0; near &= near - 1 {
		dates |= 1 << nearestWorkday(near.lowest(), length, firstWeekday)
	}
	return dates
}

// nearestWorkday never leaves the month.
func nearestWorkday(mday, length, firstWeekday int) int {
	switch wday := time.Weekday((firstWeekday + mday - 1) % 7); {
	case wday == time.Saturday && mday == 1:
		return mday + 2
	case wday == time.Saturday:
		return mday - 1
	case wday == time.Sunday && mday == length:
		return mday - 2
	case wday == time.Sunday:
		return mday + 1
	}
	return mday
}

// possibleDates is each date that the day field matches in some year.
func (p *pattern) possibleDates() mask {
	dates := p.mdays
	if !p.lastDay && !p.lastWorkday && p.nearWorkdays == 0 {
		return dates
	}
	for _, number := range p.months.values() {
		for weekday := range 7 {
			dates |= p.dates(monthLengths[number], weekday)
			if number == 2 {
				dates |= p.dates(29, weekday)
			}
		}
	}
	return dates
}

// canMatch relies on the fact that every month, a leap February too, sooner or later starts on each weekday.
func (p *pattern) canMatch() bool {
	if p.perDay() == 0 {
		return false
	}
	for months := p.months; months != 0; months &= months - 1 {
		number := months.lowest()
		for weekday := range 7 {
			if p.days(monthLengths[number], weekday) != 0 || number == 2 && p.days(29, weekday) != 0 {
				return true
			}
		}
	}
	return false
}

func (p *pattern) perDay() int { return p.hours.size() * p.minutes.size() * p.seconds.size() }

// rank is how many of a day's matches come before the given second since its midnight.
func (p *pattern) rank(clock int64) int {
	clock = min(max(clock, 0), day)
	h, m, s := int(clock/hour), int(clock/minute%60), int(clock%60)
	n := p.hours.below(h) * p.minutes.size() * p.seconds.size()
	if p.hours.has(h) {
		n += p.minutes.below(m) * p.seconds.size()
		if p.minutes.has(m) {
			n += p.seconds.below(s)
		}
	}
	return n
}

// clock is the second since midnight of the match with the given rank.
func (p *pattern) clock(rank int) int64 {
	minutes, seconds := p.minutes.size(), p.seconds.size()
	return int64(p.hours.nth(rank/seconds/minutes)*hour + p.minutes.nth(rank/seconds%minutes)*minute +
		p.seconds.nth(rank%seconds))
}

// next is the first match at or after from, or horizon if there is none.
func (p *pattern) next(from int64) int64 {
	for m := monthOf(from); m.start < horizon; m = m.next() {
		for days := p.daysIn(m) &^ m.daysBefore(from); days != 0; days &= days - 1 {
			midnight := m.midnight(days.lowest())
			if rank := p.rank(from - midnight); rank < p.perDay() {
				return midnight + p.clock(rank)
			}
		}
	}
	return horizon
}

// daysBefore is the days of m that are over by the given wall time.
func (m month) daysBefore(wall int64) mask {
	return maskOf(0, int(min(max(wall-m.start, 0)/day, 31)))
}

// count is the number of matches from one wall time up to, but not including, another, and the last of them.
func (p *pattern) count(from, until int64) (n, last int64) {
	if from >= until {
		return 0, 0
	}
	for m := monthOf(from); m.start < until; m = m.next() {
		days := p.daysIn(m) &^ m.daysBefore(from) & m.daysBefore(until+day-1)
		if days == 0 {
			continue
		}
		// Only the first and the last day can be cut short.
		final := m.midnight(days.highest())
		inFinal := p.rank(until - final)
		found := (days.size()-1)*p.perDay() + inFinal - p.rank(from-m.midnight(days.lowest()))
		if found == 0 {
			continue
		}
		if inFinal == 0 {
			final, inFinal = m.midnight(days.nth(days.size()-2)), p.perDay()
		}
		n, last = n+int64(found), final+p.clock(inFinal-1)
	}
	return n, last
}

func floorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}
