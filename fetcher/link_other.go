//go:build !linux

package fetcher

import (
	"syscall"

	"golang.org/x/sys/unix"
)

const pollHangUp = unix.POLLHUP

func ackWithData(string, string, syscall.RawConn) error { return nil }
