package filejobs

import (
	"regexp"
	"slices"
	"strings"

	"carillon/job"
	"carillon/job/schedule"
)

// A line that was meant as a parameter and is not read as one changes what the job does: without its scope,
// it runs on every node. So that is an error. But godoit ignores what it does not know, and people keep notes
// in such lines and in comments, so a line must be close to a real parameter to count as a slip.

var (
	// ownParameters are those that godoit lacks, so no file that was written for it can mean anything by them.
	ownParameters = []string{"scope", "overlap", "alert-after"}
	parameters    = append([]string{"cronspec", "timeout", "timezone"}, ownParameters...)
	otherNames    = map[string]string{"tz": "timezone", "zone": "timezone"}

	notLetters = regexp.MustCompile(`\PL+`)
	// markedLine is a comment with a mark, a name and a value. A second # is how a parameter is commented out.
	markedLine = regexp.MustCompile(`(?i)^(?:#|//|:)[^\pL\pN#]{0,4}(godoit|\pL+\b)[^\pL\pN]*(\pL[\pL_-]*)[\s\p{Zs}:=]+(.+)$`)
)

// meant names the parameter that p is a near miss of, if any. One slip in the name is enough. With two, or a
// name that is cut short or drawn out, the value must suit the parameter too.
func meant(p parameter) string {
	letters := func(text string) string { return notLetters.ReplaceAllString(strings.ToLower(text), "") }
	name := letters(p.name)
	second, _ := cutWord(p.value)
	for _, known := range parameters {
		right := letters(known)
		slips := job.EditDistance(name, right)
		akin := slips == 2 || len(name) >= 4 && strings.HasPrefix(right, name) || strings.HasPrefix(name, right) || otherNames[name] == known
		if slips <= 1 || name+letters(second) == right || akin && suits(known, p.value) {
			return known
		}
	}
	return ""
}

// suits reports whether the value is valid for the named parameter.
func suits(name, value string) bool {
	if name == "cronspec" {
		_, err := schedule.Compile(schedule.Spec{Cron: value, Zone: "UTC"})
		return err == nil
	}
	var trial File
	return trial.apply(parameter{name: name, value: value}) && len(trial.Errors) == 0
}

func (f *File) unknown(p parameter) {
	if known := meant(p); known != "" {
		f.fail("Unknown parameter '%s' on line %d: did you mean '%s'?", p.name, p.line, known)
	} else {
		f.warn("Unknown parameter '%s' on line %d is ignored", p.name, p.line)
	}
}

// mismarked reads a line that would be a valid parameter but for its mark, such as "#godoit scope cluster".
func mismarked(line []byte) (parameter, bool) {
	if len(line) > maxParameter {
		return parameter{}, false
	}
	parts := markedLine.FindStringSubmatch(string(line))
	if parts == nil {
		return parameter{}, false
	}
	if mark := strings.ToLower(parts[1]); job.EditDistance(mark, "godoit") > 2 && mark != "carillon" {
		return parameter{}, false
	}
	p := parameter{name: parts[2], value: singleBlanks(parts[3]), mismarked: true}
	p.name = meant(p)
	return p, slices.Contains(parameters, p.name) && suits(p.name, p.value)
}

// checkMarks fails the file for each mismarked line, unless its parameter is given properly too: then the
// line is an old value that was put aside.
func (f *File) checkMarks(header []parameter, given map[string]bool) {
	for _, p := range header {
		if p.mismarked && !given[p.name] {
			f.fail("Line %d is almost a parameter: write '#:godoit %s %s', or begin it with ## to leave it out", p.line, p.name, p.value)
		}
	}
}
