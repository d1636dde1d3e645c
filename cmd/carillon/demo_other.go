//go:build !linux

package main

import "syscall"

// demoChildAttributes leaves a node in the demo's process group, so that the terminal's signals end it too.
func demoChildAttributes() *syscall.SysProcAttr { return nil }
