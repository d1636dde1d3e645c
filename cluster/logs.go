package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

const repeatAfter = time.Minute

// calmLog is for trouble that lasts: it logs each message at most once a minute.
type calmLog struct {
	log  *slog.Logger
	mu   sync.Mutex
	last map[string]time.Time
}

func newCalmLog(log *slog.Logger) *calmLog { return &calmLog{log: log, last: map[string]time.Time{}} }

func (c *calmLog) warn(message string, args ...any) {
	c.mu.Lock()
	due := time.Since(c.last[message]) >= repeatAfter
	if due {
		c.last[message] = time.Now()
	}
	c.mu.Unlock()
	if due {
		c.log.Warn(message, args...)
	} else {
		c.log.Debug(message, args...)
	}
}

// routineErrors are what Raft says when a peer or the leadership is lost, which the node reports in its own words.
var routineErrors = []string{
	"failed to appendEntries to", "failed to heartbeat to", "failed to make requestVote RPC",
	"failed to decode incoming command", "failed to flush response", "failed to accept connection",
	"peer has newer term, stopping replication",
}

// raftSink takes Raft's log. Only its errors rise above debug level.
type raftSink struct{ *calmLog }

func (s raftSink) Accept(_ string, level hclog.Level, message string, args ...any) {
	serious := level >= hclog.Error && !slices.Contains(routineErrors, message)
	if !serious && !s.log.Enabled(context.Background(), slog.LevelDebug) {
		return
	}
	texts := make([]any, len(args))
	for i, arg := range args {
		if err, ok := arg.(error); ok && errors.Is(err, raft.ErrLogNotFound) {
			serious = false // A snapshot is sent instead.
		}
		if format, ok := arg.(hclog.Format); ok && len(format) > 0 {
			arg = fmt.Sprintf(fmt.Sprint(format[0]), format[1:]...)
		}
		texts[i] = fmt.Sprint(arg)
	}
	if serious {
		s.warn("raft: "+message, texts...)
	} else {
		s.log.Debug("raft: "+message, texts...)
	}
}

func (c *calmLog) forRaft() hclog.Logger {
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	logger.RegisterSink(raftSink{c})
	return logger
}

// gossipSink takes memberlist's log, a line at a time.
type gossipSink struct{ *calmLog }

func (s gossipSink) Write(line []byte) (int, error) {
	level, text, _ := strings.Cut(strings.TrimSpace(string(line)), " ")
	if level == "[ERR]" {
		s.warn("gossip reported an error", "error", text)
	} else {
		s.log.Debug(text)
	}
	return len(line), nil
}

func (c *calmLog) forGossip() *log.Logger { return log.New(gossipSink{c}, "", 0) }
