package fetcher

import (
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"

	"carillon/job"
)

// How many bytes of failures' answers are kept unasked: at once, and then each second. The node's
// burst fits in what history lets wait for the disk.
const (
	userExcerptBurst = 8 << 20
	userExcerptRate  = 8 << 10
	nodeExcerptBurst = 24 << 20
	nodeExcerptRate  = 256 << 10
	// repeatSpan is how long after one of a job's answers was kept its next counts as a repeat.
	repeatSpan = time.Hour
	// remembered bounds each table. A user or job that drops out of it starts afresh.
	remembered = 1 << 14
)

// allowance rations the answers that are kept only because their runs failed. Without it, one user's
// outage would push the answers that others asked for out of history.
type allowance struct {
	mu       sync.Mutex
	node     *rate.Limiter
	users    *simplelru.LRU[job.UserID, *rate.Limiter]
	lastKept *simplelru.LRU[job.ID, time.Time]
}

func newAllowance() *allowance {
	a := &allowance{node: rate.NewLimiter(nodeExcerptRate, nodeExcerptBurst)}
	// Only a size below 1 is an error.
	a.users, _ = simplelru.NewLRU[job.UserID, *rate.Limiter](remembered, nil)
	a.lastKept, _ = simplelru.NewLRU[job.ID, time.Time](remembered, nil)
	return a
}

// allow takes size bytes from the user's allowance and the node's, if both have them. A repeat must
// leave half of each, so that jobs which keep failing do not cost another job its first failure's answer.
func (a *allowance) allow(j *job.Job, size int, now time.Time) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	own, known := a.users.Get(j.User)
	if !known {
		own = rate.NewLimiter(userExcerptRate, userExcerptBurst)
		a.users.Add(j.User, own)
	}
	last, _ := a.lastKept.Get(j.ID)
	has := func(l *rate.Limiter) bool {
		if now.Sub(last) < repeatSpan {
			return l.TokensAt(now) >= float64(size+l.Burst()/2)
		}
		return l.TokensAt(now) >= float64(size)
	}
	if !has(own) || !has(a.node) {
		return false
	}
	own.ReserveN(now, size)
	a.node.ReserveN(now, size)
	a.lastKept.Add(j.ID, now)
	return true
}
