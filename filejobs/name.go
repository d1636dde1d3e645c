package filejobs

import (
	"regexp"
	"strings"
	"unicode"
)

const extension = ".godoit"

// cronField matches a word that is meant as a field of a schedule, whether or not it is a valid one.
var cronField = func() *regexp.Regexp {
	const names = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|sun|mon|tue|wed|thu|fri|sat"
	return regexp.MustCompile(`(?i)^(?:[0-9x*?l]|` + names + `)(?:[0-9x*?l,%#-]|` + names + `)*$`)
}()

// A file name cannot hold "/", and "*" is awkward in one.
var nameSpelling = strings.NewReplacer("x", "*", "X", "*", "%", "/")

// fileName is what the name of a job file says.
type fileName struct {
	job string
	// fields are the leading words that look like a schedule, in cron's spelling. Only if there are
	// six are they the job's schedule, and not part of its name.
	fields []string
	off    bool
}

func parseName(base string) fileName {
	name := fileName{job: strings.TrimSuffix(base, extension)}
	if strings.HasPrefix(name.job, "#") || strings.HasPrefix(name.job, "--") {
		name.off, name.job = true, strings.TrimLeft(name.job, "#- \t")
	}
	rest := strings.TrimSpace(name.job)
	for len(name.fields) < 6 {
		word, after := cutWord(rest)
		if !cronField.MatchString(word) {
			return name
		}
		name.fields, rest = append(name.fields, nameSpelling.Replace(word)), after
	}
	name.job = rest
	return name
}

// cutWord splits text at its first run of blanks.
func cutWord(text string) (word, rest string) {
	end := strings.IndexFunc(text, unicode.IsSpace)
	if end < 0 {
		return text, ""
	}
	return text[:end], strings.TrimSpace(text[end:])
}
