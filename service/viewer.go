package service

import (
	"carillon/job"
)

// A read-only key is a viewer's. It sees no login, query value, header value, body, saved answer or output.

// withheld is why a viewer gets no saved response.
const withheld = "a read-only key sees no saved answers or output"

// visible is a job as the caller may see it. It may be nil.
func (c Caller) visible(j *job.Job) *job.Job {
	if j == nil || !c.ReadOnly() {
		return j
	}
	return j.ForViewer()
}
