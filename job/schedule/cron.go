package schedule

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// MaxCron bounds the length of cron text.
const MaxCron = 512

// field is one of a schedule's fields.
type field struct {
	name      string // As an Error names it.
	noun      string
	low, high int
	// option and result are how robfig/cron is asked for this field alone.
	option cron.ParseOption
	result func(*cron.SpecSchedule) uint64
}

var (
	secondField = field{"seconds", "second", 0, 59, cron.Second, func(s *cron.SpecSchedule) uint64 { return s.Second }}
	minuteField = field{"minutes", "minute", 0, 59, cron.Minute, func(s *cron.SpecSchedule) uint64 { return s.Minute }}
	hourField   = field{"hours", "hour", 0, 23, cron.Hour, func(s *cron.SpecSchedule) uint64 { return s.Hour }}
	mdayField   = field{"mdays", "day", 1, 31, cron.Dom, func(s *cron.SpecSchedule) uint64 { return s.Dom }}
	monthField  = field{"months", "month", 1, 12, cron.Month, func(s *cron.SpecSchedule) uint64 { return s.Month }}
	wdayField   = field{"wdays", "weekday", 0, 6, cron.Dow, func(s *cron.SpecSchedule) uint64 { return s.Dow }}
	// robfig/cron knows no weekday 7, so ranges of weekdays are read as hours, which also count from 0.
	wdayRange = field{"wdays", "weekday", 0, 7, hourField.option, hourField.result}
)

func (f field) all() mask { return maskOf(f.low, f.high) }

var descriptors = map[string]string{
	"@YEARLY": "0 0 1 1 *", "@ANNUALLY": "0 0 1 1 *", "@MONTHLY": "0 0 1 * *", "@WEEKLY": "0 0 * * 0",
	"@DAILY": "0 0 * * *", "@MIDNIGHT": "0 0 * * *", "@HOURLY": "0 * * * *",
}

// parseCron gives either a pattern or, for @every, a period in seconds.
func parseCron(text string) (p pattern, period int64, err error) {
	if len(text) > MaxCron {
		return p, 0, refuse("cron", "has %d characters; the limit is %d", len(text), MaxCron)
	}
	words := strings.Fields(strings.ToUpper(text))
	switch {
	case len(words) == 0:
		return p, 0, refuse("cron", "is blank")
	case words[0] == "@EVERY":
		period, err = parsePeriod(strings.ToLower(strings.Join(words[1:], "")))
		return p, period, err
	case strings.HasPrefix(words[0], "@"):
		fields, ok := descriptors[strings.Join(words, " ")]
		if !ok {
			return p, 0, refuse("cron", "%q is none of @hourly, @daily, @weekly, @monthly, @yearly and @every", text)
		}
		words = strings.Fields(fields)
	case awsExpression.MatchString(strings.Join(words, " ")):
		return p, 0, refuseAWSExpression(strings.Join(words, " "))
	case strings.HasPrefix(words[0], "TZ="), strings.HasPrefix(words[0], "CRON_TZ="):
		return p, 0, refuse("cron", "cannot name a zone; set the job's timezone")
	}
	if p, err = parseFields(words); err != nil && isEventBridge(words) {
		err = refuseEventBridge(words)
	}
	return p, 0, err
}

// leadingDays finds the unit that time.ParseDuration lacks.
var leadingDays = regexp.MustCompile(`^(\d{1,6})d(\d.*)?$`)

func parsePeriod(text string) (int64, error) {
	duration := text
	if match := leadingDays.FindStringSubmatch(text); match != nil {
		days, _ := strconv.Atoi(match[1]) // It is a few digits.
		duration = strconv.Itoa(24*days) + "h" + match[2]
	}
	period, err := time.ParseDuration(duration)
	switch {
	case err != nil:
		return 0, refuse("cron", "@every needs a duration such as 90s, 15m, 1h30m or 7d, not %q", text)
	case period < time.Second || period%time.Second != 0:
		return 0, refuse("cron", "@every needs a whole number of seconds, at least 1, not %s", period)
	}
	return int64(period / time.Second), nil
}

func parseFields(words []string) (pattern, error) {
	var p pattern
	if len(words) == 5 {
		words = append([]string{"0"}, words...)
	}
	if len(words) != 6 {
		return p, refuse("cron", "needs 5 fields (minute hour day month weekday), or 6 with seconds first, but has %d",
			len(words))
	}
	adders := [...]func(item string) error{
		secondField.adder(&p.seconds), minuteField.adder(&p.minutes), hourField.adder(&p.hours),
		p.addDay, monthField.adder(&p.months), p.addWeekday,
	}
	for i, add := range adders {
		for item := range strings.SplitSeq(words[i], ",") {
			if err := add(item); err != nil {
				return p, err
			}
		}
	}
	starred := func(word string) bool { return word[0] == '*' || word[0] == '?' }
	p.eitherDay = !starred(words[3]) && !starred(words[5])
	if !p.canMatch() {
		return p, refuse("cron", "can never fire: none of its months has such a day")
	}
	return p, nil
}

// plainItem keeps from robfig/cron what it would misread or panic on: "", "*-5", "+5", "TZ=".
var plainItem = regexp.MustCompile(`^([*?]|\w+(-\w+)?)(/\d+)?$`)

// parse reads one item of a list: a value, a range or a star, with or without a step.
func (f field) parse(item string) (mask, bool) {
	if item == "*" {
		return f.all(), true
	}
	if !plainItem.MatchString(item) {
		return 0, false
	}
	parsed, err := cron.NewParser(f.option).Parse(item)
	spec, ok := parsed.(*cron.SpecSchedule)
	if err != nil || !ok {
		return 0, false
	}
	const starFlag = 1 << 63
	values := mask(f.result(spec) &^ starFlag)
	return values, values&^f.all() == 0
}

func (f field) misfit(item string) error {
	return refuse("cron", "the %s %q is not a value from %d to %d, a rising range of them, or a step of 1 or more",
		f.noun, item, f.low, f.high)
}

func (f field) adder(into *mask) func(item string) error {
	return func(item string) error {
		values, ok := f.parse(item)
		if !ok {
			return f.misfit(item)
		}
		*into |= values
		return nil
	}
}

func (p *pattern) addDay(item string) error {
	switch number, nearest := strings.CutSuffix(item, "W"); {
	case item == "L":
		p.lastDay = true
	case item == "LW":
		p.lastWorkday = true
	case nearest:
		mday, err := strconv.ParseUint(number, 10, 8)
		if err != nil || !mdayField.all().has(int(mday)) {
			return refuse("cron", "%q needs one day from 1 to 31, or L, before the W, as in 15W", item)
		}
		p.nearWorkdays |= 1 << mday
	default:
		return mdayField.adder(&p.mdays)(item)
	}
	return nil
}

// Since is the format version that brought the newest syntax in the text. An older node cannot compile it.
func Since(text string) int {
	p, period, _ := parseCron(text)
	if p.lastWorkday || p.nearWorkdays != 0 || period > 0 && strings.ContainsAny(text, "dD") {
		return 2
	}
	return 1
}

func (p *pattern) addWeekday(item string) error {
	if name, turn, ok := strings.Cut(item, "#"); ok {
		wday, known := weekdayNumber(name)
		if !known || len(turn) != 1 || turn[0] < '1' || turn[0] > '5' {
			return refuse("cron", "%q needs a weekday before the # and 1 to 5 after it, as in MON#2", item)
		}
		p.weeks[turn[0]-'1'] |= 1 << (wday % 7)
		return nil
	}
	if name, ok := strings.CutSuffix(item, "L"); ok {
		wday, known := weekdayNumber(name)
		if !known {
			return refuse("cron", "%q needs a weekday before the L, as in 5L for the last Friday", item)
		}
		p.lastWeek |= 1 << (wday % 7)
		return nil
	}
	wdays, ok := wdayField.parse(item)
	if !ok {
		wdays, ok = parseToSunday(item)
	}
	if !ok {
		return wdayRange.misfit(item)
	}
	p.addWeekdays(wdays)
	return nil
}

// parseToSunday reads the items that end with Sunday as day 7: "7", "5-7", "MON-SUN/2".
func parseToSunday(item string) (mask, bool) {
	span, _, _ := strings.Cut(item, "/")
	first, last, isRange := strings.Cut(span, "-")
	if !isRange {
		last = first
	}
	low, known := weekdayNumber(first)
	if high, _ := weekdayNumber(last); !known || high != 7 && last != "SUN" {
		return 0, false
	}
	wdays, ok := wdayRange.parse(strconv.Itoa(low) + "-7" + item[len(span):])
	return (wdays | wdays>>7) & wdayField.all(), ok
}

func weekdayNumber(name string) (int, bool) {
	if strings.TrimLeft(name, "0") == "7" {
		return 7, true
	}
	wdays, ok := wdayField.parse(name)
	return wdays.lowest(), ok && !strings.ContainsAny(name, "*?/-")
}
