package service

import (
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"
)

const limiterKeys = 10_000

// limiter keeps a token bucket for each of the most recent keys.
type limiter[K comparable] struct {
	every time.Duration
	burst int

	mu      sync.Mutex
	buckets *simplelru.LRU[K, *rate.Limiter]
}

func newLimiter[K comparable](every time.Duration, burst int) *limiter[K] {
	buckets, _ := simplelru.NewLRU[K, *rate.Limiter](limiterKeys, nil) // It fails only for a size below 1.
	return &limiter[K]{every: every, burst: burst, buckets: buckets}
}

func (l *limiter[K]) allow(key K) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	bucket, ok := l.buckets.Get(key)
	if !ok {
		bucket = rate.NewLimiter(rate.Every(l.every), l.burst)
		l.buckets.Add(key, bucket)
	}
	return bucket.Allow()
}
