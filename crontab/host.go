package crontab

import (
	"io/fs"
	"path"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Host is the machine that ran a crontab. The zero Host has no files, and no users but the usual ones.
type Host struct {
	// Files starts at the root folder.
	Files fs.FS
	// HomeOf gives a user's home folder, or nothing if there is no such user.
	HomeOf func(user string) string
}

func (h Host) home(user string) string {
	if h.HomeOf == nil {
		return ""
	}
	return h.HomeOf(user)
}

func (h Host) hasUser(name string) bool {
	return name == "root" || name == "www-data" || name == "nobody" || h.home(name) != ""
}

func (h Host) has(file string) bool {
	if h.Files == nil {
		return false
	}
	_, err := fs.Stat(h.Files, strings.TrimPrefix(path.Clean(file), "/"))
	return err == nil
}

// variables are those that cron gets from PAM for every command. Its own win over them.
func (h Host) variables() (env environment) {
	if h.Files == nil {
		return nil
	}
	for _, file := range []string{"etc/environment", "etc/default/locale"} {
		text, _ := fs.ReadFile(h.Files, file) // Many machines have neither.
		for line := range strings.Lines(string(text)) {
			line, _, _ = strings.Cut(line, "#")
			v, ok := parseVariable(strings.TrimPrefix(strings.TrimSpace(line), "export "))
			if ok && syntax.ValidName(v.name) && !isCronsOwn(v.name) && v.name != "CRON_TZ" {
				env.set(v)
			}
		}
	}
	return env
}

func isCronsOwn(name string) bool {
	return name == "SHELL" || name == "PATH" || name == "HOME" || name == "LOGNAME"
}
