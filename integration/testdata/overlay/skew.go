package time

import (
	"syscall"
	"unsafe"
)

// skew is how many nanoseconds the wall clock is ahead. The test changes it through the mapped file.
var skew = mapSkew()

func mapSkew() *int64 {
	path, ok := syscall.Getenv("TEST_CLOCK_FILE")
	if !ok {
		return nil
	}
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		panic(err)
	}
	page, err := syscall.Mmap(fd, 0, 8, syscall.PROT_READ, syscall.MAP_SHARED)
	if err != nil {
		panic(err)
	}
	return (*int64)(unsafe.Pointer(&page[0]))
}

// skewedNow moves the wall clock and leaves the monotonic one, as setting a machine's clock does.
func skewedNow() (sec int64, nsec int32, mono int64) {
	sec, nsec, mono = runtimeNow()
	if skew == nil {
		return sec, nsec, mono
	}
	nanos := sec*1e9 + int64(nsec) + *skew
	return nanos / 1e9, int32(nanos % 1e9), mono
}
