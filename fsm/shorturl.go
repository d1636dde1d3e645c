package fsm

import "carillon/job"

// urlOf is the URL in an entry that the state makes itself. Alerts carry it into the outbox, so under
// version 1 it stays whole, as on an older node.
func (st *step) urlOf(j *job.Job) string {
	url := job.RedactURL(j.URL)
	if st.Version() >= 2 {
		return job.ShortURL(url)
	}
	return url
}
