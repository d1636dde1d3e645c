// Package crontab turns crontab files, and curl and wget commands, into HTTP jobs and .godoit scripts, and
// says what it cannot carry over. It does no I/O and runs nothing: saving the results is the caller's work.
package crontab

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"carillon/job"
	"carillon/job/schedule"
)

// Limits on one crontab. Past any of them, nothing of it is imported.
const (
	MaxSize      = 1 << 20 // Bytes.
	MaxLines     = 5000    // Without blank lines and comments.
	MaxVariables = 16 << 10
)

// Options says what a crontab's text does not.
type Options struct {
	// Zone is that of the host that ran the crontab; CRON_TZ overrides it. Empty means UTC.
	Zone string
	// System is for /etc/crontab and /etc/cron.d, where a user's name comes before the command.
	System bool
}

// Line is what became of one line. At most one of Job, Script and Skipped is set; a line with none of
// them sets a variable, and is listed for its notes.
type Line struct {
	Number int // From 1; 0 stands for the whole file.
	// Source is the line as written, so it may hold secrets and control characters.
	Source string
	// Job is switched on, with its alerts. Its Name comes from the line's schedule, user and command, and is unique in the file.
	Job    *job.Job
	Script *Script
	// Skipped means that the line could not be carried over. The notes say why.
	Skipped bool
	// Notes name each way in which the result differs from what cron did.
	Notes []string
}

func (l *Line) notef(format string, args ...any) {
	l.Notes = append(l.Notes, fmt.Sprintf(format, args...))
}

func (l *Line) skipf(format string, args ...any) {
	l.Skipped = true
	l.notef(format, args...)
}

// Parse converts a crontab. Blank lines, comments and variables that need no note are left out. A file
// that is past a limit gives one skipped Line.
func Parse(text []byte, opts Options) []Line {
	if len(text) > MaxSize {
		return refuseFile("it has %d bytes; the limit is %d", len(text), MaxSize)
	}
	text, _, err := transform.Bytes(textunicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return refuseFile("%v", err)
	}
	r := reader{opts: opts, names: map[string]int{}}
	var lines []Line
	number, used := 0, 0
	for source := range strings.SplitSeq(job.LineFeeds(string(text)), "\n") {
		number++
		content := strings.TrimLeftFunc(source, unicode.IsSpace)
		if content == "" || content[0] == '#' {
			continue
		}
		if used++; used > MaxLines {
			return refuseFile("it has more than %d lines", MaxLines)
		}
		line := Line{Number: number, Source: source}
		r.read(&line, content)
		if r.env.size() > MaxVariables {
			return refuseFile("by line %d its variables take more than %d bytes", number, MaxVariables)
		}
		if line.Job != nil || line.Script != nil || len(line.Notes) > 0 {
			lines = append(lines, line)
		}
	}
	return lines
}

func refuseFile(format string, args ...any) []Line {
	var whole Line
	whole.skipf("nothing is imported from this file: "+format, args...)
	return []Line{whole}
}

// reader holds what earlier lines mean for later ones.
type reader struct {
	opts  Options
	env   environment
	names map[string]int // How often each name has been given out.
}

// entry is a line that runs a command.
type entry struct {
	when    schedule.Spec
	user    string
	command string
	input   []string // The lines of its standard input.
}

func (r *reader) read(line *Line, content string) {
	if strings.ContainsRune(content, 0) {
		line.skipf("it holds a NUL character")
		return
	}
	if v, ok := parseVariable(content); ok {
		r.env.set(line, v)
		return
	}
	e, ok := r.parseEntry(line, content)
	if !ok {
		return
	}
	if mentionsClient.MatchString(e.command) {
		err := r.addJob(line, e)
		if err == nil {
			return
		}
		line.notef("kept as a script, since it cannot be an HTTP job: %v", err)
	}
	r.addScript(line, e)
}

var mentionsClient = regexp.MustCompile(`\b(curl|wget)\b`)

func (r *reader) parseEntry(line *Line, content string) (e entry, ok bool) {
	rest := strings.TrimPrefix(content, "-") // cronie's mark for "do not log".
	fields := make([]string, 5)
	if strings.HasPrefix(rest, "@") {
		fields = fields[:1]
	}
	for i := range fields {
		fields[i], rest = cutWord(rest)
	}
	if r.opts.System {
		e.user, rest = cutWord(rest)
	}
	e.when = schedule.Spec{Cron: strings.Join(fields, " "), Zone: cmp.Or(r.env.get("CRON_TZ"), r.opts.Zone, "UTC")}
	e.command, e.input = splitPercent(strings.TrimSpace(rest))
	switch err := job.CheckSchedule(e.when); {
	case strings.EqualFold(e.when.Cron, "@reboot"):
		line.skipf("@reboot has no schedule; start the command from the host's init system")
	case e.command == "":
		line.skipf("it is neither a variable nor a schedule followed by a command")
	case err != nil:
		line.skipf("%v", err)
	case scheduleField.MatchString(e.command) || scheduleField.MatchString(e.user):
		line.skipf("its schedule seems to have six fields, where a crontab has five")
	}
	return e, !line.Skipped
}

var scheduleField = regexp.MustCompile(`^[*?][\d/]*(\s|$)`)

func cutWord(text string) (word, rest string) {
	text = strings.TrimSpace(text)
	if i := strings.IndexFunc(text, unicode.IsSpace); i >= 0 {
		return text[:i], text[i:]
	}
	return text, ""
}

// splitPercent applies cron's rule: a % ends the command or a line of its input, and \% is a plain %.
func splitPercent(text string) (command string, input []string) {
	var parts []string
	var part strings.Builder
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] == '%':
			parts = append(parts, part.String())
			part.Reset()
		case text[i] == '\\' && i+1 < len(text):
			if i++; text[i] != '%' {
				part.WriteByte('\\')
			}
			fallthrough
		default:
			part.WriteByte(text[i])
		}
	}
	if part.Len() > 0 || len(parts) == 0 {
		parts = append(parts, part.String())
	}
	return parts[0], parts[1:]
}

func (r *reader) addJob(line *Line, e entry) error {
	if len(e.input) > 0 {
		return fmt.Errorf(`cron ends the command at a %% with no \ before it, and makes the rest its input`)
	}
	if e.when.Zone == schedule.Local {
		return fmt.Errorf("the zone %s differs from node to node", schedule.Local)
	}
	if name := r.env.clientSetting(); name != "" {
		return fmt.Errorf("it depends on the variable %s", name)
	}
	j, notes, err := ParseCurl(e.command)
	if err != nil {
		return err
	}
	target, _ := job.ParseURL(j.URL)
	j.Name, j.Title, j.Schedule = r.name(target.Host, e), target.Host, e.when
	j.SwitchOn()
	line.Job, line.Notes = &j, notes
	return nil
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// name does not depend on the line's place, zone or variables, so that an edit elsewhere in the file
// does not make a second job of it. It is safe as a file's name.
func (r *reader) name(hint string, e entry) string {
	hint = notInName.ReplaceAllString(strings.ToLower(hint), "-")
	hint = strings.Trim(hint[:min(len(hint), 40)], "-")
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", strings.ToLower(e.when.Cron), e.user, e.command, e.input))
	name := fmt.Sprintf("%s-%x", cmp.Or(hint, "cron"), sum[:5])
	if r.names[name]++; r.names[name] > 1 {
		return fmt.Sprintf("%s-%d", name, r.names[name])
	}
	return name
}
