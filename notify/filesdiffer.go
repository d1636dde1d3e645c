package notify

import "carillon/job"

// differHeadline follows the script's name in an alert of job.EventFilesDiffer.
const differHeadline = " has different files on different nodes"

func differFacts(r job.Run) []fact {
	return []fact{{"File", target(r)}, {"Found", oneLine(r.Text)}, {"To do", "deploy the same file to each of them"}}
}
