package notify

import (
	"slices"

	"carillon/job"
)

// slowHeadline follows the job's name in an alert of job.EventSlow. It stays true if the run ends while the letter waits.
func slowHeadline(r job.Run) string {
	return " is slow: a run has taken longer than " + job.FormatSpan(r.SlowAfter)
}

// runningFacts are those of a run that has no result yet.
func runningFacts(a job.Alert) []fact {
	r := a.Run
	list := []fact{{"URL", target(r)}, {"Found", oneLine(r.Text)}}
	if !r.Extra {
		list = append(list, fact{"Planned", date(r.Planned)})
	}
	list = append(list, fact{"Trigger", triggerWords(r)}, fact{"Started", date(r.Started / 1000)})
	if r.Kind() == job.Script {
		list[0].Label = "File"
	} else {
		list = append(list, whichJob(a)...)
	}
	return slices.DeleteFunc(list, func(f fact) bool { return f.Value == "" })
}
