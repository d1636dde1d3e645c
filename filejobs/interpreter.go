package filejobs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// startSize is how much of a file Linux reads to learn how to run it.
	startSize = 256
	// maxInterpreters is how deep Linux follows interpreters that are scripts themselves.
	maxInterpreters = 4
)

// fileStart is what the first bytes of a file say about how it is run.
type fileStart struct {
	// fault is why the kernel cannot run it, if the bytes alone show that.
	fault string
	// unmarked is set if that fault is only the lack of a #! line.
	unmarked bool
	// programs are what its #! line needs: the interpreter, and what env is told to look for.
	programs []string
}

func readStart(file io.ReaderAt) (fileStart, error) {
	head := make([]byte, startSize)
	n, err := file.ReadAt(head, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return fileStart{}, err
	}
	head = head[:n]
	begins := func(prefix string) bool { return bytes.HasPrefix(head, []byte(prefix)) }
	switch {
	case begins("\ufeff"):
		return fileStart{fault: "it begins with a byte order mark (BOM); save it as UTF-8 without one"}, nil
	case begins("\xff\xfe"), begins("\xfe\xff"):
		return fileStart{fault: "it is in UTF-16; save it as UTF-8 without a byte order mark (BOM)"}, nil
	case begins("#!"):
		line, _, _ := strings.Cut(string(head[2:]), "\n")
		return parseInterpreter(line), nil
	case bytes.IndexByte(head, 0) >= 0: // A binary, of which only the kernel knows whether it can run it.
		return fileStart{}, nil
	}
	return fileStart{fault: "its first line must name an interpreter, such as #!/bin/sh", unmarked: true}, nil
}

// parseInterpreter reads what follows "#!", as the kernel does: a path, and the rest as one argument.
func parseInterpreter(line string) fileStart {
	const blanks = " \t"
	path, argument := strings.Trim(line, blanks), ""
	if end := strings.IndexAny(path, blanks); end >= 0 {
		path, argument = path[:end], strings.Trim(path[end:], blanks)
	}
	name := filepath.Base(path)
	switch {
	// Perl and Ruby take a CR after their options.
	case strings.Contains(line, "\r") && (argument == "" || !strings.HasPrefix(name, "perl") && !strings.HasPrefix(name, "ruby")):
		return fileStart{fault: "its #! line ends in a carriage return (CRLF); save it with LF line ends"}
	case path == "":
		return fileStart{fault: "its #! line names no interpreter"}
	case !strings.Contains(path, "/"):
		path = "./" + path // The kernel does not search PATH.
	}
	start := fileStart{programs: []string{path}}
	if name == "env" {
		if words, split := strings.CutPrefix(argument, "-S"); split || runtime.GOOS != "linux" {
			argument, _ = cutWord(strings.TrimSpace(words))
		}
		// With options, variables or quotes, only env knows what it will look for.
		if argument != "" && argument[0] != '-' && !strings.ContainsAny(argument, `=$"'\`) {
			start.programs = append(start.programs, argument)
		}
	}
	return start
}

// programs remembers, for one scan, why each program cannot be run. It is empty for one that can.
type programs map[string]string

// fault says why the named program cannot be run. depth counts the scripts that led to it.
func (p programs) fault(name string, depth int) string {
	if why, known := p[name]; known {
		return why
	}
	if depth > maxInterpreters {
		return "there are too many levels of interpreters"
	}
	why := ""
	if path, err := exec.LookPath(name); err != nil {
		why = fmt.Sprintf("%q: %v", name, cause(errors.Unwrap(err)))
	} else if why = p.startFault(programStart(path), depth+1); why != "" {
		why = fmt.Sprintf("%q: %s", name, why)
	}
	p[name] = why
	return why
}

// programStart finds no fault with a program that it cannot read, since a binary runs without that right.
func programStart(path string) fileStart {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return fileStart{}
	}
	defer file.Close()
	start, _ := readStart(file)
	return start
}

func (p programs) startFault(start fileStart, depth int) string {
	for _, name := range start.programs {
		if why := p.fault(name, depth); why != "" {
			return "its interpreter " + why
		}
	}
	return start.fault
}

// checkStart disables a file that the kernel would refuse to run. An executor may pass the file to an
// interpreter of its own, or only read it, so with one this is a warning, and no #! line is needed.
func (s *scanner) checkStart(f *File, start fileStart, known programs) {
	if !f.Enabled {
		return
	}
	switch why := known.startFault(start, 0); {
	case why == "":
	case s.cfg.Executor == "":
		f.fail("File cannot be started: %s", why)
	case !start.unmarked:
		f.MayNotStart = true
		f.warn("File cannot be started, if jobExecutorScript runs it as a program: %s", why)
	}
}
