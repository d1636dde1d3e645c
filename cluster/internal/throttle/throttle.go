// Package throttle keeps trouble that lasts from flooding the log.
package throttle

import (
	"log/slog"
	"sync"
	"time"
)

const repeatAfter = time.Minute

// Logger is a slog.Logger that can also hold back repeated warnings.
type Logger struct {
	*slog.Logger
	mu     sync.Mutex
	warned map[string]time.Time
}

// NewLogger wraps log.
func NewLogger(log *slog.Logger) *Logger { return &Logger{Logger: log, warned: map[string]time.Time{}} }

// WarnThrottled logs a message as a warning at most once a minute, and at debug level in between.
// Messages are told apart by their text, so what varies belongs in args.
func (l *Logger) WarnThrottled(message string, args ...any) {
	l.mu.Lock()
	due := time.Since(l.warned[message]) >= repeatAfter
	if due {
		l.warned[message] = time.Now()
	}
	l.mu.Unlock()
	if due {
		l.Warn(message, args...)
	} else {
		l.Debug(message, args...)
	}
}
