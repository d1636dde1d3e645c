package filejobs

import "syscall"

// processAttributes gives a script its own process group, and SIGTERM should Carillon be killed.
func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
