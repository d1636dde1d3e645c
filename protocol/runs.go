package protocol

import (
	"fmt"
	"math"
	"strings"

	"carillon/history"
	"carillon/job"
	"carillon/protocol/chronos"
	"carillon/service"
)

// saturate narrows n to an i32, which overflows after 35 minutes of microseconds.
func saturate(n int64) int32 { return int32(min(max(n, math.MinInt32), math.MaxInt32)) }

func logEntry(r job.Run) *chronos.JobLogEntry {
	key := service.KeyOf(&r)
	return &chronos.JobLogEntry{
		JobLogId: int64(r.ID), JobIdentifier: identifier(r.User, r.Job.ID),
		Date: r.Started / 1000, DatePlanned: r.Planned, Jitter: saturate(r.Jitter()),
		URL: r.URL, Duration: saturate(r.Stats.Total / 1000),
		Status: status(r.Result), StatusText: statusText(r), HttpStatus: r.HTTPStatus,
		Mday: int16(key.MDay), Month: int16(key.Month),
		Stats: wireStats(r.Stats), SslCertExpiry: unlessZero(r.CertExpiry),
	}
}

// hasStatus reports whether chronos has a status for the outcome. It has one for a refused address.
func hasStatus(o job.Outcome) bool { return o == job.Ran || o == job.Refused }

func status(r job.Result) chronos.JobStatus {
	if !hasStatus(r.Outcome) {
		return chronos.JobStatus_UNKNOWN
	}
	return chronos.JobStatus(r.Status)
}

// statusText starts with the outcome's name where the status cannot tell it, as in "missed (3 firings): why".
func statusText(r job.Run) string {
	if hasStatus(r.Outcome) {
		return r.Text
	}
	text := r.Outcome.String()
	reason := strings.TrimPrefix(r.Text, text+": ")
	if reason == text {
		reason = ""
	}
	if r.Count > 1 {
		text += fmt.Sprintf(" (%d firings)", r.Count)
	}
	if reason != "" {
		text += ": " + reason
	}
	return text
}

func wireStats(s job.Stats) *chronos.JobLogStatsEntry {
	return &chronos.JobLogStatsEntry{
		NameLookup: saturate(s.NameLookup), Connect: saturate(s.Connect), AppConnect: saturate(s.AppConnect),
		PreTransfer: saturate(s.PreTransfer), StartTransfer: saturate(s.StartTransfer), Total: saturate(s.Total),
	}
}

// readRun is the reverse of logEntry, as far as the wire allows.
func readRun(e *chronos.JobLogEntry) job.Run {
	r := job.Run{ID: job.RunID(e.JobLogId), Planned: e.DatePlanned, Result: job.Result{
		Started: e.DatePlanned*1000 + int64(e.Jitter), URL: e.URL, Text: e.StatusText,
		CertExpiry: e.GetSslCertExpiry(), HTTPStatus: e.HttpStatus, Status: job.Status(e.Status),
	}}
	r.User, r.Job.ID = identify(e.JobIdentifier)
	r.Stats.Total = int64(e.Duration) * 1000
	if s := e.Stats; s != nil {
		r.Stats = job.Stats{
			NameLookup: int64(s.NameLookup), Connect: int64(s.Connect), AppConnect: int64(s.AppConnect),
			PreTransfer: int64(s.PreTransfer), StartTransfer: int64(s.StartTransfer), Total: int64(s.Total),
		}
	}
	if e.Status == chronos.JobStatus_UNKNOWN {
		r.Outcome = job.Unknown
		for _, o := range []job.Outcome{job.Skipped, job.Missed, job.Cancelled} {
			if strings.HasPrefix(e.StatusText, o.String()) {
				r.Outcome = o
			}
		}
	}
	return r
}

func notification(a job.Alert) *chronos.NotificationEntry {
	r := a.Run
	return &chronos.NotificationEntry{
		NotificationId: a.ID, JobLogId: int64(r.ID), JobIdentifier: identifier(r.User, r.Job.ID),
		Date: a.Time, Type: chronos.NotificationType(a.Event), DateStarted: r.Started / 1000, DatePlanned: r.Planned,
		URL: r.URL, ExecutionStatus: status(r.Result), ExecutionStatusText: statusText(r), HttpStatus: r.HTTPStatus,
	}
}

func seriesEntry(p history.Point) *chronos.TimeSeriesDataEntry {
	return &chronos.TimeSeriesDataEntry{Date: p.Start, Duration: p.Millis, UptimeCounter: p.Up, UptimeDenominator: p.Runs}
}

func testRunStatus(t service.TestRun) *chronos.TestRunStatus {
	e, r := t.Exchange, t.Result
	out := &chronos.TestRunStatus{
		State: chronos.TestRunState(e.State), Result_: status(r), StatusText: statusText(job.Run{Result: r}),
		Headers: string(t.Response.Headers), Body: string(t.Response.Body),
		HeadersOut: string(e.HeadersOut), HeadersIn: string(e.HeadersIn), DataOut: string(e.DataOut), DataIn: string(e.DataIn),
		Duration: saturate(r.Stats.Total / 1000), HttpStatus: r.HTTPStatus, Stats: wireStats(r.Stats), SslCertExpiry: r.CertExpiry,
	}
	if e.Peer.IsValid() {
		out.PeerAddress, out.PeerPort = e.Peer.Addr().Unmap().String(), int16(e.Peer.Port())
	}
	return out
}
