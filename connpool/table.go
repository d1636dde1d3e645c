package connpool

import (
	"os"

	"golang.org/x/sys/unix"
)

// GrowTable has the kernel make room now for so many descriptors. Linux doubles a process's table on demand,
// and each time every thread that opens something waits for all processors to pass a quiet point, which takes
// tens of milliseconds when they are busy. A first burst of connections would meet that six times or more.
func GrowTable(descriptors int) {
	file, err := os.Open(os.DevNull)
	if err != nil {
		return // The table then grows on demand.
	}
	defer file.Close()
	if high, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, descriptors-1); err == nil {
		unix.Close(high)
	}
}
