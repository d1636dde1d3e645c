package crontab

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

type variable struct{ name, value string }

// environment is the crontab's variables so far, in the order in which they were first set.
type environment []variable

var assignment = regexp.MustCompile(`^([^\s=]+)\s*=(.*)$`)

// parseVariable follows cron, which takes off one pair of quotes and expands nothing.
func parseVariable(content string) (variable, bool) {
	match := assignment.FindStringSubmatch(content)
	if match == nil {
		return variable{}, false
	}
	return variable{unquote(match[1]), unquote(strings.TrimSpace(match[2]))}, true
}

func unquote(text string) string {
	if last := len(text) - 1; last > 0 && text[0] == text[last] && (text[0] == '"' || text[0] == '\'') {
		return text[1:last]
	}
	return text
}

func (env *environment) set(line *Line, v variable) {
	if !syntax.ValidName(v.name) {
		line.skipf("%q is not a name that a script can export", v.name)
		return
	}
	if note, ok := variableNotes[v.name]; ok && v.value != "" {
		line.notef("%s %s", v.name, note)
	}
	if i := env.index(v.name); i >= 0 {
		(*env)[i] = v
	} else {
		*env = append(*env, v)
	}
}

var variableNotes = map[string]string{
	"MAILTO":       "has no effect: output goes to the job's history, and alerts to your channels",
	"MAILFROM":     "has no effect: output goes to the job's history, and alerts to your channels",
	"RANDOM_DELAY": "has no effect: jobs start on time unless you give them a spread",
	"TZ":           "reaches scripts but, as in most crons, does not move schedules; CRON_TZ does",
}

func (env *environment) index(name string) int {
	return slices.IndexFunc(*env, func(v variable) bool { return v.name == name })
}

func (env *environment) get(name string) string {
	if i := env.index(name); i >= 0 {
		return (*env)[i].value
	}
	return ""
}

func (env *environment) size() (bytes int) {
	for _, v := range *env {
		bytes += len(v.name) + len("=") + len(v.value)
	}
	return bytes
}

// clientSetting names a variable that changes what curl or wget sends, if one is set.
func (env *environment) clientSetting() string {
	for _, name := range []string{
		"http_proxy", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY",
		"CURL_CA_BUNDLE", "CURL_HOME", "SSL_CERT_FILE", "SSL_CERT_DIR", "WGETRC",
	} {
		if env.get(name) != "" {
			return name
		}
	}
	return ""
}
