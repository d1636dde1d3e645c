package crontab

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// checkUser fails if the line has a user where none is expected, or the other way round.
func (r *reader) checkUser(e entry) error {
	host := r.opts.Host
	switch {
	case r.opts.System && (!userName.MatchString(e.user) || !host.hasUser(e.user) && r.isCommand(e.user)):
		return errors.New("it names no user before its command; if the file's lines have none, leave out --system")
	case r.opts.System:
		return nil
	}
	if name, sure := r.userIn(e.command); sure || name != "" && r.namesUsers {
		r.namesUsers = true
		return fmt.Errorf("%q seems to be a user's name, as in /etc/crontab and /etc/cron.d: import such a file with --system, "+
			"or give the program's path", name)
	}
	return nil
}

var (
	userName = regexp.MustCompile(`^\w[\w.@-]*\$?$`)
	// startsCommand tells a command from an option or an operator.
	startsCommand = regexp.MustCompile(`^[A-Za-z_/.~$[({"']`)
)

// userIn gives a command's first word if that may be a user's name. Some names are those of programs too, and
// the user may be missing here, so it is not always sure.
func (r *reader) userIn(command string) (name string, sure bool) {
	name, rest := cutWord(command)
	if next, _ := cutWord(rest); !userName.MatchString(name) || !startsCommand.MatchString(next) {
		return "", false
	}
	isUser, isCommand := r.opts.Host.hasUser(name), r.isCommand(name)
	if isCommand && !isUser {
		return "", false
	}
	return name, name == "root" || isUser && !isCommand
}

// isCommand reports whether the shell would know what to do with the word.
func (r *reader) isCommand(word string) bool {
	return syntax.IsKeyword(word) || slices.Contains(alwaysCommands, word) ||
		slices.ContainsFunc(strings.Split(cmp.Or(r.env.get("PATH"), cronPath), ":"), func(dir string) bool {
			return r.opts.Host.has(path.Join(dir, word))
		})
}

// alwaysCommands are the shell's own, and the two that we read ourselves.
var alwaysCommands = strings.Fields(
	"cd command echo eval exec exit export false kill printf read set source test trap true ulimit umask unset curl wget")

// homeOf is the folder in which cron started the command. It is / for a user whom the host does not know.
func (r *reader) homeOf(e entry) (home string, known bool) {
	if home = r.env.get("HOME"); home != "" {
		return home, true
	}
	home = r.opts.Host.home(r.userOf(e))
	return cmp.Or(home, "/"), home != ""
}

func (r *reader) userOf(e entry) string { return cmp.Or(e.user, r.opts.Owner) }
