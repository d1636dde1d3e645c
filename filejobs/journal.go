package filejobs

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"strings"

	"gopkg.in/natefinch/lumberjack.v2"

	"carillon/job"
)

// journal sends events to the node's log and to godoit's rotating file. Scripts' output goes to the
// file alone, or without one to the node's log at level debug.
type journal struct {
	*slog.Logger
	file    *lumberjack.Logger
	stamped *log.Logger // Writes to file, with godoit's time stamp.
}

func openJournal(cfg Config, node *slog.Logger) (*journal, error) {
	if node == nil {
		node = slog.New(slog.DiscardHandler)
	}
	if cfg.LogFile == "" {
		return &journal{Logger: node}, nil
	}
	j := &journal{file: &lumberjack.Logger{
		Filename: cfg.LogFile, MaxSize: cfg.LogMaxSize, MaxAge: cfg.LogMaxAge, MaxBackups: cfg.LogMaxBackups,
	}}
	if _, err := j.file.Write(nil); err != nil {
		return nil, fmt.Errorf("open logFile %s: %w", cfg.LogFile, err)
	}
	j.stamped = log.New(j.file, "", log.LstdFlags)
	events := slog.NewTextHandler(lineWriter{j.stamped}, &slog.HandlerOptions{
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey {
				return slog.Attr{}
			}
			return a
		},
	})
	j.Logger = slog.New(slog.NewMultiHandler(node.Handler(), events))
	return j, nil
}

func (j *journal) output(label string, line []byte) {
	if j.file == nil {
		if j.Enabled(context.Background(), slog.LevelDebug) {
			j.Debug("script output", "job", label, "line", string(line))
		}
		return
	}
	columns := strings.Split(string(line), "\t")
	for i, column := range columns {
		columns[i] = job.Printable(column)
	}
	j.stamped.Printf("[%s] %s", job.Printable(label), strings.Join(columns, "\t"))
}

func (j *journal) close() error {
	if j.file == nil {
		return nil
	}
	return j.file.Close()
}

// lineWriter makes each write one entry of a log.
type lineWriter struct{ log *log.Logger }

func (w lineWriter) Write(line []byte) (int, error) { return len(line), w.log.Output(0, string(line)) }
