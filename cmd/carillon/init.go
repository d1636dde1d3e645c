package main

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

// superviseSelf is what the program does as process 1, as in a container: it runs its own command line as a
// child, passes signals on, and returns the child's exit code.
//
// Process 1 inherits whatever scripts leave behind, and must wait for it or zombies pile up. The node
// cannot do that itself: waiting for any child would take the exit codes that os/exec is waiting for.
func superviseSelf() (int, error) {
	signals, deaths := make(chan os.Signal, 8), make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	signal.Notify(deaths, syscall.SIGCHLD)

	program, err := os.Executable()
	if err != nil {
		return 1, fmt.Errorf("as process 1, finding the program: %w", err)
	}
	// In a session of its own the child hears a terminal's Ctrl-C once, from here. A second would end it at once.
	child, err := syscall.ForkExec(program, os.Args, &syscall.ProcAttr{
		Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return 1, fmt.Errorf("as process 1, starting %s: %w", program, err)
	}
	for {
		select {
		case sig := <-signals:
			_ = syscall.Kill(child, sig.(syscall.Signal)) // If it has just ended, its death comes next.
		case <-deaths:
			if code, ended := reap(child); ended {
				return code, nil
			}
		}
	}
}

// reap waits for every child that has ended. If the given one is among them, it returns its exit code
// as a shell would.
func reap(child int) (code int, ended bool) {
	for {
		var status syscall.WaitStatus
		switch pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil); {
		case pid <= 0:
			return 0, false
		case pid == child && status.Signaled():
			return 128 + int(status.Signal()), true
		case pid == child:
			return status.ExitStatus(), true
		}
	}
}
