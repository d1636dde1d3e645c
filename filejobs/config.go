// Package filejobs finds, parses and runs .godoit files, and sends godoit's status report.
//
// Scan looks once. A Daemon keeps looking, and fires ordinary jobs with its own timer. Jobs with
// "scope cluster" it only offers, through Options.OnJobs, and runs when asked, through Prepare.
// Whoever asks, it runs nothing but the enabled files that its own last scan found.
//
// The package knows nothing of Raft, history or any API, nor how its Config is read.
package filejobs

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

// Config holds godoit's settings. Variables are already expanded, except in Include.
type Config struct {
	// Include holds glob patterns for directories. An unset variable spoils only its own pattern.
	Include []string
	// ScanTime is the pause between scans that no change asked for. It is at least a second.
	ScanTime time.Duration
	// Executor is called with each job's name and path. Without one, job files are run directly.
	Executor string
	// KillWait is how long a script has between SIGTERM and SIGKILL.
	KillWait time.Duration
	// Owners are the users that a file may name as its owner.
	Owners []string

	LogFile       string // Empty for none.
	LogMaxSize    int    // Megabytes.
	LogMaxAge     int    // Days.
	LogMaxBackups int

	StatusScript      string
	StatusInterval    time.Duration // 0 or less turns reports off.
	StatusEnvironment []string

	// Warnings arose while these settings were read. Every Report repeats them.
	Warnings []string
}

// Expand replaces $VAR and ${VAR} in text. A variable that is unset or empty is an error, since
// "$APPS/*" would otherwise turn into "/*".
func Expand(text string, getenv func(string) string) (string, error) {
	var err error
	expanded := os.Expand(text, func(name string) string {
		value := getenv(name)
		if value == "" && err == nil {
			err = fmt.Errorf("variable %s is not set", name)
		}
		return value
	})
	// os.Expand drops these without asking for any variable.
	if open := strings.LastIndex(text, "${"); strings.Contains(text, "${}") || open > strings.LastIndex(text, "}") {
		err = fmt.Errorf("%q has a malformed ${VARIABLE}", text)
	}
	if err != nil {
		return "", err
	}
	return expanded, nil
}

// isOwnVariable reports whether a name, or a NAME=VALUE pair, is one of Carillon's. Some of those
// hold keys and passwords, so scripts inherit none of them.
func isOwnVariable(name string) bool { return strings.HasPrefix(name, "CARILLON_") }

func scriptEnvironment() []string { return slices.DeleteFunc(os.Environ(), isOwnVariable) }
