package filejobs

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"time"

	"carillon/job"
)

// minStatusTimeout is the least time that the status script is given, however short its interval.
const minStatusTimeout = time.Minute

// The status report has godoit's members in godoit's order, and no others.
type (
	status struct {
		Time        string            `json:"time"`
		Hostname    string            `json:"hostname"`
		JobInfo     []statusDirectory `json:"jobInfo"`
		Environment map[string]string `json:"environment"`
	}
	statusDirectory struct {
		Path string      `json:"path"`
		Jobs []statusJob `json:"jobs"`
	}
	statusJob struct {
		Name     string      `json:"name"`
		Spec     string      `json:"spec"`
		Timezone string      `json:"timezone"`
		Path     string      `json:"path"`
		Timeout  job.Seconds `json:"timeout"`
		Enabled  bool        `json:"enabled"`
		Errors   []string    `json:"errors"`
	}
)

// statusJSON is godoit's status report, with the named variables. Carillon's own show as unset.
func (r Report) statusJSON(now time.Time, hostname string, variables []string, getenv func(string) string) []byte {
	s := status{
		Time:        now.UTC().Format("20060102T15:04:05Z"),
		Hostname:    hostname,
		JobInfo:     []statusDirectory{},
		Environment: map[string]string{},
	}
	for _, dir := range r.Directories {
		jobs := make([]statusJob, len(dir.Jobs))
		for i, f := range dir.Jobs {
			jobs[i] = statusJob{f.Name, f.Spec, f.Zone, f.Path, f.TimeoutSeconds(), f.Enabled, append([]string{}, f.Errors...)}
		}
		s.JobInfo = append(s.JobInfo, statusDirectory{dir.Path, jobs})
	}
	for _, name := range variables {
		s.Environment[name] = ""
		if !isOwnVariable(name) {
			s.Environment[name] = getenv(name)
		}
	}
	encoded, _ := json.Marshal(s) // Strings, numbers and booleans always encode.
	return encoded
}

// Status is the report as godoit's JSON for this host, at this moment.
func (r Report) Status(cfg Config) []byte {
	hostname, _ := os.Hostname() // A report without it is better than none.
	return r.statusJSON(time.Now(), hostname, cfg.StatusEnvironment, os.Getenv)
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
		cmd.Env = scriptEnvironment()
		end := d.spawner.run(ctx, process{Cmd: cmd}, "statusScript", max(d.cfg.StatusInterval, minStatusTimeout))
		if ctx.Err() == nil && (end.code != 0 || end.interrupted != nil) {
			d.log.Error("status script failed", "script", d.cfg.StatusScript, "exit_code", end.code, "result", end.text)
		}
		select {
		case <-ticks:
		case <-ctx.Done():
		}
	}
}
