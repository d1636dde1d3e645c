package notify

import (
	"fmt"
	"strings"

	"carillon/job"
)

func checkInHeadline(a job.Alert) string {
	who := `Check-in "` + job.Clip(name(a), maxName) + `"`
	switch r := a.Run; {
	case a.Event == job.EventRecovery:
		return who + " reports success again"
	case a.Event == job.EventSlow:
		return who + slowHeadline(r)
	case a.Event == job.EventMissed:
		return who + " has not been heard from through several outages of the cluster"
	case r.Status != job.FailedTimeout:
		who += " reported a failure"
	case strings.HasPrefix(r.Text, job.NeverEnded):
		who += " started and did not finish"
	default:
		who += " is late: no ping came"
	}
	if a.Streak > 1 {
		return fmt.Sprintf("%s (%d failures in a row)", who, a.Streak)
	}
	return who
}

func checkInFacts(r job.Run) []fact {
	list := []fact{{"Result", oneLine(r.Text)}}
	if !r.Extra {
		list = append(list, fact{"Planned", date(r.Planned)})
	}
	switch {
	case r.Outcome != job.Ran || strings.HasPrefix(r.Text, job.NeverPinged):
	case r.Millis() == 0:
		list = append(list, fact{"Pinged", date(r.Started / 1000)})
	case r.Status == job.FailedTimeout:
		list = append(list, fact{"Started", date(r.Started / 1000)})
	default:
		list = append(list, fact{"Started", date(r.Started / 1000)}, fact{"Took", job.FormatSpan(job.Seconds(r.Stats.Total / 1e6))})
	}
	return append(list, jobID(r))
}
