package storage

import (
	"context"
	"errors"
	"io"
	"time"

	"carillon/cluster/internal/wait"
)

// pacedWriter rests after each short stretch of its caller's work, so that a long encoding never
// keeps a core from a firing.
type pacedWriter struct {
	ctx     context.Context
	to      io.Writer
	rested  time.Time
	written int64
}

const paceStretch = 2 * time.Millisecond

func newPacedWriter(ctx context.Context, to io.Writer) *pacedWriter {
	return &pacedWriter{ctx: ctx, to: to, rested: time.Now()}
}

func (w *pacedWriter) Write(p []byte) (int, error) {
	if time.Since(w.rested) >= paceStretch {
		wait.Pause(w.ctx, paceStretch, nil)
		w.rested = time.Now()
	}
	n, err := w.to.Write(p)
	w.written += int64(n)
	return n, errors.Join(err, w.ctx.Err())
}
