package protocol

import (
	"cmp"
	"log/slog"
	"sync"
	"time"
)

const (
	logWindow         = 10 * time.Second
	warningsPerWindow = 20
)

// sparseLog keeps a broken client from flooding the log.
type sparseLog struct {
	*slog.Logger
	mu               sync.Mutex
	windowStart      time.Time
	written, dropped int
}

func newSparseLog(log *slog.Logger) *sparseLog {
	return &sparseLog{Logger: cmp.Or(log, slog.New(slog.DiscardHandler))}
}

func (l *sparseLog) warn(message string, args ...any) {
	if dropped, ok := l.allow(); ok {
		if dropped > 0 {
			args = append(args, "earlier_warnings_dropped", dropped)
		}
		l.Warn(message, args...)
	}
}

func (l *sparseLog) allow() (dropped int, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.windowStart) >= logWindow {
		l.windowStart, l.written = time.Now(), 0
	}
	if l.written == warningsPerWindow {
		l.dropped++
		return 0, false
	}
	l.written++
	dropped, l.dropped = l.dropped, 0
	return dropped, true
}
