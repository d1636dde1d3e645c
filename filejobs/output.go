package filejobs

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"strings"
	"sync"

	"gopkg.in/natefinch/lumberjack.v2"
)

const (
	// MaxOutput is how much of the end of a script's output is kept with its result.
	MaxOutput = 16 << 10
	// maxLogLine is where a longer line of output is broken in the log.
	maxLogLine = 16 << 10
)

// output collects what one script prints, on both streams.
type output struct {
	ended chan struct{} // Closed once nobody can print any more.
	mu    sync.Mutex
	kept  []byte
}

// read passes on each line until the stream ends.
func (o *output) read(stream io.Reader, line func([]byte)) {
	defer close(o.ended)
	lines := bufio.NewReaderSize(io.TeeReader(stream, o), maxLogLine)
	for {
		text, err := lines.ReadSlice('\n')
		if len(text) > 0 {
			line(bytes.TrimRight(text, "\r\n"))
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return
		}
	}
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.kept = append(o.kept, data...)
	o.kept = o.kept[max(len(o.kept)-MaxOutput, 0):]
	return len(data), nil
}

func (o *output) tail() []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	return bytes.Clone(o.kept)
}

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
		columns[i] = Printable(column)
	}
	j.stamped.Printf("[%s] %s", Printable(label), strings.Join(columns, "\t"))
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
