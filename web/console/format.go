package console

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"carillon/job"
	"carillon/job/schedule"
)

const day = 24 * time.Hour

// clock is the present, as one viewer sees it.
type clock struct {
	now  time.Time
	zone *time.Location
}

// newClock falls back to UTC for a zone that is not known.
func newClock(now time.Time, name string) clock {
	zone, err := zoneNamed(name)
	if err != nil || name == schedule.Local {
		zone = time.UTC
	}
	return clock{now.In(zone), zone}
}

func zoneNamed(name string) (*time.Location, error) {
	compiled, err := schedule.Compile(schedule.Spec{Zone: name})
	if err != nil {
		return nil, err
	}
	return compiled.Location(), nil
}

// at is a time in Unix seconds, or nil for 0.
func (c clock) at(unix int64) *moment {
	if unix == 0 {
		return nil
	}
	return &moment{time.Unix(unix, 0).In(c.zone), c.now}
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

// count groups the digits of a number that is not negative.
func count[T int | int32 | int64](n T) string {
	text := strconv.FormatInt(int64(n), 10)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

func plural[T int | int32 | int64](n T, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return count(n) + " " + noun + "s"
}

// sentence turns an error's phrase into a sentence.
func sentence(text string) string {
	if text == "" {
		return ""
	}
	if !strings.HasSuffix(text, ".") && !strings.HasSuffix(text, "?") {
		text += "."
	}
	return capital(text)
}

func capital(text string) string {
	_, size := utf8.DecodeRuneInString(text)
	return strings.ToUpper(text[:size]) + text[size:]
}

// phrase is a piece of a message.
type phrase struct {
	Text string
	Code bool
}

// ticked splits a message whose commands stand between backticks.
func ticked(text string) (phrases []phrase) {
	for i, part := range strings.Split(text, "`") {
		phrases = append(phrases, phrase{part, i%2 == 1})
	}
	return phrases
}

// millis shows a measured time to about three digits.
func millis(ms float64) string {
	round := func(n, steps float64) string { return strconv.FormatFloat(math.Round(n*steps)/steps, 'f', -1, 64) }
	switch size := math.Abs(ms); {
	case size < 1:
		return round(ms, 100) + " ms"
	case size < 10:
		return round(ms, 10) + " ms"
	case size < 999.5:
		return round(ms, 1) + " ms"
	case size < 10_000:
		return round(ms/1000, 100) + " s"
	case size < 120_000:
		return round(ms/1000, 10) + " s"
	}
	return round(ms/60_000, 10) + " min"
}

// percent rounds down, so that only a spotless record shows as 100%.
func percent(part, whole int64) string {
	return strconv.FormatFloat(float64(part*1000/whole)/10, 'f', -1, 64) + "%"
}

var spanUnits = []struct {
	letter  string
	seconds job.Seconds
}{{"d", 86400}, {"h", 3600}, {"m", 60}, {"s", 1}}

// spanText writes a setting as parseSpan reads it, such as "1h 30m".
func spanText(s job.Seconds) string {
	var parts []string
	for _, unit := range spanUnits {
		if s >= unit.seconds {
			parts = append(parts, fmt.Sprintf("%d%s", s/unit.seconds, unit.letter))
			s %= unit.seconds
		}
	}
	if parts == nil {
		return "0s"
	}
	return strings.Join(parts, " ")
}

var (
	// Its groups are spanUnits. A bare number is seconds, but "1h30" could mean two things.
	spanSyntax = regexp.MustCompile(`^(?:(\d+) ?d(?:ays?)? ?)?(?:(\d+) ?h(?:ours?)? ?)?(?:(\d+) ?m(?:in(?:ute)?s?)? ?)?(?:(\d+) ?s(?:ec(?:ond)?s?)?)?$`)
	errSpan    = errors.New("write a length of time, such as 30s, 10m, 1h 30m or 7d")
)

func parseSpan(text string) (job.Seconds, error) {
	text = strings.ToLower(strings.Join(strings.Fields(text), " "))
	if strings.Trim(text, "0123456789") == "" { // A blank becomes "s", which is refused.
		text += "s"
	}
	groups := spanSyntax.FindStringSubmatch(text)
	if groups == nil {
		return 0, errSpan
	}
	var total int64
	for i, unit := range spanUnits {
		n, err := strconv.ParseInt("0"+groups[i+1], 10, 32)
		if total += n * int64(unit.seconds); err != nil || total > math.MaxInt32 {
			return 0, errors.New("is too long")
		}
	}
	return job.Seconds(total), nil
}

// readable shows bytes from outside as text. Control characters get a picture, so that none is hidden.
func readable(data []byte) string {
	text := strings.ReplaceAll(strings.ToValidUTF8(string(data), "\uFFFD"), "\r\n", "\n")
	return strings.Map(func(r rune) rune {
		if r < ' ' && r != '\n' && r != '\t' {
			return '␀' + r
		}
		return r
	}, strings.TrimRight(text, "\n"))
}
