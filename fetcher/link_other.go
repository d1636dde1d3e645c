//go:build !linux

package fetcher

import "golang.org/x/sys/unix"

const pollHangUp = unix.POLLHUP
