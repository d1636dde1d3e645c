package main

import "syscall"

// demoChildAttributes keeps the terminal's Ctrl-C from a node, and ends the node should the demo be killed.
func demoChildAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
