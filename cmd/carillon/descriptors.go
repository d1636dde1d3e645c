package main

import (
	"fmt"
	"log/slog"
	"syscall"

	"carillon/connpool"
)

const (
	minDescriptors = 256
	// goodDescriptors is enough to connect ahead for some thousands of jobs that are due together.
	goodDescriptors = 8192
	// maxSockets keeps the memory for runs in flight bounded, however high the limit is.
	maxSockets = 60_000
)

// descriptors shares out the open-file limit, so that no part can starve another.
type descriptors struct {
	history, thrift, http, fetcher int
	// strangers is for each of the two cluster ports.
	strangers int
}

// shareDescriptors reads the limit, which Go has already raised as far as it may, and gets the process ready to use it.
func shareDescriptors(log *slog.Logger) (descriptors, error) {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return descriptors{}, fmt.Errorf("reading the open-file limit: %w", err)
	}
	const remedy = "raise it with `ulimit -n` or systemd's LimitNOFILE"
	total := int(min(limit.Cur, 1<<20))
	if total < minDescriptors {
		return descriptors{}, fmt.Errorf("the open-file limit is %d, and a node needs at least %d descriptors: %s", total, minDescriptors, remedy)
	}
	if total < goodDescriptors {
		log.Warn("the open-file limit is low, so large bursts will be late for want of descriptors; "+remedy, "limit", total)
	}
	d := descriptors{history: min(total/8, 600), thrift: min(total/16, 1024), http: min(total/16, 1024)}
	d.strangers = min(total/32, 1024)
	others := min(total/4, 64+total/32) // Raft, peers, scripts and mail.
	d.fetcher = min(total-d.history-d.thrift-d.http-2*d.strangers-others, maxSockets)
	connpool.GrowTable(min(total, maxSockets))
	return d, nil
}
