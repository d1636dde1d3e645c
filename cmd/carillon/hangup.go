package main

import (
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// hangups catches SIGHUP, which would otherwise end the process. Ignoring it would not do, since scripts
// would inherit that.
type hangups chan os.Signal

func catchHangups() hangups {
	h := make(hangups, 1)
	signal.Notify(h, syscall.SIGHUP)
	return h
}

// handle calls f for each SIGHUP, and for one that came before, until stop is called. Later ones are dropped.
func (h hangups) handle(f func()) (stop func()) {
	var handling sync.WaitGroup
	stopped := make(chan struct{})
	handling.Go(func() {
		for {
			select {
			case <-h:
				f()
			case <-stopped:
				return
			}
		}
	})
	return func() {
		close(stopped)
		handling.Wait()
	}
}
