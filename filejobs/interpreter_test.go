package filejobs

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// Each verdict is held against what happens when the file is really run.
func TestAFileIsDisabledIfAndOnlyIfItCannotStart(t *testing.T) {
	tools := tempDir(t)
	plain := write(t, tools, "plain", "#!/bin/sh\n")
	must(t, os.Chmod(plain, 0o644))
	for first, fault := range map[string]string{
		"#!/bin/sh\n":               "",
		"#! /bin/sh -e \n":          "",
		"#!/usr/bin/env sh\n":       "",
		"#!/usr/bin/env -S sh -e\n": "",
		"#!/bin/sh\r\n":             "CRLF",
		"#!/bin/sh -e\r\n":          "CRLF",
		"#!/usr/bin/env sh\r\n":     "CRLF",
		"\ufeff#!/bin/sh\n":         "byte order mark",
		"":                          "must name an interpreter",
		"\n#!/bin/sh\n":             "must name an interpreter",
		"#!\n":                      "names no interpreter",
		"#!sh\n":                    "no such file",
		"#!/no/such/shell\n":        `"/no/such/shell": no such file`,
		"#!/usr/bin/env no-such\n":  `"no-such": executable file not found`,
		"#!" + tools + "\n":         "is a directory",
		"#!" + plain + "\n":         "permission denied",
		"#!" + write(t, tools, "dos", "#!/bin/sh\r\n") + "\n":       "CRLF",
		"#!" + write(t, tools, "loop", "#!"+tools+"/loop\n") + "\n": "too many levels",
	} {
		dir := tempDir(t)
		path := write(t, dir, "a.godoit", first+daily)
		f := named(t, Scan(Config{Include: []string{dir}}), "a")
		equal(t, first+": enabled", f.Enabled, fault == "")
		equal(t, first+": runs", exec.Command(path).Run() == nil, fault == "")
		contains(t, strings.Join(f.Errors, "\n"), fault)
		equal(t, first+": with an executor", names(Scan(configFor(t, dir))), []string{"a"})
	}
}

func TestAnExecutorThatCannotStartIsAnError(t *testing.T) {
	dir := tempDir(t)
	for executor, fault := range map[string]string{
		dir + "/none":                         "no such file",
		write(t, dir, "dos", "#!/bin/sh\r\n"): "CRLF",
	} {
		r := Scan(Config{Include: []string{dir}, Executor: executor})
		equal(t, executor, r.HasErrors(), true)
		contains(t, fmt.Sprint(r.Errors), "jobExecutorScript cannot be run", fault)
	}
}
