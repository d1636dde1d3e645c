package crontab

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"strings"

	"carillon/job"
)

// Script is a .godoit file. It holds the crontab's variables, so only the node's user and Account should be able to read it.
type Script struct {
	FileName string // Without a folder. It is as stable and unique as a job's Name.
	Content  string
	Account  string // Whom it runs as, if not as the node's user.
}

// ScriptExtension ends the name of a script's file.
const ScriptExtension = ".godoit"

var zoneHeader = regexp.MustCompile(`(?m)^#:godoit timezone (\S+)`)

// ScriptZone is the zone in the text of a script that an import wrote.
func ScriptZone(content []byte) string {
	if match := zoneHeader.FindSubmatch(content); match != nil {
		return string(match[1])
	}
	return "UTC"
}

func (r *reader) addScript(line *Line, e entry) {
	name, err := r.names.name(programOf(e.command), e, job.Script)
	if err != nil {
		line.skipf("%v", err)
		return
	}
	home, known := r.homeOf(e)
	account := ""
	if r.opts.RootNode && r.userOf(e) != "root" {
		account = r.userOf(e)
	}
	switch {
	case account != "" && r.opts.Host.home(account) == "":
		line.notef("it runs as %q, who is no user here: the script has an error until that account exists", account)
	case account != "":
		line.notef("it runs as %q, as in cron, which needs a node that runs as root", account)
	case known:
		line.notef("it starts in %s, as cron started it for %q, but has the rights of the node's own user", home, r.userOf(e))
	default:
		line.notef("cron ran it as %q, who is no user here: it starts in /, with the rights of the node's own user", r.userOf(e))
	}
	if user, _ := r.userIn(e.command); user != "" && !r.opts.System {
		line.notef("%q is a user here, or is no program in cron's PATH; if it is a user's name, import the file with --system", user)
	}
	if e.input != "" {
		line.notef(`as in cron, what follows the first %% is the command's input; write \%% for a plain %%`)
	}
	line.Script = &Script{FileName: name + ScriptExtension, Content: r.scriptText(e, home, account), Account: account}
}

// programOf passes over leading assignments, whose values may be secrets.
func programOf(command string) string {
	word, _ := cutWord(command)
	if strings.Contains(word, "=") {
		return ""
	}
	return path.Base(word)
}

const (
	// The script starts itself again, since giving env the variables would show them to ps.
	dropVariables = `[ "$1" = afresh ] || exec /usr/bin/env -i /bin/sh "$0" afresh # Drops the node's variables.
`
	// Cron also runs the commands of a user whose home folder does not exist.
	enterHome = `umask 022
if [ -d "$HOME" ]; then cd "$HOME" || exit; else cd /; fi
unset OLDPWD
`
)

// forPrintf keeps a text on one line, for printf's %b.
var forPrintf = strings.NewReplacer(`\`, `\\`, "\n", `\n`)

// scriptText keeps the user's text inside quotes and off the start of any line, where it could pass for a header.
func (r *reader) scriptText(e entry, home, account string) string {
	spec := "0 " + e.when.Cron
	if strings.HasPrefix(e.when.Cron, "@") {
		spec = strings.ToLower(e.when.Cron)
	}
	var text strings.Builder
	fmt.Fprintf(&text, "#!/bin/sh\n#:godoit cronspec %s\n#:godoit timezone %s\n", spec, e.when.Zone)
	if account != "" {
		fmt.Fprintf(&text, "#:godoit user %s\n", job.Printable(account))
	}
	text.WriteString("\n" + dropVariables)
	variables := environment{
		{"SHELL", cmp.Or(r.env.get("SHELL"), cronShell)}, {"PATH", cmp.Or(r.env.get("PATH"), cronPath)},
		{"HOME", home}, {"LOGNAME", r.userOf(e)},
	}
	for _, v := range r.env {
		if !isCronsOwn(v.name) {
			variables = append(variables, v)
		}
	}
	for _, v := range variables {
		fmt.Fprintf(&text, "export %s=%s\n", v.name, quote(v.value))
	}
	text.WriteString(enterHome)
	if e.input != "" {
		fmt.Fprintf(&text, "printf %%b %s | ", quote(forPrintf.Replace(e.input)))
	}
	fmt.Fprintf(&text, "exec \"$SHELL\" -c %s\n", quote(e.command))
	return text.String()
}

// quote is not syntax.Quote, which for a POSIX shell refuses tabs and bytes that are not UTF-8.
func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
