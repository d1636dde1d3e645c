package web

import (
	"sync"
	"time"

	"golang.org/x/time/rate"

	"carillon/job"
)

// allowance is a number of calls in a span of time.
type allowance struct {
	calls int
	per   time.Duration
}

// cron-job.org's limits.
var (
	fiveASecond = []allowance{{5, time.Second}}
	oneASecond  = []allowance{{1, time.Second}}
	newJobs     = []allowance{{1, time.Second}, {5, time.Minute}}
	newFolders  = []allowance{{1, time.Second}, {10, time.Minute}}
)

// rateLimits keeps token buckets for each user and route. Only a good key reaches it, which bounds its size.
type rateLimits struct {
	mu      sync.Mutex
	buckets map[bucketKey][]*rate.Limiter
}

type bucketKey struct {
	user  job.UserID
	route *route
}

func newRateLimits() *rateLimits { return &rateLimits{buckets: map[bucketKey][]*rate.Limiter{}} }

// allow takes a token from each of the route's buckets, or from none.
func (l *rateLimits) allow(user job.UserID, r *route, now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := bucketKey{user, r}
	if l.buckets[key] == nil {
		l.buckets[key] = convert(r.rates, func(a allowance) *rate.Limiter {
			return rate.NewLimiter(rate.Every(a.per/time.Duration(a.calls)), a.calls)
		})
	}
	for _, bucket := range l.buckets[key] {
		if bucket.TokensAt(now) < 1 {
			return false
		}
	}
	for _, bucket := range l.buckets[key] {
		bucket.AllowN(now, 1)
	}
	return true
}
