package crontab

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"strings"
)

// Script is a .godoit file. It holds the crontab's variables, so only the node's user should be able to read it.
type Script struct {
	FileName string // Without a folder. It is as stable and unique as a job's Name.
	Content  string
}

var usesHome = regexp.MustCompile(`\$\{?HOME\b|(^|[\s=:>])~(/|\s|$)`)

func (r *reader) addScript(line *Line, e entry) {
	if e.user != "" {
		line.notef("cron ran it as %q; the script runs as the node's own user", e.user)
	}
	if r.env.get("HOME") == "" && usesHome.MatchString(e.command) {
		line.notef("its home folder is now that of the node's own user")
	}
	if len(e.input) > 0 {
		line.notef(`as in cron, what follows the first %% is the command's input; write \%% for a plain %%`)
	}
	line.Script = &Script{FileName: r.name(programOf(e.command), e) + ".godoit", Content: r.scriptText(e)}
}

// programOf passes over leading assignments, whose values may be secrets.
func programOf(command string) string {
	word, _ := cutWord(command)
	if strings.Contains(word, "=") {
		return ""
	}
	return path.Base(word)
}

// scriptText keeps the user's text inside quotes and off the start of any line, where it could pass for a header.
func (r *reader) scriptText(e entry) string {
	spec := "0 " + e.when.Cron
	if strings.HasPrefix(e.when.Cron, "@") {
		spec = strings.ToLower(e.when.Cron)
	}
	var text strings.Builder
	fmt.Fprintf(&text, "#!/bin/sh\n#:godoit cronspec %s\n#:godoit timezone %s\n\n", spec, e.when.Zone)
	fmt.Fprintf(&text, "export SHELL=%s\n", quote(cmp.Or(r.env.get("SHELL"), "/bin/sh")))
	for _, v := range r.env {
		if v.name != "SHELL" {
			fmt.Fprintf(&text, "export %s=%s\n", v.name, quote(v.value))
		}
	}
	text.WriteString(`cd "${HOME:-/}" || exit` + "\n")
	if len(e.input) > 0 {
		text.WriteString(`printf '%s\n'`)
		for _, line := range e.input {
			text.WriteString(" " + quote(line))
		}
		text.WriteString(" | ")
	}
	fmt.Fprintf(&text, "exec \"$SHELL\" -c %s\n", quote(e.command))
	return text.String()
}

// quote is not syntax.Quote, which for a POSIX shell refuses tabs and bytes that are not UTF-8.
func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
