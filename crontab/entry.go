package crontab

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"carillon/job"
	"carillon/job/schedule"
)

// entry is a line that runs a command.
type entry struct {
	when schedule.Spec
	user string // Empty but in a system crontab.
	// written is the command with its backslashes still doubled.
	written, command, input string
}

func (r *reader) parseEntry(line *Line, content string) (e entry, ok bool) {
	fields, rest := cutSchedule(content)
	e.when = schedule.Spec{Cron: strings.Join(fields, " "), Zone: cmp.Or(r.env.get("CRON_TZ"), r.opts.Zone)}
	extra := checkExtraFields(rest)
	if r.opts.System {
		e.user, rest = cutWord(rest)
	}
	e.written, e.input = splitPercent(strings.TrimLeftFunc(rest, unicode.IsSpace))
	e.command = strings.ReplaceAll(e.written, `\\`, `\`)
	switch {
	case strings.EqualFold(e.when.Cron, "@reboot"):
		line.skipf("@reboot has no schedule; start the command from the host's init system")
	case e.command == "" && e.user != "":
		line.skipf("it has no command after the user's name; if its lines name no user, leave out --system")
	case e.command == "":
		line.skipf("it is neither a variable nor a schedule followed by a command")
	case e.command[0] == '-':
		line.skipf("its command starts with an option of cronie's or BSD's cron, which Debian's lacks; take that out")
	default:
		if err := job.First(extra, job.CheckSchedule(e.when), r.checkUser(e)); err != nil {
			line.skipf("%v", err)
			break
		}
		noteDialects(line, e, fields)
	}
	return e, !line.Skipped
}

// cutSchedule parts a line's schedule from the rest.
func cutSchedule(content string) (fields []string, rest string) {
	rest = strings.TrimPrefix(strings.TrimLeftFunc(content, unicode.IsSpace), "-") // cronie's mark for "do not log".
	fields = make([]string, 5)
	if strings.HasPrefix(strings.ToLower(rest), "@every") {
		fields = fields[:2]
	} else if strings.HasPrefix(rest, "@") {
		fields = fields[:1]
	}
	for i := range fields {
		fields[i], rest = cutWord(rest)
	}
	return fields, rest
}

func cutWord(text string) (word, rest string) {
	text = strings.TrimLeftFunc(text, unicode.IsSpace)
	if i := strings.IndexFunc(text, unicode.IsSpace); i >= 0 {
		return text[:i], text[i:]
	}
	return text, ""
}

const fieldItem = `([*?]|(\d+|(?i:sun|mon|tue|wed|thu|fri|sat))L?|L)`

// scheduleField finds a weekday or a year, which is what other schedulers have after the fifth field.
var scheduleField = regexp.MustCompile(`^` + fieldItem + `([,/#-]` + fieldItem + `)*$`)

// checkExtraFields takes what follows the fifth field.
func checkExtraFields(rest string) error {
	var extra []string
	for word, more := cutWord(rest); scheduleField.MatchString(word) && len(extra) < 5; word, more = cutWord(more) {
		extra = append(extra, word)
	}
	if extra == nil {
		return nil
	}
	return fmt.Errorf("its schedule seems to have the extra fields %q: a crontab has five, with no second and no year",
		job.Clip(strings.Join(extra, " "), 80))
}

var (
	// toPercent finds the command: all up to a % that no backslash escapes.
	toPercent     = regexp.MustCompile(`(?s)^(?:\\.?|[^\\%])*`)
	plainPercents = strings.NewReplacer(`\\`, `\\`, `\%`, "%")
	inputLines    = strings.NewReplacer(`\%`, "%", "%", "\n")
)

// splitPercent applies cron's rule: a % ends the command or a line of its input, and \% is a plain %.
func splitPercent(text string) (command, input string) {
	command = toPercent.FindString(text)
	if rest, cut := strings.CutPrefix(text[len(command):], "%"); cut {
		input = inputLines.Replace(rest)
	} else if trimmed := strings.TrimSpace(command); !strings.HasSuffix(trimmed, `\`) {
		command = trimmed
	}
	if input != "" && !strings.HasSuffix(input, "\n") {
		input += "\n"
	}
	return plainPercents.Replace(command), input
}

var endsOnSunday = regexp.MustCompile(`(?i)(^|,)([1-6]|mon|tue|wed|thu|fri|sat)-sun`)

// noteDialects names what crons accept alike, but read differently.
func noteDialects(line *Line, e entry, fields []string) {
	if e.command != e.written {
		line.notef(`each \\ is read as one backslash, as Debian's cron does; cronie keeps both`)
	}
	weekdays := fields[len(fields)-1]
	if strings.Contains(weekdays, "#") {
		line.notef("%s picks one week of the month here; Debian's cron stops reading at the #, and ran it every week", weekdays)
	}
	if endsOnSunday.MatchString(weekdays) {
		line.notef("%s runs up to Sunday here; to Debian's cron a range that ends with sun is empty", weekdays)
	}
}
