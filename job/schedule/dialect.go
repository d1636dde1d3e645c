package schedule

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Other schedulers give some of the same texts another meaning. EventBridge's six fields start with the minute
// and end with the year, and both it and Quartz count weekdays from Sunday as 1.

// CheckDialect refuses text that was written for EventBridge, and gives our spelling. Compile accepts some
// such text, because jobs that were stored with it must go on firing.
func CheckDialect(text string) error {
	if words := strings.Fields(strings.ToUpper(text)); isEventBridge(words) {
		return refuseEventBridge(words)
	}
	return nil
}

// Doubt says how text that compiles may have been meant in another sense. It is empty for most.
func Doubt(text string) string {
	if !strings.Contains(text, "?") {
		return ""
	}
	words := strings.Fields(strings.ToUpper(text))
	switch {
	case isEventBridge(words):
		return "is read with the second first, though it looks like EventBridge's; " + eventBridgeAdvice(words)
	case len(words) == 6 && words[3] == "?" && namedWeekdays(words[5]) != words[5] && !strings.Contains(words[5], "0"):
		return fmt.Sprintf("counts Monday as weekday 1; if it comes from Quartz, where that is Sunday, write %s for %s",
			namedWeekdays(words[5]), words[5])
	}
	return ""
}

// isEventBridge relies on the ? that EventBridge demands as either its day or its weekday. Those places are
// our hour and month, where no scheduler that starts with the second has a use for one.
func isEventBridge(words []string) bool {
	return len(words) == 6 && (words[2] == "?" || words[4] == "?") && strings.Count(strings.Join(words, ""), "?") == 1
}

func refuseEventBridge(words []string) error {
	return refuse("cron", "looks like EventBridge's, but six fields start with the second here, and have no year; %s",
		eventBridgeAdvice(words))
}

func eventBridgeAdvice(words []string) string {
	ours := slices.Clone(words[:5])
	ours[4] = namedWeekdays(ours[4])
	spelling := strings.ReplaceAll(strings.Join(ours, " "), "?", "*")
	if _, err := parseFields(strings.Fields(spelling)); err != nil {
		return "write five fields (minute hour day month weekday), with rising ranges and weekdays by name"
	}
	if words[5] != "*" {
		return fmt.Sprintf("write %q, and in place of the year give the job an expiry", spelling)
	}
	return fmt.Sprintf("write %q", spelling)
}

// weekdayValue finds the numbers that stand for days, and not for a step or a turn.
var weekdayValue = regexp.MustCompile(`(^|[,-])0?[1-7]`)

// namedWeekdays rewrites a weekday field in which Sunday is 1.
func namedWeekdays(field string) string {
	if field == "L" { // Alone, it is the week's last day.
		return "SAT"
	}
	return weekdayValue.ReplaceAllStringFunc(field, func(found string) string {
		names := [...]string{"SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"}
		return strings.TrimRight(found, "01234567") + names[found[len(found)-1]-'1']
	})
}

var (
	awsExpression = regexp.MustCompile(`^(CRON|RATE|AT) ?\((.*)\)$`)
	awsRate       = regexp.MustCompile(`^([1-9]\d*) (MINUTE|HOUR|DAY)S?$`)
)

// refuseAWSExpression takes upper-case text with single blanks that matches awsExpression.
func refuseAWSExpression(text string) error {
	match := awsExpression.FindStringSubmatch(text)
	function, words := strings.ToLower(match[1]), strings.Fields(match[2])
	advice := "write cron text such as \"0 12 * * *\" or \"@every 5m\""
	switch rate := awsRate.FindStringSubmatch(strings.Join(words, " ")); {
	case function == "at":
		advice = "give the job a single time in place of cron text"
	case function == "rate" && rate != nil:
		advice = fmt.Sprintf("write \"@every %s%s\"", rate[1], strings.ToLower(rate[2][:1]))
	case function == "cron" && len(words) == 6:
		advice = eventBridgeAdvice(words)
	}
	return refuse("cron", "%s(...) is EventBridge's; %s", function, advice)
}
