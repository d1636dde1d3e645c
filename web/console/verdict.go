package console

import (
	"fmt"
	"strings"

	"carillon/job"
	"carillon/service"
)

// tone picks a colour and an icon. Words always go with it.
type tone string

const (
	toneGood  tone = "good"
	toneBad   tone = "bad"
	toneWarn  tone = "warn"
	toneBusy  tone = "busy"
	toneOff   tone = "off"
	toneQuiet tone = "quiet"
)

// verdict is the state of something in words.
type verdict struct {
	Tone   tone
	Label  string
	Detail string
	// Meaning explains an entry that is not a plain run.
	Meaning string
}

func failureLabel(status job.Status) string {
	switch status {
	case job.FailedDNS:
		return "Host not found"
	case job.FailedConnect:
		return "No connection"
	case job.FailedHTTP:
		return "Bad answer"
	case job.FailedTimeout:
		return "Timed out"
	case job.FailedSize:
		return "Answer too large"
	case job.FailedURL:
		return "Bad URL"
	}
	return "Failed"
}

func verdictOf(run *job.Run) verdict {
	if run.Kind() == job.CheckIn {
		return checkInVerdict(run, plainVerdict(run))
	}
	return plainVerdict(run)
}

func plainVerdict(run *job.Run) verdict {
	reason := sentence(strings.TrimPrefix(run.Text, run.Outcome.String()+": "))
	switch run.Outcome {
	case job.Skipped:
		if run.Meant {
			return verdict{toneQuiet, "Skipped", reason, "That is as the job is set up, so it is no problem."}
		}
		if run.Trigger == job.After { // The reason says it all.
			return verdict{Tone: toneWarn, Label: "Skipped", Detail: strings.TrimPrefix(run.Text, "skipped: ")}
		}
		return verdict{toneQuiet, "Skipped", reason, "This job is set not to overlap itself, so nothing was started."}
	case job.Missed:
		return verdict{toneWarn, "Missed", reason, "Nothing was started, and it does not count as a failure."}
	case job.Unknown:
		return verdict{toneWarn, "Unknown", reason, "It may or may not have run. If its result turns up, that replaces this entry."}
	case job.Refused:
		return verdict{toneWarn, "Refused", reason, "Carillon's own rules or limits stopped it, so it does not count as a failure."}
	case job.Cancelled:
		return verdict{toneQuiet, "Cancelled", reason, "It does not count as a failure."}
	}
	detail := run.Text
	if run.HTTPStatus != 0 {
		detail = strings.TrimSpace(fmt.Sprintf("%d %s", run.HTTPStatus, run.Text))
	}
	if run.Succeeded() {
		return verdict{Tone: toneGood, Label: "Succeeded", Detail: detail}
	}
	return verdict{Tone: toneBad, Label: failureLabel(run.Status), Detail: detail}
}

func stateOf(enabled bool, health job.Health) verdict {
	var detail string
	failing := service.Job{Health: health}.Failing()
	if failing {
		if detail = failureLabel(health.LastStatus); health.Streak > 1 {
			detail += ", " + count(health.Streak) + " failures in a row"
		}
	}
	switch {
	case !enabled: // Its failures may be why.
		return verdict{Tone: toneOff, Label: "Paused", Detail: detail}
	case failing:
		return verdict{Tone: toneBad, Label: "Failing", Detail: detail}
	case health.LastStatus == job.OK:
		return verdict{Tone: toneGood, Label: "Healthy"}
	}
	return verdict{Tone: toneQuiet, Label: "No runs yet"}
}
