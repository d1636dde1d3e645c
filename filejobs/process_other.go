//go:build !linux

package filejobs

import "syscall"

// processAttributes gives a script its own process group.
func processAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
