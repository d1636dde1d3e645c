package filejobs

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"time"
)

// minStatusTimeout is the least time that the status script is given, however short its interval.
const minStatusTimeout = time.Minute

// Status is the report as godoit's JSON for this host, at this moment.
func (r Report) Status(cfg Config) []byte {
	hostname, _ := os.Hostname() // A report without it is better than none.
	return r.StatusJSON(time.Now(), hostname, cfg.StatusEnvironment, os.Getenv)
}

// sendStatus runs the status script at once and then at each interval, never two at a time.
func (d *Daemon) sendStatus(ctx context.Context) {
	if d.cfg.StatusScript == "" || d.cfg.StatusInterval <= 0 {
		return
	}
	ticks := time.Tick(d.cfg.StatusInterval)
	for ctx.Err() == nil {
		cmd := exec.Command(d.cfg.StatusScript)
		cmd.Stdin = bytes.NewReader(d.Report().Status(d.cfg))
		end := d.spawner.run(ctx, cmd, "statusScript", max(d.cfg.StatusInterval, minStatusTimeout))
		if ctx.Err() == nil && (end.code != 0 || end.interrupted != nil) {
			d.log.Error("status script failed", "script", d.cfg.StatusScript, "exit_code", end.code, "result", end.text)
		}
		select {
		case <-ticks:
		case <-ctx.Done():
		}
	}
}
