package client

import (
	"context"
	"errors"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"carillon/web/api"
)

// Export lists jobs with all their settings, by id, and the things that they may name. Without secrets, job.Hidden stands for each one.
func (c *Client) Export(ctx context.Context, q api.JobQuery, secrets bool) (api.JobDetailsList, error) {
	jobs := []api.JobDetails{}
	list, err := c.ExportEach(ctx, q, secrets, func(d *api.JobDetails) { jobs = append(jobs, *d) })
	list.Jobs = jobs
	return list, err
}

// ExportEach is Export for many jobs. It gives them to each while the node is still sending, and returns only the
// rest. Each job is overwritten by the next, and those with no headers share one empty map.
func (c *Client) ExportEach(ctx context.Context, q api.JobQuery, secrets bool, each func(*api.JobDetails)) (api.JobDetailsList, error) {
	r := at("GET", "/jobs/export").where(q)
	r.query.Set("secrets", strconv.FormatBool(secrets))
	r.query.Set("things", "true")
	r.query.Set("brief", "true")
	var answer struct {
		api.JobDetailsList
		Jobs jobStream `json:"jobs"`
	}
	answer.Jobs.each = each
	err := c.read(ctx, r, &answer)
	if err == nil && !answer.Jobs.ended { // It must not pass for a user who has none.
		err = errors.New("the answer of " + c.Addr() + " has no list of jobs")
	}
	return answer.JobDetailsList, err
}

// jobStream is a list of jobs that keeps none of them.
type jobStream struct {
	each  func(*api.JobDetails)
	ended bool
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (s *jobStream) UnmarshalJSONFrom(from *jsontext.Decoder) error {
	if first, err := from.ReadToken(); err != nil || first.Kind() != '[' {
		return errors.Join(err, errors.New("it is no list"))
	}
	var d api.JobDetails
	for usual := api.NewJob(); from.PeekKind() != ']'; s.each(&d) {
		d = usual
		if err := json.UnmarshalDecode(from, &d); err != nil {
			return err
		}
	}
	_, err := from.ReadToken()
	s.ended = true
	return err
}
