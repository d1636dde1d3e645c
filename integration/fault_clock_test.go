package integration

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"carillon/testenv"
)

// skewedBinary is the program over a standard library whose wall clock the test can set.
func skewedBinary(t testing.TB) string {
	root := goEnv(t, "GOROOT")
	if strings.HasPrefix(root, goEnv(t, "GOMODCACHE")) {
		testenv.Missing(t, "the Go version of go.mod installed, since Go cannot overlay a toolchain that it downloaded itself")
	}
	dir := filepath.Join(root, "src", "time")
	// Every package is compiled again, the first time. Optimising SQLite would take as long as all the rest.
	return newOverlay(t).add(dir, "skew.go").
		replace(filepath.Join(dir, "time.go"), "sec, nsec, mono := runtimeNow()", "sec, nsec, mono := skewedNow()").
		build("CGO_CFLAGS=-O0")
}

// clock is the wall clock of a node that runs skewedBinary.
type clock struct {
	skew    *atomic.Int64
	changes []clockChange
}

type clockChange struct {
	at    time.Time
	ahead time.Duration
}

func newClock(n *node) *clock {
	file := must(os.Create(filepath.Join(n.t.TempDir(), "clock")))(n.t)
	defer file.Close()
	check(n.t, file.Truncate(8))
	page := must(syscall.Mmap(int(file.Fd()), 0, 8, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED))(n.t)
	n.env = append(n.env, "TEST_CLOCK_FILE="+file.Name())
	return &clock{skew: (*atomic.Int64)(unsafe.Pointer(&page[0]))}
}

func (c *clock) set(ahead time.Duration) {
	c.changes = append(c.changes, clockChange{time.Now(), ahead})
	c.skew.Store(int64(ahead))
}

// latest is the latest time that the clock can have shown when it sent a request that arrived at the
// given one. A nil clock is right.
func (c *clock) latest(arrived time.Time) time.Time {
	const inTransit = 5 * time.Second
	var ahead time.Duration
	for i := 0; c != nil && i < len(c.changes) && !c.changes[i].at.After(arrived); i++ {
		if change := c.changes[i]; arrived.Sub(change.at) > inTransit || change.ahead > ahead {
			ahead = change.ahead
		}
	}
	return arrived.Add(ahead)
}
