package service

import (
	"carillon/job"
)

// Below an editor nobody sees a job's login, ping id, query values, header values or body. A viewer sees no saved answer or output either.

// withheld is why a viewer gets no saved response.
const withheld = "saved answers and output need the role operator"

// visible is a job as the caller may see it. It may be nil.
func (c Caller) visible(j *job.Job) *job.Job {
	if j == nil || !c.ReadOnly() {
		return j
	}
	return j.ForViewer()
}
